// A catalog's SKUs, a page at a time. The server does the searching, so their number does not matter.

import { askCreate } from "../changes/stock.js";
import { call, readPools } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, quote } from "../lib/format.js";
import { live, refresh } from "../lib/live.js";
import { amend, href } from "../lib/route.js";
import { button, link, pages, progress, searchBox, table } from "../ui/parts.js";
import { empty } from "../ui/states.js";
import { stockStatus } from "../ui/status.js";

/** @param {import("./frame.js").Frame} frame @param {import("../lib/route.js").Params} params */
export function stockView(frame, { q = "", page = "" }) {
  const { catalog } = frame;
  /** @type {pb.Stock[]} */
  let pools = [];
  /** @type {import("../ui/parts.js").Column<pb.Stock>[]} */
  const columns = [
    { title: "SKU", cell: (s) => [link(s.sku, href("sku", { catalog, sku: s.sku })), s.seated && h("span", { class: "tag" }, "Seats")] },
    { title: "Status", cell: (s) => stockStatus(frame.now, s, pools) },
    { title: "Available", kind: "number", cell: (s) => count(s.available) },
    { title: "Held", kind: "number", cell: (s) => count(s.held) },
    { title: "Sold", kind: "number", cell: (s) => count(s.sold) },
    { title: "Total", kind: "number", cell: (s) => count(s.total) },
    { title: "Progress", kind: "extra", cell: progress },
  ];
  const search = searchBox("SKU starts with", q, (text) => {
    [q, page] = [text, ""];
    amend("stock", { catalog, q });
    refresh();
  });
  const list = live(frame.page, 2000, async (show, signal) => {
    const { stocks = [], next_page_token } = await call("ListStock", { catalog, prefix: q, page_size: 50, page_token: page }, signal);
    pools = await readPools(catalog, stocks, signal);
    const nothing = q
      ? empty(`No SKU starts with ${quote(q)}`, "Capital and small letters differ.")
      : empty("No SKUs here", "Create one, or load many with inventoryctl import.");
    show(
      stocks.length > 0 ? table(stocks, (s) => s.sku, columns) : nothing,
      pages(page && href("stock", { catalog, q }), next_page_token && href("stock", { catalog, q, page: next_page_token })),
    );
  });
  return [
    h(
      "div",
      { class: "toolbar" },
      search,
      button("Create a SKU", () => askCreate(catalog)),
    ),
    list,
  ];
}
