// What every view of one catalog has around it: its name, status, rules and tabs.

import { ruleButtons } from "../changes/rules.js";
import { readCatalog } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { limits, sentence } from "../lib/format.js";
import { live } from "../lib/live.js";
import { href } from "../lib/route.js";
import { record } from "../ui/chart.js";
import { freezeAdvice } from "../ui/freeze.js";
import { heading, hint } from "../ui/parts.js";
import { catalogStatus } from "../ui/status.js";

/**
 * @typedef {object} Frame
 * @property {AbortSignal} page Ends when the view is left.
 * @property {string} catalog Its name.
 * @property {pb.Catalog} now The catalog as it was last read.
 * @property {() => void} [onUpdate] A view may set this to hear of each read.
 */
/** @typedef {import("../lib/route.js").Params} Params */

/** @type {[import("../lib/route.js").ViewName, string][]} */
const tabs = [
  ["sale", "Sale"],
  ["stock", "Stock"],
  ["orders", "Orders"],
  ["history", "History"],
];

/** @param {pb.Catalog} now @param {string} catalog @param {string} tab */
function header(now, catalog, tab) {
  const rules = limits(now.rules).join(" · ");
  const links = tabs.map(([view, label]) => h("a", { href: href(view, { catalog }), "aria-current": view === tab && "page" }, label));
  return [
    heading("h1", catalog, catalogStatus(now), ruleButtons({ catalog }, now.rules)),
    rules && hint(sentence(rules)),
    freezeAdvice(now),
    h("nav", { class: "tabs", "aria-label": "Catalog" }, links),
  ];
}

/** Puts a view under one of the tabs. It starts once the catalog is known to exist. @param {string} tab @param {(frame: Frame, params: Params) => import("../lib/dom.js").Child} view */
export function inCatalog(tab, view) {
  /** @param {AbortSignal} page @param {Params} params */
  return (page, params) => {
    const catalog = params.catalog || "default";
    const body = h("div", { class: "region" });
    /** @type {Frame | undefined} */
    let frame;
    const top = live(page, tab === "sale" ? 1000 : 2000, async (show, signal) => {
      const now = await readCatalog(catalog, signal);
      if (now.totals) record(catalog, now.totals);
      show(header(now, catalog, tab));
      if (!frame) {
        frame = { page, catalog, now };
        render(body, view(frame, params));
      }
      frame.now = now;
      frame.onUpdate?.();
    });
    top.classList.add("frame");
    return [h("a", { class: "back", href: href("catalogs") }, "All catalogs"), top, body];
  };
}
