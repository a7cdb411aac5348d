// Who changed what, and why, with the newest first.

import { readCatalog, stream, streamTimeout } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { describe, isByStaff, orderEvents, reasonOf, stockEvents } from "../lib/events.js";
import { count, int, quote, time } from "../lib/format.js";
import { live, refresh } from "../lib/live.js";
import { href } from "../lib/route.js";
import { actions, button, hint, link, pages, table } from "../ui/parts.js";
import { empty } from "../ui/states.js";

const pageSize = 100;
/** The events in one read. It starts small, in case most of them are wanted. */
const [firstStep, largestStep] = [500, 32_000];
/** Changes may lie behind millions of orders, so the first page looks no further than this. The next ones do. */
const firstDepth = 20_000;

/**
 * Reads a ledger backwards until it has a page. After each step it yields what it has, oldest first, and the sequence
 * to go on from, which is zero at the ledger's start.
 * @param {pb.ReadEventsRequest} request
 * @param {(event: pb.Event) => boolean} isWanted
 * @param {{from: number, to: number}} range
 * @param {AbortSignal} signal
 */
async function* readBack(request, isWanted, { from, to }, signal) {
  /** @type {pb.Event[]} */
  let found = [];
  for (let until = from, step = firstStep; until > to && found.length < pageSize; step = Math.min(2 * step, largestStep)) {
    const after = Math.max(to, until - step);
    const range = { after_sequence: String(after), until_sequence: String(until) };
    /** @type {pb.Event[]} */
    let older = [];
    until = 0; // Only a range that has been pruned sends no message at all.
    const limit = AbortSignal.any([signal, AbortSignal.timeout(streamTimeout)]);
    for await (const { events = [] } of stream("ReadEvents", { ...request, ...range }, limit)) {
      older = [...older, ...events.filter(isWanted)].slice(-pageSize);
      until = after;
    }
    found = [...older, ...found].slice(-pageSize);
    yield { found, next: found.length < pageSize ? until : int(found[0]?.sequence) - 1 };
  }
}

/** @param {string} catalog @param {pb.Event[]} events */
function eventTable(catalog, events) {
  /** @param {pb.Event} event */
  function subject({ stock, reservation }) {
    if (stock) return link(stock.sku, href("sku", { catalog, sku: stock.sku }));
    return reservation ? link(reservation.reservation_id, href("order", { catalog, id: reservation.reservation_id })) : "The catalog";
  }
  return table(describe(events).reverse(), (e) => e.sequence, [
    { title: "When", cell: (e) => h("time", { datetime: e.time }, time(e.time)) },
    { title: "Who", cell: (e) => e.actor && h("bdi", {}, e.actor) },
    { title: "Subject", cell: subject },
    { title: "Change", cell: (e) => e.what },
    { title: "Reason", cell: (e) => reasonOf(e) && h("bdi", {}, reasonOf(e)) },
  ]);
}

/** @param {import("./frame.js").Frame} frame @param {import("../lib/route.js").Params} params */
export function historyView(frame, { of, sku, page }) {
  const { catalog } = frame;
  const kinds = /** @type {pb.EventKind[]} */ (Object.keys(of === "orders" ? orderEvents : stockEvents));
  /** @param {pb.Event} event */
  const isWanted = (event) => isByStaff(event) && (!sku || [event.stock, ...(event.reservation?.items ?? [])].some((s) => s?.sku === sku));

  const list = live(frame.page, Infinity, async (show, signal) => {
    const from = Math.min(int((await readCatalog(catalog, signal)).sequence), int(page) || Infinity);
    const range = { from, to: page ? 0 : Math.max(0, from - firstDepth) };
    let [found, next] = [/** @type {pb.Event[]} */ ([]), 0];
    for await ({ found, next } of readBack({ catalog, kinds }, isWanted, range, signal)) {
      show(found.length > 0 && eventTable(catalog, found), hint(`Looking back: ${count(next)} events to go…`));
    }
    const nothing =
      next > 0
        ? empty(`None among the last ${count(from - next)} events`, "The next page looks further back, which takes longer.")
        : empty("No such changes", "Any from before the catalog’s retention are gone.");
    show(
      found.length > 0 ? eventTable(catalog, found) : nothing,
      pages(page && href("history", { catalog, sku, of }), next > 0 && href("history", { catalog, sku, of, page: String(next) })),
    );
  });

  /** @param {string} label @param {string} [kind] */
  const choice = (label, kind) =>
    h("a", { class: "button", href: href("history", { catalog, sku, of: kind }), "aria-current": kind === of && "true" }, label);
  const filter = sku && h("p", { class: "hint" }, `Only ${quote(sku)}. `, h("a", { href: href("history", { catalog, of }) }, "Show all"));
  const choices = actions(choice("Stock and rules"), choice("Orders and blocks", "orders"), filter);
  return [h("div", { class: "toolbar" }, choices, button("Refresh", refresh, "quiet")), list];
}
