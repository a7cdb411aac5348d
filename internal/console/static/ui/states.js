// What a region shows when it has no data: loading, empty, refused or disconnected.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { href } from "../lib/route.js";

export function loading() {
  return h("div", { class: "state loading", key: "loading" }, h("span", { class: "spinner" }), h("p", {}, "Loading…"));
}

/** @param {string} title @param {import("../lib/dom.js").Child[]} advice */
export function empty(title, ...advice) {
  return h(
    "div",
    { class: "state", key: "state" },
    h("h2", {}, title),
    advice.map((part) => h("p", {}, part)),
  );
}

export const keepsTrying = "This page keeps trying. If it lasts, check your network and the server.";

export const toCatalogs = () => h("a", { href: href("catalogs") }, "See all catalogs");

/** @param {import("../lib/api.js").Failure} failure @param {boolean} isOutage */
export function failed(failure, isOutage) {
  const what = sentence(failure.message);
  if (isOutage) return empty("Disconnected", `${what} ${keepsTrying}`);
  if (failure.reason === "ERROR_REASON_PERMISSION_DENIED") {
    return empty("Your token cannot see this", what, "Ask whoever runs inventoryd for a token that can, and sign in with it.");
  }
  if (failure.reason?.endsWith("_NOT_FOUND")) return empty("Not found", `${what} Check the address.`, toCatalogs());
  return empty("This cannot be shown", what, toCatalogs());
}
