// Says why a catalog is frozen, and what to do.

import { h } from "../lib/dom.js";
import { count, int, isolate, plural, quote, sentence, time } from "../lib/format.js";
import { notice } from "./parts.js";

/** @param {pb.Freeze} freeze */
function cause({ note, missing_events, missing_after, missing_since }) {
  if (int(missing_events) > 0) {
    const since = missing_since ? ` of ${time(missing_since)}` : "";
    return `Redis lost at least ${plural(missing_events, "acknowledged change")} after event ${count(missing_after)}${since}.`;
  }
  if (note?.actor || note?.reason) {
    return `${note.actor ? isolate(note.actor) : "Somebody"} froze it on ${time(note.time)}${note.reason ? `: ${quote(note.reason)}` : ""}.`;
  }
  return note?.time
    ? `It has been frozen since ${time(note.time)}. Redis may have lost changes.`
    : "Redis lost changes, or the catalog was recounted.";
}

/** @param {pb.Catalog} catalog */
export function freezeAdvice({ name, frozen, freeze = {}, error }) {
  if (error) return notice("bad", "This catalog cannot be read", h("p", {}, sentence(error.message ?? "")));
  if (!frozen) return undefined;
  if (freeze.moved_to) {
    return notice("plain", "This catalog has moved", h("p", {}, `It now sells at ${isolate(freeze.moved_to)}. Use the console there.`));
  }
  /** @param {string} text @param {string} command */
  const step = (text, command) => h("li", {}, text, h("code", {}, `inventoryctl ${command}`));
  return notice(
    "bad",
    "This catalog is frozen",
    h("p", {}, `${cause(freeze)} Orders, payments and expiries are stopped, so that nothing is sold twice.`),
    h(
      "ol",
      {},
      step("If changes were lost, restore them first. Thawing without them sells their units again.", `restore --catalog ${name}`),
      step("If it is still frozen, and you know that its counts are right, thaw it with an admin’s token.", `thaw --catalog ${name}`),
    ),
    h("p", {}, "The whole procedure is “Runbook: a frozen catalog” in docs/recovery.md."),
  );
}
