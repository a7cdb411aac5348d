// Arithmetic on the lines of an order.

import { int } from "./format.js";

/** @param {pb.Seat} seat */
export const seatKey = (seat) => `${seat.number} ${seat.row}`;

/** @param {pb.Item[] | undefined} items @param {string | undefined} sku */
export const lineOf = (items, sku) => items?.find((item) => item.sku === sku);

/** Returns what is left of some lines when others are taken away. @param {pb.Item[]} [items] @param {pb.Item[]} [gone] @returns {pb.Item[]} */
export function without(items = [], gone = []) {
  const goneBySku = new Map(gone.map((item) => [item.sku, item]));
  const left = items.map(({ sku, quantity, seats }) => {
    const taken = goneBySku.get(sku);
    const takenSeats = new Set(taken?.seats?.map(seatKey));
    return { sku, quantity: String(int(quantity) - int(taken?.quantity)), seats: seats?.filter((seat) => !takenSeats.has(seatKey(seat))) };
  });
  return left.filter((item) => int(item.quantity) > 0);
}

/** The units of a sale that have not been returned. @param {pb.Reservation} order */
export const stillSold = (order) => without(order.items, order.returned);

/** The units of a sale that have yet to leave the shelf. They ship by quantity, not by seat. @param {pb.Reservation} order */
export const unshipped = (order) => without(stillSold(order), order.shipped).map(({ sku, quantity }) => ({ sku, quantity }));
