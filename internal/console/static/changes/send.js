// Sends changes by the API's retry rule, and remembers those whose outcome is unknown.

import { call, callTimeout, Failure, readCatalog, readStock } from "../lib/api.js";
import { few, seatName, sentence } from "../lib/format.js";

/** @typedef {"InitStock" | "AdjustStock" | "SetRules" | "UpdateCatalog" | "Reserve" | "Release" | "Extend" | "ReturnItems" | "ShipItems"} Method */
/** @typedef {{[M in Method]: {method: M, request: pb.Methods[M]["request"]}}[Method]} Call */
/** @typedef {Call & {summary: string}} Change A call, with a sentence that says what it does. */
/** @typedef {{id: string, change: Change, time: number}} Entry The time is that of its first attempt. */
/**
 * @typedef {object} Outcome
 * @property {"done" | "refused" | "unknown" | "absent" | "late"} kind Absent rules are not in force, but may have been.
 *   A late change is unknown too, and can no longer be sent again safely.
 * @property {string} [message]
 * @property {pb.Reservation} [reservation] What a Reserve made.
 */

const key = "inventoryd.unsettled";

/** The changes that were sent and got no sure answer. They outlive a reload. @returns {Entry[]} */
export const unsettled = () => JSON.parse(sessionStorage.getItem(key) ?? "[]");

/** @param {string} id */
export function forget(id) {
  sessionStorage.setItem(key, JSON.stringify(unsettled().filter((entry) => entry.id !== id)));
}

export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(10));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * The refusal of a retry says nothing of the first attempt, unless that must have met it too.
 * @type {(pb.ErrorReason | undefined)[]}
 */
const refusesEveryAttempt = [
  "ERROR_REASON_INVALID_ARGUMENT",
  "ERROR_REASON_SKU_EXISTS",
  "ERROR_REASON_WRONG_STATE",
  "ERROR_REASON_INSUFFICIENT_STOCK",
  "ERROR_REASON_RETURN_EXCEEDS_SOLD",
  "ERROR_REASON_SHIPMENT_EXCEEDS_SOLD",
];

/** Sends a change, for the first time or again. @param {Entry} entry @returns {Promise<Outcome>} */
export async function send(entry) {
  const isRetry = unsettled().some(({ id }) => id === entry.id);
  if (!isRetry) sessionStorage.setItem(key, JSON.stringify([...unsettled(), entry]));
  return settle(entry, isRetry, () => attempt(entry.change, isRetry));
}

/**
 * Finds out what became of a change. Most can simply be sent again. Rules have no retry key, and a second copy could
 * undo what somebody has done since, so they are only compared with those in force.
 * @param {Entry} entry
 * @returns {Promise<Outcome>}
 */
export async function check(entry) {
  const { change } = entry;
  if (change.method !== "SetRules" && change.method !== "UpdateCatalog") {
    return settle(entry, true, async () => ((await isLate(entry)) ? { kind: "late" } : attempt(change, true)));
  }
  const { catalog = "", sku, rules, update_mask = "" } = /** @type {pb.SetRulesRequest} */ (change.request);
  return settle(entry, true, async () => {
    const now = await (sku ? readStock(catalog, sku) : readCatalog(catalog));
    const names = update_mask.split(",").map((path) => path.replace("rules.", ""));
    return { kind: names.every((name) => ruleValue(now.rules, name) === ruleValue(rules, name)) ? "done" : "absent" };
  });
}

/** The server forgets a retry key after the catalog's retention, and would then apply a copy. @param {Entry} entry */
async function isLate({ change, time }) {
  if (change.method !== "Reserve" && !("request_id" in change.request)) return false;
  const { retention } = await readCatalog(change.request.catalog ?? "");
  return retention !== undefined && Date.now() + callTimeout >= time + 1000 * Number.parseFloat(retention);
}

/** @param {pb.Rules | undefined} rules @param {string} name */
function ruleValue(rules, name) {
  const value = rules?.[/** @type {keyof pb.Rules} */ (name)] ?? 0;
  return value && name.endsWith("_time") ? Date.parse(String(value)) : Number(value);
}

/** @param {Entry} entry @param {boolean} isRetry @param {() => Promise<Outcome>} ask @returns {Promise<Outcome>} */
async function settle(entry, isRetry, ask) {
  const outcome = await ask().catch((error) => {
    if (!(error instanceof Failure)) throw error;
    // A hold that was extended may have ended since, so its state proves nothing.
    const isSure = !isRetry || (refusesEveryAttempt.includes(error.reason) && entry.change.method !== "Extend");
    return /** @type {Outcome} */ ({ kind: error.notApplied && isSure ? "refused" : "unknown", message: sentence(error.message) });
  });
  if (outcome.kind === "done" || outcome.kind === "refused") forget(entry.id);
  return outcome;
}

/** @param {Call} change @param {boolean} isRetry @returns {Promise<Outcome>} */
async function attempt(change, isRetry) {
  if (change.method === "Reserve") return ofReserve(await call("Reserve", { ...change.request, is_retry: isRetry }));
  if (change.method === "InitStock") {
    const { created } = await call("InitStock", change.request);
    return created || isRetry ? { kind: "done" } : { kind: "refused", message: "This SKU exists already. To add units, restock it." };
  }
  await call(change.method, change.request);
  return { kind: "done" };
}

/** A refused order is an answer, not an error. @param {pb.ReserveResponse} response @returns {Outcome} */
function ofReserve({ outcome, reservation, refusal }) {
  // A reservation that has ended with items did take effect first.
  if (outcome === "OUTCOME_RESERVED" || reservation?.items?.length) return { kind: "done", reservation };
  const seats = refusal?.seats?.length ? few(refusal.seats, seatName, 10) : "some of these seats";
  return { kind: "refused", message: `Somebody else has taken ${seats}. Close this and choose again.` };
}
