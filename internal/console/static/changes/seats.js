// Blocking and freeing seats. A block is a hold that staff make with override.

import { few, plural, quote, seatName, time } from "../lib/format.js";
import { without } from "../lib/items.js";
import { reasonField, reasonInput, timeField, timeInput, timestamp } from "../ui/fields.js";
import { hint } from "../ui/parts.js";
import { ask } from "./dialog.js";

/** @typedef {(outcome: import("./send.js").Outcome) => void} Done */

/** The buyer of the blocks that are made here. The server finds a buyer's orders without a search through all. */
export const blocksBuyer = "console-blocks";

/** A day less than the longest hold. */
const longestBlock = 364 * 86_400_000;

/** @param {string} [when] */
const secondsUntil = (when = "") => Math.ceil((Date.parse(when) - Date.now()) / 1000);

/** @param {pb.Seat[]} seats @param {string} sku */
const named = (seats, sku) => `${plural(seats.length, "seat")} of ${quote(sku)}: ${few(seats, seatName, 12)}`;

/** @param {string} catalog @param {string} sku @param {pb.Seat[]} seats @param {Done} done */
export function askBlock(catalog, sku, seats, done) {
  const [reason, until] = [reasonInput(), timeInput(Date.now() + longestBlock, { required: true })];
  ask({
    title: "Block seats",
    verb: "Block",
    fields: [reasonField(reason), timeField("Back on sale", until)],
    prepare(id) {
      const seconds = secondsUntil(timestamp(until));
      if (!(seconds > 0 && seconds <= 365 * 86_400)) return "Choose a time within the next 365 days.";
      const marks = { override: true, buyer_id: blocksBuyer, metadata: reason.value ? { reason: reason.value } : undefined };
      return {
        method: "Reserve",
        request: { catalog, reservation_id: `block-${id}`, items: [{ sku, seats }], hold: `${seconds}s`, ...marks },
        summary: `Block ${named(seats, sku)}, until ${time(timestamp(until))}.`,
      };
    },
    done,
  });
}

/**
 * Frees seats of one block. A hold cannot shrink, so one that keeps some is replaced, in one step, by a hold of the rest.
 * @param {string} catalog @param {string} sku @param {pb.Reservation} block @param {pb.Seat[]} seats @param {Done} done
 */
export function askFree(catalog, sku, block, seats, done) {
  const { reservation_id, buyer_id, metadata } = block;
  const items = without(block.items, [{ sku, quantity: String(seats.length), seats }]);
  const reason = reasonInput();
  const summary = `Free ${named(seats, sku)}.`;
  const warning = `The rest of the block stays, under a new id. Orders can no longer take from ${quote(reservation_id)}.`;
  ask({
    title: "Free seats",
    verb: "Free",
    fields: [items.length > 0 && hint(warning), reasonField(reason)],
    prepare(id) {
      const why = reason.value || "freed in the console";
      if (items.length === 0) return { method: "Release", request: { catalog, reservation_id, reason: why }, summary };
      const seconds = secondsUntil(block.expire_time);
      if (seconds <= 0) return "This block has expired, so its seats are free already.";
      const rest = { items, buyer_id, hold: `${seconds}s`, metadata: { ...metadata, freed: why } };
      return {
        method: "Reserve",
        request: { catalog, reservation_id: `block-${id}`, replaces: reservation_id, override: true, ...rest },
        summary,
      };
    },
    done,
  });
}
