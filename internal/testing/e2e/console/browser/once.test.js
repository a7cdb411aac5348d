// A change takes effect once however often it is clicked or retried, and an unknown outcome is never shown as success.

import assert from "node:assert/strict";
import { test } from "node:test";
import { api, at, begin, button, buy, confirm, create, dialog, eventually, look, open, sees, stock } from "./harness.js";

/** @typedef {import("./harness.js").Page} Page */

/** Lets the next call of a method reach the server, and loses its answer. @param {Page} page @param {string} method */
const loseAnswer = (page, method) => page.route(`**/${method}`, (route) => route.fetch().then(() => route.abort()), { times: 1 });

/** @param {Page} page @param {string} method */
const loseRequest = (page, method) => page.route(`**/${method}`, (route) => route.abort(), { times: 1 });

/** @param {Page} page @param {string} verb */
async function endsUnknown(page, verb) {
  await button(dialog(page), verb).click();
  await sees(dialog(page), "The outcome is unknown");
  assert.equal(await page.locator("#toast").innerText(), "");
}

/** @param {import("node:test").TestContext} t @param {string} catalog */
async function openMug(t, catalog) {
  await create(catalog, "mug", 10);
  return open(t, at("sku", { catalog, sku: "mug" }));
}

test("double clicks and repeated keys restock once", async (t) => {
  const page = await openMug(t, "clicks");
  /** @type {import("playwright-core").Route[]} */
  const calls = [];
  await page.route("**/AdjustStock", (route) => calls.push(route));
  await button(page, "Restock").dblclick();
  await page.getByLabel("Units to add").fill("5");
  await button(dialog(page), "Restock").dblclick();
  for (const key of ["Enter", "Enter", "Escape"]) await page.keyboard.press(key);
  await sees(dialog(page), "Sending…");
  await eventually(() => assert.equal(calls.length, 1));
  await calls[0]?.continue();
  await sees(page, "Available 15");
  assert.equal(calls.length, 1);
});

test("a held key opens a dialog and does not answer it", async (t) => {
  const page = await openMug(t, "held");
  await button(page, "Pause SKU").focus();
  for (let i = 0; i < 5; i++) await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  await button(dialog(page), "Cancel").click();
  assert.equal(await buy("held", "mug", 1), "OUTCOME_RESERVED");
});

for (const lose of [loseAnswer, loseRequest]) {
  test(`a restock is settled after a reload: ${lose.name}`, async (t) => {
    const catalog = lose.name.toLowerCase();
    const page = await openMug(t, catalog);
    await lose(page, "AdjustStock");
    await begin(page, "Restock", { "Units to add": "5" });
    await endsUnknown(page, "Restock");
    assert.ok(await page.getByLabel("Units to add").isDisabled());
    await look(page, "unknown");
    await page.reload();
    await sees(page, `A change has an unknown outcome Add 5 units to “mug”. Sent to “${catalog}” on`);
    await look(page, "unsettled");
    await begin(page, "Settle it");
    await confirm(page, "Try again");
    assert.equal((await stock(catalog, "mug")).total, "15");
    assert.equal(await page.locator("#alerts").innerText(), "");
  });
}

test("a change is not sent again once the server may have forgotten it", async (t) => {
  const page = await openMug(t, "late");
  await api("UpdateCatalog", { catalog: "late", retention: "3600s" });
  await loseAnswer(page, "AdjustStock");
  await begin(page, "Restock", { "Units to add": "5" });
  await endsUnknown(page, "Restock");
  let copies = 0;
  await page.route("**/AdjustStock", (route) => route.abort().then(() => copies++));
  await button(dialog(page), "Try again").click();
  await eventually(() => assert.equal(copies, 1));
  await page.clock.setFixedTime(Date.now() + 3_600_000);
  await button(dialog(page), "Try again").click();
  await sees(dialog(page), "It is too late to try again");
  await look(page, "late");
  assert.equal(
    await button(dialog(page), "Restock")
      .or(button(dialog(page), "Try again"))
      .count(),
    0,
  );
  await button(dialog(page), "Stop tracking it").click();
  await eventually(async () => assert.equal(await page.locator("#alerts").innerText(), ""));
  assert.equal(copies, 1);
});

test("neither a proxy's error nor the refusal of a retry counts as an outcome", async (t) => {
  const page = await openMug(t, "proxy");
  await page.route("**/AdjustStock", (route) => route.fetch().then(() => route.fulfill({ status: 400, body: "<h1>Bad</h1>" })), {
    times: 1,
  });
  await begin(page, "Restock", { "Units to add": "5" });
  await endsUnknown(page, "Restock");
  await page.route("**/AdjustStock", (route) => route.continue({ headers: { "Content-Type": "application/json" } }), { times: 1 });
  await button(dialog(page), "Try again").click();
  await sees(dialog(page), /The outcome is unknown .*token/);
  await confirm(page, "Try again");
  assert.equal((await stock("proxy", "mug")).total, "15");
});

test("rules whose answer was lost are checked, and not sent over a later change", async (t) => {
  const page = await openMug(t, "rules");
  await loseAnswer(page, "SetRules");
  await begin(page, "Pause SKU");
  await endsUnknown(page, "Pause");
  await api("SetRules", { catalog: "rules", sku: "mug", update_mask: "paused" });
  await button(dialog(page), "Try again").click();
  await sees(dialog(page), "These rules are not in force");
  assert.equal(await buy("rules", "mug", 1), "OUTCOME_RESERVED");
  await confirm(page, "Send again");
  assert.equal(await buy("rules", "mug", 1), "OUTCOME_PAUSED");

  await page.reload();
  await loseAnswer(page, "UpdateCatalog");
  await begin(page, "Limits and times", { "Most per buyer": "2", "Closes (Europe/Berlin)": "2080-01-01T00:00" });
  await endsUnknown(page, "Save");
  await confirm(page, "Try again");
});

test("a block and a return whose answers were lost apply once", async (t) => {
  const catalog = "orders";
  await api("InitStock", { catalog, sku: "stalls", rows: [{ name: "A", seats: 4 }] });
  const page = await open(t, at("sku", { catalog, sku: "stalls" }));
  await page.getByRole("application").press("Space");
  await loseAnswer(page, "Reserve");
  await begin(page, "Block 1 seat");
  await endsUnknown(page, "Block");
  await confirm(page, "Try again");
  assert.equal((await stock(catalog, "stalls")).held, "1");

  await create(catalog, "mug", 10);
  await buy(catalog, "mug", 4, { reservation_id: "sale" });
  const order = await open(t, at("order", { catalog, id: "sale" }));
  await loseAnswer(order, "ReturnItems");
  await begin(order, "Return");
  await dialog(order).getByLabel("mug").fill("1");
  await endsUnknown(order, "Return");
  await confirm(order, "Try again");
  assert.equal((await stock(catalog, "mug")).sold, "3");
});
