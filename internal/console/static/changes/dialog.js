// Asks before every change, and says truthfully what became of it.

import { find, h, render } from "../lib/dom.js";
import { events, refresh } from "../lib/live.js";
import { button, notice } from "../ui/parts.js";
import { check, forget, newId, send } from "./send.js";

/** @typedef {import("./send.js").Outcome} Outcome */
/** @typedef {import("./send.js").Entry} Entry */
/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} verb The label of the button that confirms.
 * @property {import("../lib/dom.js").Child} [fields]
 * @property {(id: string) => import("./send.js").Change | string} prepare Makes the change from the fields and a retry
 *   key, or says what is missing.
 * @property {(outcome: Outcome) => void} [done]
 */

/** Opens the dialog for a new change. @param {Question} question */
export function ask(question) {
  if (!document.querySelector("dialog")) new ChangeDialog(question);
}

/** Opens the dialog for a change whose outcome is unknown. @param {Entry} entry */
export function reopen(entry) {
  if (!document.querySelector("dialog")) new ChangeDialog({ title: "Settle a change", verb: "Send", prepare: () => entry.change }, entry);
}

class ChangeDialog {
  #question;
  /** The change that has been sent and may have applied. While there is one, no other can be made. */
  #entry;
  /** @type {Outcome | undefined} */
  #outcome;
  #busy = false;
  #fields = h("fieldset");
  #summary = h("p", { class: "summary" });
  #result = h("div", { role: "alert" });
  #confirm = h("button", { class: "primary" });
  #cancel = button("Cancel", () => this.#dialog.close());
  #forget = button("Stop tracking it", () => this.#giveUp(), "quiet");
  #form = h("form");
  #dialog = h("dialog", { "aria-labelledby": "question" }, this.#form);

  /** @param {Question} question @param {Entry} [entry] */
  constructor(question, entry) {
    this.#question = question;
    this.#entry = entry;
    this.#outcome = entry && { kind: "unknown" };
    render(this.#fields, question.fields);
    const footer = h("footer", {}, this.#forget, this.#cancel, this.#confirm);
    this.#form.append(h("h2", { id: "question" }, question.title), this.#fields, this.#summary, this.#result, footer);
    this.#form.addEventListener("input", () => this.#draw());
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
    // The double click or the held key that opened the dialog must not answer it too.
    this.#dialog.addEventListener("click", (event) => event.detail > 1 && event.target instanceof HTMLButtonElement && halt(event), true);
    this.#dialog.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && halt(event), true);
    this.#dialog.addEventListener("cancel", (event) => this.#busy && event.preventDefault());
    this.#dialog.addEventListener("close", () => {
      this.#dialog.remove();
      events.dispatchEvent(new Event("settled"));
    });
    document.body.append(this.#dialog);
    this.#draw();
    this.#dialog.showModal();
  }

  async #submit() {
    if (this.#busy || this.#outcome?.kind === "late") return;
    const id = newId();
    const change = this.#entry?.change ?? this.#question.prepare(id);
    if (typeof change === "string") return;
    this.#entry ??= { id, change, time: Date.now() };
    this.#busy = true;
    this.#confirm.focus();
    this.#draw();
    const outcome = await (this.#outcome?.kind === "unknown" ? check : send)(this.#entry);
    this.#busy = false;
    this.#outcome = outcome;
    if (outcome.kind === "refused") this.#entry = undefined;
    if (outcome.kind === "done") {
      this.#dialog.close();
      toast(`Done: ${change.summary}`);
      this.#question.done?.(outcome);
    } else if (outcome.kind === "refused" && !this.#dialog.open) toast(`Nothing was changed. ${outcome.message}`);
    else this.#draw();
    events.dispatchEvent(new Event("settled"));
    refresh();
  }

  #giveUp() {
    if (this.#entry) forget(this.#entry.id);
    this.#dialog.close();
  }

  #draw() {
    const change = this.#entry?.change ?? this.#question.prepare("");
    const kind = this.#outcome?.kind;
    const label = kind === "unknown" ? "Try again" : kind === "absent" ? "Send again" : this.#question.verb;
    this.#fields.disabled = this.#entry !== undefined;
    this.#cancel.disabled = this.#busy;
    this.#forget.hidden = this.#busy || !this.#entry;
    this.#confirm.hidden = kind === "late";
    if (kind === "late") this.#cancel.focus();
    // A disabled button would drop the focus.
    this.#confirm.ariaDisabled = String(this.#busy || typeof change === "string");
    this.#summary.classList.toggle("hint", typeof change === "string");
    render(this.#summary, typeof change === "string" ? change : change.summary);
    render(this.#confirm, this.#busy ? "Sending…" : label);
    render(this.#cancel, this.#entry && !this.#busy ? "Later" : "Cancel");
    render(this.#result, !this.#busy && this.#outcome && explain(this.#outcome));
  }
}

/** @param {Event} event */
function halt(event) {
  event.preventDefault();
  event.stopPropagation();
}

/** @param {Outcome} outcome */
function explain({ kind, message = "" }) {
  if (kind === "refused") return notice("bad", "Nothing was changed", h("p", {}, message));
  if (kind === "absent") {
    const why = "Either the change never arrived, or somebody has changed the rules since. The history shows which.";
    return notice("warn", "These rules are not in force", h("p", {}, why));
  }
  if (kind === "late") {
    const why = "The catalog’s retention is too short for the server to remember this change, so a second attempt could apply it twice.";
    return notice("warn", "It is too late to try again", h("p", {}, `${why} Check the stock or the order, and then stop tracking it.`));
  }
  const advice = "It may or may not have taken effect. Trying again is safe: it cannot take effect twice.";
  return notice("warn", "The outcome is unknown", h("p", {}, `${message} ${advice}`));
}

let toastTimer = 0;

/** @param {string} text */
function toast(text) {
  render(find("#toast"), h("p", {}, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => render(find("#toast")), 6000);
}
