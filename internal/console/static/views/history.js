// Who changed what, and why.

import { stream } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { describe, isByStaff, orderEvents, reasonOf, stockEvents } from "../lib/events.js";
import { count, quote, time } from "../lib/format.js";
import { live, refresh } from "../lib/live.js";
import { href } from "../lib/route.js";
import { actions, button, hint, link, table } from "../ui/parts.js";
import { empty } from "../ui/states.js";

const mostShown = 200;

/** @param {string} catalog @param {pb.Event} event */
function subject(catalog, { stock, reservation }) {
  if (stock) return link(stock.sku, href("sku", { catalog, sku: stock.sku }));
  return reservation ? link(reservation.reservation_id, href("order", { catalog, id: reservation.reservation_id })) : "The catalog";
}

/** @param {import("./frame.js").Frame} frame @param {import("../lib/route.js").Params} params */
export function historyView({ page, catalog }, { of, sku }) {
  const ofOrders = of === "orders";
  const kinds = /** @type {pb.EventKind[]} */ (Object.keys(ofOrders ? orderEvents : stockEvents));
  /** @param {pb.Event} event */
  const isWanted = (event) =>
    isByStaff(event) && (!sku || (event.stock ? [event.stock] : (event.reservation?.items ?? [])).some((s) => s.sku === sku));
  /** @type {import("../ui/parts.js").Column<pb.Event & {what?: string}>[]} */
  const columns = [
    { title: "When", cell: (e) => h("time", { datetime: e.time }, time(e.time)) },
    { title: "Who", cell: (e) => h("bdi", {}, e.actor || "–") },
    { title: ofOrders ? "Order" : "Of", cell: (e) => subject(catalog, e) },
    { title: "What", cell: (e) => e.what },
    { title: "Why", cell: (e) => h("bdi", {}, reasonOf(e) || "–") },
  ];
  /** @type {pb.Event[]} */
  let found = [];
  let cursor = "";
  const list = live(page, Infinity, async (show, signal) => {
    for await (const message of stream("ReadEvents", { catalog, kinds, cursor }, signal)) {
      found = [...found, ...(message.events ?? []).filter(isWanted)].slice(-mostShown);
      cursor = message.cursor ?? cursor;
    }
    show(
      found.length > 0
        ? table(describe(found).reverse(), (e) => e.sequence, columns)
        : empty("No such changes", "Those past the catalog’s retention are gone."),
      found.length === mostShown && hint(`These are the latest ${count(mostShown)}. For all, run inventoryctl events.`),
    );
  });
  /** @param {string} label @param {string} [kind] */
  const choice = (label, kind) =>
    h("a", { class: "button", href: href("history", { catalog, sku, of: kind }), "aria-current": kind === of && "true" }, label);
  const filter = sku && h("p", { class: "hint" }, `Only ${quote(sku)}. `, h("a", { href: href("history", { catalog, of }) }, "Show all"));
  return [
    h(
      "div",
      { class: "toolbar" },
      actions(choice("Stock and rules"), choice("Orders and blocks", "orders"), filter),
      button("Refresh", refresh),
    ),
    list,
  ];
}
