// What holds for every view: signing in, the states without data, users' text, the keyboard and a phone.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { before, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { api, at, begin, button, buy, confirm, create, dialog, follow, look, open, phone, sees, site, stock, tokenOf } from "./harness.js";

const catalog = "globe.hamlet";

before(async () => {
  await create(catalog, "programme", 500);
  await api("InitStock", { catalog, sku: "stalls", rows: [..."ABCDEFGH"].map((name) => ({ name, seats: 20, aisles: [5, 15] })) });
  await buy(catalog, "stalls", 4, { reservation_id: "order-1", buyer_id: "customer-7" });
});

test("a shared address opens after signing in", async (t) => {
  const page = await open(t, at("order", { catalog, id: "order-1" }), { as: "" });
  await sees(page, "This server needs a token");
  await page.keyboard.type("not-a-token-of-this-server\n");
  await sees(page, "That token was refused");
  await look(page, "signin");
  await page.keyboard.type(`${tokenOf("support")}\n`);
  await sees(page, "order-1 Sold");
  await page.reload();
  await sees(page, "order-1 Sold");
  assert.equal(await page.evaluate(() => localStorage.length + document.cookie.length), 0);
  await button(page, "Sign out").click();
  await sees(page, "This server needs a token");
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("a token for counts sees counts, and is refused the rest calmly", async (t) => {
  const page = await open(t, "", { as: "display" });
  await follow(page, catalog);
  await sees(page, "Sold 4");
  await follow(page, "Stock");
  await follow(page, "stalls");
  await sees(page, "Seat A:1: Free");
  await begin(page, "Pause SKU");
  await button(dialog(page), "Pause").click();
  await sees(dialog(page), "Nothing was changed");
  await page.keyboard.press("Escape");
  for (const tab of ["History", "Orders"]) {
    await follow(page, tab);
    await sees(page, /Live .* Your token cannot see this .* Ask whoever runs inventoryd/);
  }
  await look(page, "refused");
});

test("a token for other catalogs sees nothing of this one", async (t) => {
  const page = await open(t, "", { as: "newcomer" });
  await sees(page, "No catalogs yet");
  assert.equal(await page.getByText("memory").count(), 0);
  await page.goto(site + at("sale", { catalog }));
  await sees(page, "your token does not cover it");
});

test("wrong addresses say so", async (t) => {
  const page = await open(t, "#/constructor");
  await sees(page, "There is no such page");
  await page.goto(site + at("sku", { catalog, sku: "nothing" }));
  await sees(page, "This catalog has no SKU “nothing”");
  await look(page, "not-found");
  await page.goto(site + at("order", { catalog, id: "nothing" }));
  await sees(page, /Not found .* Check the address/);
  await page.goto(`${site}#/stock?catalog=%E0%A4%A&page=x`);
  await sees(page, "This cannot be shown");
});

test("a slow answer shows that the view is loading", async (t) => {
  const page = await open(t, at("sale", { catalog }));
  await page.route("**/ListStock", () => {});
  await follow(page, "Stock");
  await page.getByRole("searchbox").waitFor();
  await page.locator(".loading").evaluate((element) => Promise.all(element.getAnimations().map((animation) => animation.finished)));
  await sees(page, "Loading…");
  await look(page, "loading");
});

/** Stands between the browser and the server, and can drop every connection. @param {import("node:test").TestContext} t */
async function startLink(t) {
  /** @type {Set<import("node:net").Socket>} */
  const sockets = new Set();
  const link = { origin: "", isUp: true, cut };
  function cut() {
    link.isUp = false;
    for (const socket of sockets) socket.destroy();
  }
  const server = createServer((near) => {
    if (!link.isUp) return void near.destroy();
    const far = connect(Number(new URL(site).port), "127.0.0.1");
    for (const socket of [near, far]) sockets.add(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close() && cut());
  link.origin = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/`;
  return link;
}

test("a disconnected page says so, keeps what it had, and catches up by itself", async (t) => {
  await api("InitStock", { catalog: "cut", sku: "stalls", rows: [{ name: "A", seats: 12 }] });
  const link = await startLink(t);
  const page = await open(t, at("sku", { catalog: "cut", sku: "stalls" }), { origin: link.origin });
  await sees(page, "Seat A:1: Free");
  link.cut();
  await sees(page, /Disconnected What you see is from before \d\d:\d\d:\d\d CES?T.* Available 12/);
  assert.equal(await page.locator("main").evaluate((main) => getComputedStyle(main).opacity), "0.6");
  await look(page, "disconnected");
  await buy("cut", "stalls", 12);
  link.isUp = true;
  await sees(page, /^inventoryd Live .* Sold 12 .* Seat A:1: Held or sold/);
  link.cut();
  await follow(page, "All catalogs");
  await sees(page, "The server does not answer. This page keeps trying.");
  await look(page, "disconnected-empty");
});

test("a server that cannot reach Redis is quoted", async (t) => {
  const page = await open(t, at("sale", { catalog }));
  await sees(page, "Sold 4");
  const details = [{ domain: "inventory.v1", reason: "ERROR_REASON_STORE_UNAVAILABLE" }];
  await page.route("**/ListCatalogs", (route) => route.fulfill({ status: 503, json: { message: "Redis is away", details } }));
  await sees(page, /What you see is from before .* Redis is away\. .* Sold 4/);
});

test("a hidden tab calls nothing, and closes its stream", async (t) => {
  const page = await open(t, at("sku", { catalog, sku: "stalls" }));
  await sees(page, "Seat A:1: Free");
  /** Headless Chromium hides no tab by itself. @param {boolean} hidden */
  const setHidden = (hidden) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, hidden);
  await Promise.all([page.waitForEvent("requestfailed", (request) => request.url().endsWith("WatchSeats")), setHidden(true)]);
  let calls = 0;
  page.on("request", () => calls++);
  await setTimeout(2500);
  assert.equal(calls, 0);
  await Promise.all([page.waitForRequest("**/WatchSeats"), setHidden(false)]);
});

test("users' text stays text in every view", async (t) => {
  const text = `<img src=x onerror=alert(1)>"'&amp;#?q=/../%00 \u202e${"w".repeat(60)}`;
  const catalog = "text";
  await api("InitStock", { catalog, sku: text, rows: [{ name: text, labels: ["<b>1</b>", "__proto__"] }] });
  await buy(catalog, text, 1, { reservation_id: text, buyer_id: text, metadata: { [text]: text }, hold: "600s", override: true });
  const page = await open(t, at("stock", { catalog }), phone);
  /** @param {string} name */
  async function isText(name) {
    await sees(page, text);
    assert.equal(await page.locator("body :is(img, b):not(.brand img)").count(), 0);
    await look(page, `text-${name}`);
  }
  await isText("stock");
  await follow(page, text);
  await sees(page, "Blocks");
  await isText("sku");
  await begin(page, "Pause SKU", { Reason: text });
  await isText("dialog");
  await confirm(page, "Pause");
  assert.ok((await stock(catalog, text)).rules?.paused);
  await follow(page, "History");
  await sees(page, `Paused ${text}`);
  await isText("history");
  await follow(page, "Orders");
  await sees(page, "Held");
  await isText("orders");
  await page.getByRole("link", { name: text }).first().click();
  await sees(page, "Metadata");
  await isText("order");
});

test("an id can be copied from the page as it is", async (t) => {
  await create("copied", "big  mug", 5);
  await buy("copied", "big  mug", 1);
  const page = await open(t, at("stock", { catalog: "copied" }));
  assert.equal(await page.locator("tbody a").innerText(), "big  mug");
  await follow(page, "Orders");
  assert.equal(await page.locator("[data-title=Items]").textContent(), "1 × big  mug");
});

test("a SKU is found and restocked with the keyboard alone", async (t) => {
  const page = await open(t, at("stock", { catalog }));
  /** @param {string} text */
  async function enter(text) {
    await sees(page, text);
    for (let i = 0; (await page.evaluate(() => document.activeElement?.textContent)) !== text; i++) {
      assert.ok(i < 20, `Tab does not reach ${text}`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  }
  await sees(page, "stalls");
  await page.keyboard.type("/prog");
  await page.getByRole("link", { name: "stalls" }).waitFor({ state: "detached" });
  await enter("programme");
  await enter("Restock");
  await page.keyboard.type("25\n");
  await sees(page, "Available 525");
  assert.equal(await page.locator(":focus").innerText(), "Restock");
});

/** @type {[string, string, string][]} */
const views = [
  ["catalogs", "", catalog],
  ["sale", at("sale", { catalog }), "Sold a second"],
  ["stock", at("stock", { catalog }), "programme"],
  ["seats", at("sku", { catalog, sku: "stalls" }), "Seat A:1"],
  ["orders", at("orders", { catalog }), "order-1"],
  ["order", at("order", { catalog, id: "order-1" }), "customer-7"],
  ["history", at("history", { catalog }), "Created with"],
];

test("every view fits a phone, which can make a change", async (t) => {
  const page = await open(t, "", { ...phone, colorScheme: "dark" });
  for (const [name, address, text] of views) {
    await page.goto(site + address);
    await sees(page, text);
    await look(page, `phone-${name}`);
  }
  await button(page, "Limits and times").tap();
  await page.getByLabel("Most per order").fill("30");
  await look(page, "phone-dialog");
  await button(dialog(page), "Save").tap();
  await sees(page, "At most 30 per order");
});
