// Says in a word where a catalog, a SKU or an order stands.

import { int } from "../lib/format.js";
import { lineOf } from "../lib/items.js";
import { badge } from "./parts.js";

/** Names the rule that stops selling, in the order in which the server refuses. @param {(pb.Rules | undefined)[]} rules */
function stopped(...rules) {
  const now = Date.now();
  if (rules.some((r) => r?.close_time && Date.parse(r.close_time) <= now)) return badge("Closed", "plain");
  if (rules.some((r) => r?.open_time && Date.parse(r.open_time) > now)) return badge("Not open yet", "plain");
  return rules.some((r) => r?.paused) ? badge("Paused", "warn") : undefined;
}

/** @param {pb.Totals} counts */
function supply(counts) {
  if (int(counts.available) > 0) return badge("On sale", "good");
  if (int(counts.held) > 0) return badge("All taken", "plain");
  return badge(int(counts.sold) > 0 ? "Sold out" : "No stock", "plain");
}

/** @param {pb.Catalog} catalog */
function trouble(catalog) {
  if (catalog.error) return badge("Unreadable", "bad");
  if (catalog.freeze?.moved_to) return badge("Moved", "plain");
  return catalog.frozen ? badge("Frozen", "bad") : undefined;
}

/** @param {pb.Catalog} catalog */
export function catalogStatus(catalog) {
  return trouble(catalog) ?? stopped(catalog.rules) ?? (catalog.totals ? supply(catalog.totals) : badge("Counting", "plain"));
}

/** The rules of a SKU's pools stop it too. @param {pb.Catalog} catalog @param {pb.Stock} stock @param {pb.Stock[]} pools */
export function stockStatus(catalog, stock, pools) {
  const ofPools = pools.filter((pool) => lineOf(stock.draws_from, pool.sku)).map((pool) => pool.rules);
  const short = int(stock.shortfall) > 0 ? badge("Shortfall", "bad") : undefined;
  return trouble(catalog) ?? short ?? stopped(catalog.rules, stock.rules, ...ofPools) ?? supply(stock);
}

/** @type {Record<pb.State, [string, import("./parts.js").Tone]>} */
export const states = {
  STATE_UNSPECIFIED: ["Any state", "plain"],
  STATE_HELD: ["Held", "warn"],
  STATE_SOLD: ["Sold", "good"],
  STATE_WAITING: ["Waiting", "warn"],
  STATE_RELEASED: ["Released", "plain"],
  STATE_EXPIRED: ["Expired", "plain"],
  STATE_RETURNED: ["Returned", "plain"],
};

/** @param {pb.Reservation} order */
export const orderStatus = (order) => badge(...states[order.state ?? "STATE_UNSPECIFIED"]);
