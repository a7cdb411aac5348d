// Finds orders by id or by buyer, or lists them by state.

import { call, unless } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { cart, quote, time } from "../lib/format.js";
import { live, refresh } from "../lib/live.js";
import { amend, href } from "../lib/route.js";
import { hint, link, pages, searchBox, table } from "../ui/parts.js";
import { empty } from "../ui/states.js";
import { orderStatus, states } from "../ui/status.js";

const pageSize = 50;

/** @param {string | undefined} name @returns {pb.State} */
const stateNamed = (name) => /** @type {pb.State[]} */ (Object.keys(states)).find((state) => state === name) ?? "STATE_UNSPECIFIED";

/** @param {{catalog: string, q: string, state: pb.State, page: string}} search @param {AbortSignal} signal */
async function find({ catalog, q, state, page }, signal) {
  const [byId, listed] = await Promise.all([
    q && !page ? unless(call("GetReservation", { catalog, reservation_id: q }, signal), "ERROR_REASON_RESERVATION_NOT_FOUND") : undefined,
    call("ListReservations", { catalog, buyer_id: q, state, page_size: pageSize, page_token: page }, signal),
  ]);
  const newest = (listed.reservations ?? []).sort((a, b) => Date.parse(b.create_time ?? "") - Date.parse(a.create_time ?? ""));
  const orders = byId?.reservation ? [byId.reservation, ...newest] : newest;
  return { orders: [...new Map(orders.map((order) => [order.reservation_id, order])).values()], next: listed.next_page_token };
}

/** @param {import("./frame.js").Frame} frame @param {import("../lib/route.js").Params} params */
export function ordersView({ page, catalog }, params) {
  const search = { catalog, q: params.q ?? "", state: stateNamed(params.state), page: params.page ?? "" };
  /** @param {string} [page] */
  const at = (page) => ({ catalog, q: search.q, state: search.state === "STATE_UNSPECIFIED" ? "" : search.state, page });
  /** @param {Partial<typeof search>} change */
  function narrow(change) {
    Object.assign(search, change, { page: "" });
    amend("orders", at());
    refresh();
  }
  const options = Object.entries(states).map(([value, [label]]) => h("option", { value, selected: value === search.state }, label));
  const select = h("select", { "aria-label": "State" }, options);
  select.addEventListener("change", () => narrow({ state: stateNamed(select.value) }));

  /** @type {import("../ui/parts.js").Column<pb.Reservation>[]} */
  const columns = [
    { title: "Order", cell: (o) => link(o.reservation_id, href("order", { catalog, id: o.reservation_id })) },
    { title: "Status", cell: orderStatus },
    { title: "Buyer", cell: (o) => o.buyer_id && link(o.buyer_id, href("orders", { catalog, q: o.buyer_id })) },
    { title: "Items", cell: (o) => cart(o.items) },
    { title: "Made", cell: (o) => time(o.create_time) },
  ];
  const list = live(page, 15_000, async (show, signal) => {
    const { orders, next } = await find(search, signal);
    const isPart = Boolean(next || search.page);
    show(
      orders.length > 0 ? table(orders, (o) => o.reservation_id, columns) : nothing(search, isPart),
      orders.length > 0 && isPart && hint("Pages come in no order of time. Search for an id or a buyer to find an order at once."),
      pages(search.page && href("orders", at()), next && href("orders", at(next))),
    );
  });
  return [
    h(
      "div",
      { class: "toolbar" },
      searchBox("Order id or buyer", search.q, (q) => narrow({ q })),
      select,
    ),
    list,
  ];
}

/** @param {{q: string, state: pb.State}} search @param {boolean} isPart */
function nothing({ q, state }, isPart) {
  if (isPart) return empty("None on this page", "Other pages may have some.");
  if (state !== "STATE_UNSPECIFIED") return empty("No such order is in that state", "Choose another state.");
  if (q)
    return empty(
      `No order or buyer is ${quote(q)}`,
      "Give the whole id, exactly. The order may be in another catalog, or past this one’s retention.",
    );
  return empty("No orders yet", "They appear here as buyers reserve.");
}
