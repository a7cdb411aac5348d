// Says why a catalog is frozen, and what to do.

import { h } from "../lib/dom.js";
import { count, int, isolate, plural, quote, sentence, time } from "../lib/format.js";
import { notice } from "./parts.js";

/** @param {string} text @param {string} command */
const step = (text, command) => h("li", {}, text, h("code", {}, `inventoryctl ${command}`));

/** Returns the cause of a freeze, and the steps that end it. @param {string | undefined} name @param {pb.Freeze} freeze @returns {[string, Node[]]} */
function diagnose(name, { note, missing_events, missing_after, missing_since }) {
  const [restore, thaw] = [`restore BACKUP --catalog ${name}`, `thaw --catalog ${name}`];
  if (!note) {
    const check = step("Look for SKUs with a shortfall, and restock them.", `list --catalog ${name}`);
    return ["It had an impossible count, and was recounted.", [check, step("Thaw it, with an admin’s token.", thaw)]];
  }
  if (int(missing_events) === 0 && (note.actor || note.reason)) {
    return [
      `${note.actor ? isolate(note.actor) : "Somebody"} froze it on ${time(note.time)}${note.reason ? `: ${quote(note.reason)}` : ""}.`,
      [
        step("Only if its data is wrong, restore it from a backup file or the database that sync fills.", restore),
        step("Once that reason is dealt with, thaw it, with an admin’s token.", thaw),
      ],
    ];
  }
  const since = missing_since ? ` of ${time(missing_since)}` : "";
  return [
    int(missing_events) > 0
      ? `Redis lost ${plural(missing_events, "acknowledged change")} after event ${count(missing_after)}${since}.`
      : `It was frozen on ${time(note.time)}, and Redis may have lost changes.`,
    [
      step("Restore it from the database that sync fills, or your newest backup file. That needs an admin’s token.", restore),
      step("If changes are still missing, send those orders again, and only then thaw it. Otherwise their units are sold twice.", thaw),
    ],
  ];
}

/** @param {pb.Catalog} catalog */
export function freezeAdvice({ name, frozen, freeze = {}, error }) {
  if (error) return notice("bad", "This catalog cannot be read", h("p", {}, sentence(error.message ?? "")));
  if (!frozen) return undefined;
  if (freeze.moved_to) {
    return notice("plain", "This catalog has moved", h("p", {}, `It now sells at ${isolate(freeze.moved_to)}. Use the console there.`));
  }
  const [cause, steps] = diagnose(name, freeze);
  return notice(
    "bad",
    "This catalog is frozen",
    h("p", {}, `${cause} Orders, payments and expiries are stopped.`),
    h("ol", {}, steps),
    h("p", {}, "The whole procedure is “Runbook: a frozen catalog” in docs/recovery.md."),
  );
}
