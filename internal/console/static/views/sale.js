// A catalog's sale as a chart, and the readers of its ledger.

import { call } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { live } from "../lib/live.js";
import { saleFigures } from "../ui/chart.js";
import { card, table } from "../ui/parts.js";
import { empty } from "../ui/states.js";

/** @type {import("../ui/parts.js").Column<pb.Reader>[]} */
const columns = [
  { title: "Reader", cell: (r) => r.name },
  { title: "Events behind", kind: "number", cell: (r) => count(r.lag) },
  { title: "Time behind", kind: "number", cell: (r) => r.lag_time && duration(Number.parseFloat(r.lag_time)) },
];

/** @param {import("./frame.js").Frame} frame */
export function saleView(frame) {
  const { page, catalog } = frame;
  const figures = h("div", { class: "region" });
  frame.onUpdate = () => {
    const { totals } = frame.now;
    render(
      figures,
      totals ? saleFigures(catalog, totals) : empty("No totals yet", "They appear once the server has added up this catalog."),
    );
  };
  /** @param {import("../lib/live.js").Show} show @param {AbortSignal} signal */
  async function readReaders(show, signal) {
    const { readers = [] } = frame.now.reader_lag === undefined ? {} : await call("ListReaders", { catalog }, signal);
    show(
      readers.length > 0 &&
        card(
          "Readers of the ledger",
          undefined,
          table(readers, (r) => r.name, columns),
        ),
    );
  }
  return [figures, live(page, 5000, readReaders, { optional: true })];
}
