// Writes numbers, times and names for people.

const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
const clockFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "long" });
const timeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

/** The name of the browser's time zone, in which all times are shown and entered. */
export const zone = timeFormat.resolvedOptions().timeZone;

/** Reads a number of the API, which sends int64 as text and may leave out a zero. @param {string | number} [value] */
export const int = (value) => Number(value ?? 0);

/** @param {string | number} [value] */
export const count = (value) => whole.format(int(value));

/** @param {number} value */
export const compact = (value) => short.format(value);

/** @param {number} perSecond */
export const rate = (perSecond) => (perSecond >= 10 ? count(perSecond) : compact(Math.round(perSecond * 10) / 10));

/** @param {string | number | undefined} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${int(value) === 1 ? "" : "s"}`;

/** @param {string | number} [when] */
export const time = (when) => (when ? timeFormat.format(new Date(when)) : "");

/** @param {number} when */
export const clock = (when) => clockFormat.format(when);

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 90) return `${count(seconds)} s`;
  if (seconds < 90 * 60) return `${count(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${count(seconds / 3600)} h` : `${count(seconds / 86400)} days`;
}

/** @param {string} [value] */
export function bytes(value) {
  const mebibytes = int(value) / 2 ** 20;
  return mebibytes < 1000 ? `${compact(mebibytes)} MiB` : `${compact(mebibytes / 1024)} GiB`;
}

/**
 * Keeps the writing direction of a user's text from reordering the words around it. ASCII needs no such marks, and
 * they would come along unseen when an id is copied.
 * @param {string} [text]
 */
export const isolate = (text = "") => (/^[ -~]*$/.test(text) ? text : `\u2068${text.replace(/[\u2066-\u2069]/g, "\ufffd")}\u2069`);

/** @param {string} [name] */
export const quote = (name) => `“${isolate(name)}”`;

/** Makes a sentence of one of the server's messages. @param {string} message */
export const sentence = (message) => `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;

/** @param {pb.Seat} seat */
export const seatName = (seat) => `${isolate(seat.row)}:${seat.label ? isolate(seat.label) : seat.number}`;

/** Lists the first few of some things. @template T @param {T[]} things @param {(thing: T) => string} name @param {number} most */
export function few(things, name, most) {
  const rest = things.length > most ? ` and ${count(things.length - most)} more` : "";
  return things.slice(0, most).map(name).join(", ") + rest;
}

/** @param {pb.Item[]} [items] */
export function cart(items = []) {
  /** @param {pb.Item} item */
  const seats = (item) => (item.seats?.length ? ` (${few(item.seats, seatName, 6)})` : "");
  return few(items, (item) => `${count(item.quantity)} × ${isolate(item.sku)}${seats(item)}`, 4);
}

/** Lists the limits and times of some rules. @param {pb.Rules} [rules] */
export function limits(rules = {}) {
  return [
    int(rules.per_buyer_limit) > 0 && `${count(rules.per_buyer_limit)} per buyer`,
    int(rules.min_per_order) > 0 && `at least ${count(rules.min_per_order)} per order`,
    int(rules.max_per_order) > 0 && `at most ${count(rules.max_per_order)} per order`,
    rules.open_time && `opens ${time(rules.open_time)}`,
    rules.close_time && `closes ${time(rules.close_time)}`,
  ].filter((part) => typeof part === "string");
}
