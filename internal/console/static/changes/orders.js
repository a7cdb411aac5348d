// Releasing, extending, returning and shipping an order.

import { h } from "../lib/dom.js";
import { cart, count, int, isolate, quote, seatName, time } from "../lib/format.js";
import { stillSold, unshipped, without } from "../lib/items.js";
import {
  checkbox,
  checkField,
  digits,
  field,
  numberInput,
  reasonField,
  reasonInput,
  timeField,
  timeInput,
  timestamp,
} from "../ui/fields.js";
import { button, hint } from "../ui/parts.js";
import { ask } from "./dialog.js";

/** @param {string} catalog @param {pb.Reservation} order */
function askRelease(catalog, { reservation_id, items, state }) {
  const reason = reasonInput();
  const effect =
    state === "STATE_WAITING"
      ? "The buyer loses their place on the waiting list."
      : "Its units go back at once, and it can no longer be paid for.";
  ask({
    title: "Release the order",
    verb: "Release",
    fields: [hint(effect), reasonField(reason)],
    prepare: () => ({
      method: "Release",
      // The ledger names who released an order only if there is a reason.
      request: { catalog, reservation_id, reason: reason.value || "released in the console" },
      summary: `Release ${quote(reservation_id)}: ${cart(items) || "no units"}.`,
    }),
  });
}

/** @param {string} catalog @param {pb.Reservation} order */
function askExtend(catalog, { reservation_id, expire_time = "" }) {
  const until = timeInput(Date.parse(expire_time) + 15 * 60_000, { required: true });
  ask({
    title: "Extend the hold",
    verb: "Extend",
    fields: [hint(`It now expires on ${time(expire_time)}.`), timeField("Hold until", until)],
    prepare() {
      const later = timestamp(until);
      if (!later || Date.parse(later) <= Date.parse(expire_time)) return "Choose a time after the present expiry.";
      return {
        method: "Extend",
        request: { catalog, reservation_id, expire_time: later },
        summary: `Hold ${quote(reservation_id)} until ${time(later)}.`,
      };
    },
  });
}

/** Lets the user choose some of a line: its seats, or a quantity. At first all is chosen. @param {pb.Item} line */
function linePicker({ sku, quantity, seats = [] }) {
  if (seats.length === 0) {
    const input = numberInput({ value: quantity, max: quantity });
    return { element: field(`${isolate(sku)} (up to ${count(quantity)})`, input), chosen: () => ({ sku, quantity: digits(input) }) };
  }
  const boxes = seats.map((seat) => ({ seat, box: h("input", { type: "checkbox", checked: true }) }));
  const checks = boxes.map(({ seat, box }) => checkField(seatName(seat), box));
  return {
    element: h("fieldset", { class: "choices" }, h("legend", {}, h("bdi", {}, sku)), checks),
    chosen() {
      const ticked = boxes.filter(({ box }) => box.checked).map(({ seat }) => seat);
      return { sku, quantity: String(ticked.length), seats: ticked };
    },
  };
}

/** @param {pb.Item[]} lines */
function picker(lines) {
  const pickers = lines.map(linePicker);
  return {
    elements: pickers.map(({ element }) => element),
    chosen: () => pickers.map(({ chosen }) => chosen()).filter((item) => int(item.quantity) > 0),
  };
}

/** @param {string} catalog @param {pb.Reservation} order */
function askReturn(catalog, order) {
  const { reservation_id } = order;
  const [units, cameBack, writeOff, reason] = [picker(stillSold(order)), checkbox(), checkbox(), reasonInput()];
  ask({
    title: "Return items",
    verb: "Return",
    fields: [
      units.elements,
      Boolean(order.shipped?.length) && checkField("These are shipped units that came back", cameBack),
      order.items?.some((item) => !item.seats?.length) && checkField("Write them off: do not sell them again", writeOff),
      reasonField(reason),
    ],
    prepare(id) {
      const items = units.chosen();
      if (items.length === 0) return "Choose what to return.";
      const [shipped, write_off] = [cameBack.checked, writeOff.checked];
      if (without(items, shipped ? order.shipped : unshipped(order)).length > 0) {
        return shipped
          ? "Not that many were shipped. Return the others separately."
          : "Some of these have been shipped. Choose fewer, or tick the box if they came back.";
      }
      // The server checks that too, or a parcel that leaves while this is open would go back on sale.
      const which = { shipped, unshipped: !shipped };
      return {
        method: "ReturnItems",
        request: { catalog, reservation_id, request_id: `console-${id}`, items, ...which, write_off, reason: reason.value },
        summary: `${write_off ? "Return and write off" : "Return"} ${cart(items)} from ${quote(reservation_id)}.`,
      };
    },
  });
}

/** @param {string} catalog @param {pb.Reservation} order */
function askShip(catalog, order) {
  const { reservation_id } = order;
  const units = picker(unshipped(order));
  ask({
    title: "Ship items",
    verb: "Ship",
    fields: units.elements,
    prepare(id) {
      const items = units.chosen();
      if (items.length === 0) return "Choose what to ship.";
      return {
        method: "ShipItems",
        request: { catalog, reservation_id, request_id: `console-${id}`, items },
        summary: `Mark ${cart(items)} of ${quote(reservation_id)} as shipped.`,
      };
    },
  });
}

/** Offers what an order's state allows. @param {string} catalog @param {pb.Reservation} order */
export function orderButtons(catalog, order) {
  const [isHeld, isSold] = [order.state === "STATE_HELD", order.state === "STATE_SOLD"];
  return [
    isHeld && button("Extend", () => askExtend(catalog, order)),
    (isHeld || order.state === "STATE_WAITING") && button("Release", () => askRelease(catalog, order)),
    isSold && button("Return", () => askReturn(catalog, order)),
    isSold && unshipped(order).length > 0 && button("Ship", () => askShip(catalog, order)),
  ];
}
