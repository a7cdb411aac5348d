// One order: its state, items and seats, and what support can do with it.

import { orderButtons } from "../changes/orders.js";
import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, seatName, time } from "../lib/format.js";
import { lineOf, seatKey } from "../lib/items.js";
import { live } from "../lib/live.js";
import { href } from "../lib/route.js";
import { card, facts, heading, hint, link, table } from "../ui/parts.js";
import { orderStatus } from "../ui/status.js";

/** @param {pb.Item} item @param {pb.Reservation} order */
function seats(item, order) {
  const returned = new Set(lineOf(order.returned, item.sku)?.seats?.map(seatKey));
  return item.seats?.map((seat) => h("span", { class: "tag" }, seatName(seat), returned.has(seatKey(seat)) && " returned"));
}

/** @param {string} catalog @param {pb.Reservation} order */
function items(catalog, order) {
  if (!order.items?.length) return hint("This order has no units.");
  return table(order.items, (item) => item.sku, [
    { title: "SKU", cell: ({ sku }) => link(sku, href("sku", { catalog, sku })) },
    { title: "Seats", cell: (item) => seats(item, order) },
    { title: "Quantity", kind: "number", cell: (item) => count(item.quantity) },
    { title: "Shipped", kind: "number", cell: ({ sku }) => count(lineOf(order.shipped, sku)?.quantity) },
    { title: "Returned", kind: "number", cell: ({ sku }) => count(lineOf(order.returned, sku)?.quantity) },
  ]);
}

/** @param {string} catalog @param {pb.Reservation} order */
function details(catalog, { buyer_id, create_time, expire_time, state, ahead, from_hold, override }) {
  return facts([
    ["Buyer", buyer_id && link(buyer_id, href("orders", { catalog, q: buyer_id }))],
    ["Made", time(create_time)],
    [state === "STATE_EXPIRED" ? "Expired" : "Expires", time(expire_time)],
    ["Waiters ahead", ahead !== undefined && count(ahead)],
    ["From the block", from_hold && link(from_hold, href("order", { catalog, id: from_hold }))],
    ["Made by", override && "Staff, whatever the rules"],
  ]);
}

/** @param {import("./frame.js").Frame} frame @param {import("../lib/route.js").Params} params */
export function orderView({ page, catalog }, { id = "" }) {
  return live(page, 2000, async (show, signal) => {
    const { reservation: order = {} } = await call("GetReservation", { catalog, reservation_id: id }, signal);
    const metadata = Object.entries(order.metadata ?? {});
    show(
      heading("h2", id, orderStatus(order), orderButtons(catalog, order)),
      card("Items", undefined, items(catalog, order)),
      card("Details", undefined, details(catalog, order)),
      metadata.length > 0 && card("Metadata", undefined, facts(metadata.map(([key, value]) => [key, h("bdi", {}, value)]))),
    );
  });
}
