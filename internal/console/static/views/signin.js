// Asks for a token.

import { h } from "../lib/dom.js";
import { forgetToken, keepToken } from "../lib/token.js";
import { checkbox, checkField, field } from "../ui/fields.js";
import { hint, notice } from "../ui/parts.js";

/** @param {boolean} wasRefused @param {() => void} done */
export function signInView(wasRefused, done) {
  forgetToken();
  // The input has no name, so no form could ever put it in an address.
  const input = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
    pattern: "\\s*[!-~]+\\s*",
    title: "A token has only ASCII letters, digits and signs, and no spaces.",
  });
  const remember = checkbox();
  const form = h(
    "form",
    { class: "card signin" },
    h("h1", {}, "Sign in"),
    hint("This server needs a token. Whoever runs inventoryd can give you one."),
    wasRefused &&
      h("div", { role: "alert" }, notice("bad", "That token was refused", h("p", {}, "It may be mistyped, or have been withdrawn."))),
    field("Token", input),
    checkField("Stay signed in on this device", remember),
    h("button", { class: "primary" }, "Sign in"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    keepToken(input.value.trim(), remember.checked);
    done();
  });
  return form;
}
