// What is known of a seated SKU: which seats are free, blocked and chosen.

import { lineOf, seatKey } from "./items.js";

/** @typedef {{row: number, seat: number}} Place Both count from zero. */
/** @typedef {"free" | "blocked" | "taken"} Kind */
/**
 * @typedef {object} Row
 * @property {string} name
 * @property {string[]} labels
 * @property {string} free One bit for each seat.
 * @property {number[]} offsets How many seats' widths each seat is from the start of the row, aisles included.
 */

/** The most seats that one order may name. */
export const mostChosen = 1000;

export class Hall {
  /** @type {Row[]} */
  rows = [];
  /** The width of the widest row, in seats. */
  width = 0;
  /** @type {pb.Reservation[]} */
  blocks = [];
  /** The seats that are chosen are all free, or all in this block. @type {pb.Reservation | undefined} */
  chosenBlock;
  /** @type {Map<string, Place>} */
  #chosen = new Map();
  /** @type {Map<string, pb.Reservation>} */
  #blockOfSeat = new Map();
  #sku;

  /** @param {string} sku */
  constructor(sku) {
    this.#sku = sku;
  }

  /** @param {pb.RowMap[]} rows @param {boolean} areAll */
  setRows(rows, areAll) {
    if (areAll) [this.rows, this.width] = [[], 0];
    for (const { index = 0, name = "", seats = 0, free = "", labels = [], aisles = [] } of rows) {
      const [offsets, gaps] = [/** @type {number[]} */ ([]), new Set(aisles)];
      for (let seat = 0, at = 0; seat < seats; seat++, at += gaps.has(seat) ? 2 : 1) offsets.push(at);
      this.rows[index] = { name, labels, free: atob(free), offsets };
      this.width = Math.max(this.width, (offsets.at(-1) ?? 0) + 1);
    }
    this.#dropChanged();
  }

  /** Takes the blocks among some reservations. @param {pb.Reservation[]} reservations */
  setBlocks(reservations) {
    this.blocks = reservations.filter((r) => r.override && r.state === "STATE_HELD" && this.seatsOf(r).length > 0);
    this.#blockOfSeat = new Map(this.blocks.flatMap((block) => this.seatsOf(block).map((seat) => [seatKey(seat), block])));
    this.#dropChanged();
  }

  /** @param {pb.Reservation} block */
  seatsOf(block) {
    return lineOf(block.items, this.#sku)?.seats ?? [];
  }

  /** @param {Place} place @returns {pb.Seat} */
  seat({ row, seat }) {
    return { row: this.rows[row]?.name, number: seat + 1, label: this.rows[row]?.labels[seat] };
  }

  /** @param {Place} place @returns {Kind} */
  kind(place) {
    const bits = this.rows[place.row]?.free.charCodeAt(place.seat >> 3) ?? 0;
    if (bits & (1 << (place.seat & 7))) return "free";
    return this.#blockOfSeat.size > 0 && this.#blockOfSeat.has(this.#key(place)) ? "blocked" : "taken";
  }

  /** @param {Place} place */
  block(place) {
    return this.kind(place) === "blocked" ? this.#blockOfSeat.get(this.#key(place)) : undefined;
  }

  /** @param {Place} place */
  isChosen(place) {
    return this.#chosen.size > 0 && this.#chosen.has(this.#key(place));
  }

  /** Chooses a seat, or unchooses it. One that cannot be changed along with the others starts a new choice. @param {Place} place @param {boolean} wanted */
  choose(place, wanted) {
    if (!wanted) return void this.#chosen.delete(this.#key(place));
    if (this.kind(place) === "taken") return;
    if (!this.#fits(place)) this.clear();
    this.chosenBlock = this.block(place);
    if (this.#chosen.size < mostChosen) this.#chosen.set(this.#key(place), place);
  }

  /** Chooses the seats between two corners that are like the first. @param {Place} from @param {Place} to */
  chooseBetween(from, to) {
    this.choose(from, true);
    for (let row = Math.min(from.row, to.row); row <= Math.max(from.row, to.row); row++) {
      const last = Math.min(Math.max(from.seat, to.seat), (this.rows[row]?.offsets.length ?? 0) - 1);
      for (let seat = Math.min(from.seat, to.seat); seat <= last; seat++) if (this.#fits({ row, seat })) this.choose({ row, seat }, true);
    }
  }

  chosenSeats() {
    return [...this.#chosen.values()].sort((a, b) => a.row - b.row || a.seat - b.seat).map((place) => this.seat(place));
  }

  clear() {
    this.#chosen.clear();
    this.chosenBlock = undefined;
  }

  /** @param {Place} place */
  #key(place) {
    return seatKey(this.seat(place));
  }

  /** @param {Place} place */
  #fits(place) {
    return this.kind(place) !== "taken" && this.block(place)?.reservation_id === this.chosenBlock?.reservation_id;
  }

  /** Unchooses the seats that somebody else has taken or freed meanwhile. */
  #dropChanged() {
    for (const [key, place] of this.#chosen) if (!this.#fits(place)) this.#chosen.delete(key);
  }
}
