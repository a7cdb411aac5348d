// The small parts that the views are made of.

import { h, svg } from "../lib/dom.js";
import { count, int } from "../lib/format.js";

/** @typedef {import("../lib/dom.js").Child} Child */
/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/** @param {string} label @param {() => void} onclick @param {"" | "primary" | "quiet"} [kind] */
export const button = (label, onclick, kind = "") => h("button", { type: "button", class: kind, onclick }, label);

/** @param {string} label @param {Tone} tone */
export const badge = (label, tone) => h("span", { class: `badge ${tone}` }, label);

/** A name that a user chose, as a link. @param {string | undefined} name @param {string} href */
export const link = (name, href) => h("a", { href, class: "name" }, h("bdi", {}, name));

/** @param {Child[]} children */
export const actions = (...children) => h("div", { class: "actions" }, ...children);

/** @param {string} text */
export const hint = (text) => h("p", { class: "hint" }, text);

/** @param {"h1" | "h2"} level @param {string | undefined} name @param {Child} status @param {Child[]} buttons */
export function heading(level, name, status, ...buttons) {
  return h("div", { class: "heading" }, h(level, {}, h("bdi", {}, name)), status, actions(...buttons));
}

/** @param {string} title @param {Child} aside @param {Child[]} children */
export function card(title, aside, ...children) {
  return h("section", { class: "card", key: title }, h("header", {}, h("h3", {}, title), aside), ...children);
}

/** @param {Tone} tone @param {string} title @param {Child[]} children */
export function notice(tone, title, ...children) {
  return h("div", { class: `notice ${tone}`, key: title }, h("strong", {}, title), ...children);
}

/** @param {string} label @param {string} value @param {Child} [note] */
export function tile(label, value, note) {
  return h("div", { class: "tile", key: label }, h("dt", {}, label), h("dd", {}, value), h("dd", { class: "hint" }, note));
}

/** @param {Child[]} children */
export const tiles = (...children) => h("dl", { class: "tiles" }, ...children);

/** Lists the facts that have a value. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const shown = pairs.filter(([, value]) => value);
  return h(
    "dl",
    { class: "facts" },
    shown.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** @param {Record<string, string>} labels The label of each colour's class. */
export function legend(labels) {
  return h(
    "ul",
    { class: "legend" },
    Object.entries(labels).map(([kind, label]) => h("li", { class: kind }, label)),
  );
}

/** A bar of what is sold and held. @param {pb.Totals} [counts] */
export function progress(counts = {}) {
  const total = int(counts.sold) + int(counts.held) + int(counts.available) || 1;
  const sold = (100 * int(counts.sold)) / total;
  return svg(
    "svg",
    { class: "progress", role: "img", "aria-label": `${count(Math.floor(sold))}% sold` },
    svg("rect", { class: "sold", height: "100%", width: `${sold}%` }),
    svg("rect", { class: "held", height: "100%", x: `${sold}%`, width: `${(100 * int(counts.held)) / total}%` }),
  );
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell An empty one shows a dash, and a phone leaves it out.
 * @property {string} [kind] Any of the classes `number`, and `extra` for a column that a phone leaves out.
 */

/** @template Row @param {Row[]} rows @param {(row: Row) => string | undefined} key @param {Column<Row>[]} columns */
export function table(rows, key, columns) {
  const titles = columns.map(({ title, kind }) => h("th", { scope: "col", class: kind }, title));
  /** @param {Row} row */
  const cells = (row) => columns.map(({ title, cell, kind }) => h("td", { class: kind, "data-title": title }, cell(row)));
  const body = rows.map((row) => h("tr", { key: key(row) }, cells(row)));
  return h("div", { class: "table", key: "table" }, h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body)));
}

/** Links to the first and the next page of a list. @param {string | false | undefined} first @param {string | false | undefined} next */
export function pages(first, next) {
  if (!first && !next) return undefined;
  return h(
    "nav",
    { class: "actions", "aria-label": "Pages" },
    first && h("a", { class: "button", href: first }, "First page"),
    next && h("a", { class: "button", href: next }, "Next page"),
  );
}

/** A search box that reports its text once the typing pauses. The key `/` focuses it. @param {string} label @param {string} value @param {(text: string) => void} search */
export function searchBox(label, value, search) {
  const input = h("input", { type: "search", "aria-label": label, placeholder: label, value, autocapitalize: "off", spellcheck: "false" });
  let timer = 0;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && search(input.value.trim()), 200);
  });
  return input;
}
