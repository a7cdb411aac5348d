// Says what the events of a ledger did.

import { cart, count, int, limits, plural, time } from "./format.js";

/** @typedef {(event: pb.Event, before: pb.Rules | undefined) => string} Wording `before` is the earlier rules, if they are known. */

/** @param {pb.Rules} [rules] */
const limitsOf = (rules) => limits(rules).join(", ");

/** @type {Wording} */
function rulesSet(event, before) {
  const rules = (event.stock ?? event.catalog)?.rules;
  const [paused, set] = [Boolean(rules?.paused), limitsOf(rules)];
  const changes = before && [
    paused !== Boolean(before.paused) && (paused ? "Paused" : "Resumed"),
    set !== limitsOf(before) && (set ? `Set ${set}` : "Removed the limits and times"),
  ];
  return changes?.filter(Boolean).join(". ") || `Set the rules: ${paused ? "paused" : "not paused"}, ${set || "no limits"}`;
}

/** @type {Partial<Record<pb.EventKind, Wording>>} */
export const stockEvents = {
  EVENT_KIND_STOCK_CREATED: ({ stock }) => `Created with ${plural(stock?.total, stock?.seated ? "seat" : "unit")}`,
  EVENT_KIND_STOCK_ADJUSTED: ({ delta, stock }) =>
    `${int(delta) < 0 ? "Removed" : "Added"} ${plural(Math.abs(int(delta)), "unit")}, for a total of ${count(stock?.total)}`,
  EVENT_KIND_TOTAL_SET: ({ shelf_count, stock }) =>
    `${shelf_count ? "Counted the shelf, for a total of" : "Set the total to"} ${count(stock?.total)}`,
  EVENT_KIND_STOCK_DELETED: () => "Deleted",
  EVENT_KIND_RULES_SET: rulesSet,
  EVENT_KIND_CATALOG_UPDATED: (event, before) => rulesSet(event, before) + retention(event.catalog),
  EVENT_KIND_CATALOG_FROZEN: () => "Frozen",
  EVENT_KIND_CATALOG_THAWED: () => "Thawed",
};

/** @param {pb.Catalog} [catalog] */
const retention = (catalog) => (catalog?.retention ? ` (retention ${count(Number.parseFloat(catalog.retention) / 3600)} h)` : "");

/** @type {Partial<Record<pb.EventKind, Wording>>} */
export const orderEvents = {
  EVENT_KIND_HELD: ({ reservation, replaces }) =>
    `${replaces ? "Changed a block to" : "Blocked"} ${cart(reservation?.items)} until ${time(reservation?.expire_time)}`,
  EVENT_KIND_SOLD: ({ reservation }) => `Sold ${cart(reservation?.items)}`,
  EVENT_KIND_RELEASED: ({ reservation }) => `Released ${cart(reservation?.items)}`,
  EVENT_KIND_RETURNED: ({ returned, written_off }) => `${written_off?.length ? "Wrote off" : "Returned"} ${cart(returned)}`,
  EVENT_KIND_SHIPPED: ({ shipped }) => `Shipped ${cart(shipped)}`,
};

/** Reports whether an event is more than a buyer's checkout. @param {pb.Event} event */
export function isByStaff({ kind, reason, reservation }) {
  if (kind === "EVENT_KIND_HELD" || kind === "EVENT_KIND_SOLD") return Boolean(reservation?.override);
  return kind !== "EVENT_KIND_RELEASED" || Boolean(reason);
}

/** A block has no reason of its own, so the console keeps one in its metadata. @param {pb.Event} event */
export function reasonOf({ kind, reason, replaces, reservation }) {
  return kind === "EVENT_KIND_HELD" ? reservation?.metadata?.[replaces ? "freed" : "reason"] : reason;
}

/** Adds its wording to each event. They come oldest first. @param {pb.Event[]} events */
export function describe(events) {
  /** @type {Map<string | undefined, pb.Rules>} */
  const rules = new Map();
  return events.map((event) => {
    const kind = event.kind ?? "EVENT_KIND_UNSPECIFIED";
    const what = (stockEvents[kind] ?? orderEvents[kind])?.(event, rules.get(event.stock?.sku));
    const changed = event.stock ?? event.catalog;
    if (changed) rules.set(event.stock?.sku, changed.rules ?? {});
    return { ...event, what };
  });
}
