// Creating and restocking a SKU.

import { h } from "../lib/dom.js";
import { int, plural, quote } from "../lib/format.js";
import { href } from "../lib/route.js";
import { checkbox, checkField, digits, field, mostUnits, numberInput, reasonField, reasonInput, textInput } from "../ui/fields.js";
import { ask } from "./dialog.js";

/** Reads lines such as `A=20`, and returns the rows or what is wrong. @param {string} text */
function parseRows(text) {
  /** @type {pb.Row[]} */
  const rows = [];
  for (const line of text.split("\n").filter((line) => line.trim())) {
    const at = line.lastIndexOf("=");
    const [name, seats] = [line.slice(0, Math.max(at, 0)).trim(), Number(line.slice(at + 1))];
    if (!name || !Number.isInteger(seats) || seats < 1 || seats > 500) return `Write ${quote(line)} as a row's name, = and 1 to 500 seats.`;
    rows.push({ name, seats });
  }
  return rows.length > 0 ? rows : "Give at least one row.";
}

/** Without a catalog it asks for one, which may be new. @param {string} [inCatalog] */
export function askCreate(inCatalog) {
  const catalog = textInput({ value: inCatalog, required: true, pattern: "[a-z0-9._\\-]{1,64}" });
  const sku = textInput({ required: true, maxlength: 128 });
  const [quantity, seated, paused] = [numberInput(), checkbox(), checkbox()];
  const rowText = h("textarea", { rows: 4, placeholder: "A=20\nB=24", spellcheck: "false" });
  const quantityField = field("Quantity", quantity);
  const rowsField = field("Rows", rowText, "One on each line, best first, with its number of seats.");
  rowsField.hidden = true;
  seated.addEventListener("input", () => {
    quantityField.hidden = quantity.disabled = seated.checked;
    rowsField.hidden = !seated.checked;
  });
  ask({
    title: "Create a SKU",
    verb: "Create",
    fields: [
      !inCatalog && field("Catalog", catalog, "Small letters, digits and . _ - only. A new name makes a new catalog."),
      field("SKU", sku),
      checkField("It has numbered seats", seated),
      quantityField,
      rowsField,
      checkField("Start paused, to set limits and times first", paused),
    ],
    prepare() {
      if (!catalog.value || !sku.value.trim() || !(seated.checked || quantity.value))
        return "Name the SKU and say how much there is of it.";
      const rows = seated.checked ? parseRows(rowText.value) : undefined;
      if (typeof rows === "string") return rows;
      const units = rows ? String(rows.reduce((sum, row) => sum + int(row.seats), 0)) : digits(quantity);
      const rules = paused.checked ? { paused: true } : undefined;
      const size = plural(units, rows ? "seat" : "unit");
      return {
        method: "InitStock",
        request: { catalog: catalog.value, sku: sku.value.trim(), quantity: units, rows, rules },
        summary: `Create ${quote(sku.value.trim())} in ${quote(catalog.value)} with ${size}${rules ? ", paused" : ""}.`,
      };
    },
    done: () => location.assign(href("sku", { catalog: catalog.value, sku: sku.value.trim() })),
  });
}

/** @param {string} catalog @param {string} sku */
export function askRestock(catalog, sku) {
  const [units, reason] = [numberInput({ min: -mostUnits, required: true }), reasonInput()];
  ask({
    title: "Restock",
    verb: "Restock",
    fields: [field("Units to add", units, "A negative number removes units that are available."), reasonField(reason)],
    prepare(id) {
      const delta = int(digits(units));
      if (delta === 0) return "Say how many units.";
      return {
        method: "AdjustStock",
        request: { catalog, sku, request_id: `console-${id}`, delta: digits(units), reason: reason.value },
        summary: delta > 0 ? `Add ${plural(delta, "unit")} to ${quote(sku)}.` : `Remove ${plural(-delta, "unit")} from ${quote(sku)}.`,
      };
    },
  });
}
