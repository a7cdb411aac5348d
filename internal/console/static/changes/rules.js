// Pausing, resuming, limits and times, for a catalog or for one of its SKUs.

import { h } from "../lib/dom.js";
import { count, int, quote, time } from "../lib/format.js";
import { digits, field, numberInput, reasonField, reasonInput, timeField, timeInput, timestamp } from "../ui/fields.js";
import { button, hint } from "../ui/parts.js";
import { ask } from "./dialog.js";

/** @typedef {{catalog: string, sku?: string}} Target */

/** @param {Target} target */
const nameOf = ({ catalog, sku }) => (sku ? `SKU ${quote(sku)}` : `catalog ${quote(catalog)}`);

/**
 * Sets only the given rules, so that two people who change different ones do not undo each other.
 * @param {Target} target @param {pb.Rules} rules @param {string} reason
 * @returns {import("./send.js").Call}
 */
function setRules({ catalog, sku }, rules, reason) {
  const paths = Object.keys(rules).map((name) => `rules.${name}`);
  const request = { catalog, rules, reason, update_mask: paths.join(",") };
  return sku
    ? { method: "SetRules", request: { ...request, sku } }
    : { method: "UpdateCatalog", request: { ...request, must_exist: true } };
}

/** @param {Target} target @param {boolean} paused */
function askPause(target, paused) {
  const reason = reasonInput();
  const verb = paused ? "Pause" : "Resume";
  ask({
    title: `${verb} the sale`,
    verb,
    fields: [paused && hint("New orders are refused until you resume. Buyers who have a hold can still pay."), reasonField(reason)],
    prepare: () => ({ ...setRules(target, { paused }, reason.value), summary: `${verb} ${nameOf(target)}.` }),
  });
}

/** @type {["per_buyer_limit" | "min_per_order" | "max_per_order", string][]} */
const limitLabels = [
  ["per_buyer_limit", "Most per buyer"],
  ["min_per_order", "Fewest per order"],
  ["max_per_order", "Most per order"],
];

/** @type {["open_time" | "close_time", string][]} */
const timeLabels = [
  ["open_time", "Opens"],
  ["close_time", "Closes"],
];

/** @param {Target} target @param {pb.Rules} rules */
function askLimits(target, rules) {
  const limits = limitLabels.map(([name, label]) => ({ name, label, input: numberInput({ value: int(rules[name]) || "" }) }));
  const times = timeLabels.map(([name, label]) => ({ name, label, input: timeInput(rules[name]) }));
  const reason = reasonInput();
  /** @param {{input: HTMLInputElement}} rule */
  const isEdited = ({ input }) => input.value !== input.defaultValue;
  ask({
    title: "Set limits and times",
    verb: "Save",
    fields: [
      h("div", { class: "columns" }, ...limits.map(({ label, input }) => field(label, input))),
      h("div", { class: "columns wide" }, ...times.map(({ label, input }) => timeField(label, input))),
      reasonField(reason),
    ],
    prepare() {
      /** @type {pb.Rules} */
      const wanted = {};
      const said = [];
      for (const { name, label, input } of limits.filter(isEdited)) {
        wanted[name] = digits(input);
        said.push(`${label.toLowerCase()}: ${int(wanted[name]) ? count(wanted[name]) : "no limit"}`);
      }
      for (const { name, label, input } of times.filter(isEdited)) {
        wanted[name] = timestamp(input);
        said.push(`${label.toLowerCase()}: ${time(wanted[name]) || "no set time"}`);
      }
      if (said.length === 0) return "Change a limit or a time. An empty field means that there is none.";
      return { ...setRules(target, wanted, reason.value), summary: `For ${nameOf(target)}, set ${said.join("; ")}.` };
    },
  });
}

/** @param {Target} target @param {pb.Rules} [rules] */
export function ruleButtons(target, rules) {
  const what = target.sku ? "SKU" : "catalog";
  return [
    button(target.sku ? "SKU limits and times" : "Limits and times", () => askLimits(target, rules ?? {})),
    rules?.paused
      ? button(`Resume ${what}`, () => askPause(target, false), "primary")
      : button(`Pause ${what}`, () => askPause(target, true)),
  ];
}
