// The inputs of forms.

import { h } from "../lib/dom.js";
import { zone } from "../lib/format.js";

/** @typedef {import("../lib/dom.js").Attributes} Attributes */

export const mostUnits = 1e12;

/** @param {Attributes} [attributes] */
export const textInput = (attributes) => h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/** @param {Attributes} [attributes] */
export const numberInput = (attributes) => h("input", { type: "number", min: 0, max: mostUnits, ...attributes });

/** Reads a number input as the API writes an int64. Empty is zero. @param {HTMLInputElement} input */
export const digits = (input) => String(input.valueAsNumber || 0);

/** Writes a time as a datetime-local input has it. @param {string | number} when */
export function localTime(when) {
  const date = new Date(when);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

/** @param {string | number | undefined} when @param {Attributes} [attributes] */
export function timeInput(when, attributes) {
  return h("input", { type: "datetime-local", value: when ? localTime(when) : "", max: "9999-12-30T00:00", ...attributes });
}

/** @param {HTMLInputElement} input */
export const timestamp = (input) => (input.value ? new Date(input.value).toISOString() : undefined);

let described = 0;

/** @param {string} label @param {HTMLElement} input @param {string} [help] */
export function field(label, input, help) {
  input.id = `field-${++described}`;
  if (help) input.setAttribute("aria-describedby", `${input.id}-help`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: input.id }, label),
    input,
    help && h("p", { class: "hint", id: `${input.id}-help` }, help),
  );
}

/** @param {string} label @param {HTMLInputElement} input */
export const timeField = (label, input) => field(`${label} (${zone})`, input);

/** @param {string} label @param {HTMLInputElement} input */
export const checkField = (label, input) => h("label", { class: "check" }, input, label);

export const checkbox = () => h("input", { type: "checkbox" });

export const reasonInput = () => h("input", { maxlength: 512, autocomplete: "off" });

/** @param {HTMLInputElement} input */
export const reasonField = (input) => field("Reason", input, "Optional. The history shows it.");
