// Shows the view that the address names, inside the parts that every view has.

import { reopen } from "./changes/dialog.js";
import { unsettled } from "./changes/send.js";
import { find, h, render } from "./lib/dom.js";
import { clock, quote, sentence, time } from "./lib/format.js";
import { events, outage, refresh } from "./lib/live.js";
import { address, href } from "./lib/route.js";
import { forgetToken, token } from "./lib/token.js";
import { badge, button, hint, notice } from "./ui/parts.js";
import { empty, keepsTrying, toCatalogs } from "./ui/states.js";
import { catalogsView } from "./views/catalogs.js";
import { inCatalog } from "./views/frame.js";
import { historyView } from "./views/history.js";
import { orderView } from "./views/order.js";
import { ordersView } from "./views/orders.js";
import { saleView } from "./views/sale.js";
import { signInView } from "./views/signin.js";
import { skuView } from "./views/sku.js";
import { stockView } from "./views/stock.js";

/** @type {Map<string, (page: AbortSignal, params: import("./lib/route.js").Params) => import("./lib/dom.js").Child>} */
const views = new Map([
  ["catalogs", catalogsView],
  ["sale", inCatalog("sale", saleView)],
  ["stock", inCatalog("stock", stockView)],
  ["sku", inCatalog("stock", skuView)],
  ["orders", inCatalog("orders", ordersView)],
  ["order", inCatalog("orders", orderView)],
  ["history", inCatalog("history", historyView)],
]);

const main = find("main");
let page = new AbortController();
let signingIn = false;

/** @param {string} title @param {(page: AbortSignal) => import("./lib/dom.js").Child} view */
function open(title, view) {
  page.abort();
  page = new AbortController();
  document.title = `${title} · inventoryd`;
  document.querySelector("dialog")?.close();
  main.replaceChildren();
  render(main, view(page.signal));
  drawFrame();
  scrollTo(0, 0);
  /** @type {HTMLElement} */ (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function route() {
  const { view, params } = address();
  const title = [params.sku ?? params.id ?? view.charAt(0).toUpperCase() + view.slice(1), params.catalog].filter(Boolean).join(" · ");
  signingIn = false;
  open(title, (page) => views.get(view)?.(page, params) ?? empty("There is no such page", toCatalogs()));
}

function signIn() {
  if (signingIn) return;
  const wasRefused = token() !== "";
  signingIn = true;
  open("Sign in", () => signInView(wasRefused, route));
}

/** Reloading drops all that was read with the token. */
function signOut() {
  forgetToken();
  location.reload();
}

function drawFrame() {
  const cut = outage();
  render(
    find("#top"),
    h("a", { class: "brand", href: href("catalogs") }, h("img", { src: "icon.svg", alt: "" }), "inventoryd"),
    !signingIn && (cut ? badge("Disconnected", "bad") : badge("Live", "good")),
    !signingIn && token() && button("Sign out", signOut, "quiet"),
  );
  const advice = cut && `What you see is from before ${clock(cut.since)}. ${sentence(cut.cause)} ${keepsTrying}`;
  const hasOldData = main.querySelector(".stale > :not(.state)") !== null;
  main.classList.toggle("old", hasOldData);
  render(
    find("#alerts"),
    advice && hasOldData && notice("bad", "Disconnected", h("p", {}, advice), button("Try now", refresh)),
    !signingIn && unsettled().map(unsettledNotice),
  );
}

/** @param {import("./changes/send.js").Entry} entry */
function unsettledNotice(entry) {
  const settle = button("Settle it", () => reopen(entry));
  const where = hint(`Sent to ${quote(entry.change.request.catalog)} on ${time(entry.time)}.`);
  return h("div", { key: entry.id }, notice("warn", "A change has an unknown outcome", h("p", {}, entry.change.summary), where, settle));
}

addEventListener("hashchange", route);
events.addEventListener("unauthenticated", signIn);
events.addEventListener("connection", drawFrame);
events.addEventListener("settled", drawFrame);
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key !== "/" || !(search instanceof HTMLElement) || document.activeElement?.matches("input, textarea")) return;
  event.preventDefault();
  search.focus();
});
route();
