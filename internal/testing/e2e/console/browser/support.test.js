import assert from "node:assert/strict";
import { before, test } from "node:test";
import { api, at, begin, button, buy, confirm, create, dialog, follow, look, open, sees, stock } from "./harness.js";

const catalog = "shop";
const support = { as: "support" };

/** @param {string} reservation_id */
const order = async (reservation_id) => (await api("GetReservation", { catalog, reservation_id })).reservation ?? {};

before(async () => {
  await create(catalog, "mug", 100);
  await api("InitStock", { catalog, sku: "stalls", rows: [{ name: "A", labels: ["W1", "C1", "1", "2"] }] });
});

test("an order is found by its id, its buyer or its state", async (t) => {
  await buy(catalog, "mug", 2, { reservation_id: "order-1", buyer_id: "customer-7", metadata: { price: "12.50 EUR" } });
  await buy(catalog, "mug", 1, { reservation_id: "order-2", buyer_id: "customer-7", hold: "600s" });
  await buy(catalog, "mug", 1, { reservation_id: "order-3", buyer_id: "customer-8" });
  const page = await open(t, at("orders", { catalog }), support);
  await sees(page, "order-3");
  await look(page, "orders");
  await page.getByRole("searchbox").fill("nobody");
  await sees(page, "No order or buyer is “nobody”");
  await page.getByRole("searchbox").fill("customer-7");
  await sees(page.locator("tbody"), /^order-2 Held customer-7 1 × mug [^×]* order-1 Sold customer-7 2 × mug [^×]*$/);
  await page.getByLabel("State").selectOption("Held");
  await sees(page.locator("tbody"), /^order-2 [^×]*×[^×]*$/);
  await page.getByLabel("State").selectOption("Any state");
  await page.getByRole("searchbox").fill("order-1");
  await sees(page.locator("tbody"), /^order-1 [^×]*×[^×]*$/);
  await follow(page, "order-1");
  await sees(page, /order-1 Sold .* mug 2 0 0 .* Buyer customer-7 Made .* CES?T .* price 12.50 EUR/);
});

test("a hold is extended and released", async (t) => {
  await buy(catalog, "mug", 3, { reservation_id: "held", hold: "600s" });
  const was = Date.parse((await order("held")).expire_time ?? "");
  const page = await open(t, at("order", { catalog, id: "held" }), support);
  await begin(page, "Extend");
  await confirm(page, "Extend");
  assert.ok(Date.parse((await order("held")).expire_time ?? "") >= was + 14 * 60_000);
  await begin(page, "Release", { Reason: "the buyer called" });
  await confirm(page, "Release");
  await sees(page, "held Released");
  assert.equal((await order("held")).state, "STATE_RELEASED");
});

test("a hold that is paid for meanwhile is not released", async (t) => {
  await buy(catalog, "mug", 1, { reservation_id: "paid", hold: "600s" });
  const page = await open(t, at("order", { catalog, id: "paid" }), support);
  await begin(page, "Release");
  await api("Confirm", { catalog, reservation_id: "paid" });
  await button(dialog(page), "Release").click();
  await sees(dialog(page), "Nothing was changed");
  assert.equal((await order("paid")).state, "STATE_SOLD");
});

test("a parcel that has left goes back on sale only if support says that it came back", async (t) => {
  await create(catalog, "lamp", 1);
  await buy(catalog, "lamp", 1, { reservation_id: "left" });
  const page = await open(t, at("order", { catalog, id: "left" }), support);
  await begin(page, "Return");
  await api("ShipItems", { catalog, reservation_id: "left", request_id: "parcel" });
  await button(dialog(page), "Return").click();
  await sees(dialog(page), "Nothing was changed");
  await button(dialog(page), "Cancel").click();
  await sees(page, "lamp 1 1 0");
  await begin(page, "Return");
  await sees(dialog(page), "Some of these have been shipped");
  await page.keyboard.press("Enter");
  assert.equal((await stock(catalog, "lamp")).available, "0");
  await dialog(page).getByLabel("shipped units").check();
  await confirm(page, "Return");
  assert.equal((await stock(catalog, "lamp")).available, "1");
});

test("a sale is shipped and returned in parts", async (t) => {
  await create(catalog, "cap", 10);
  const items = [
    { sku: "cap", quantity: "3" },
    { sku: "stalls", seats: [1, 2].map((number) => ({ row: "A", number })) },
  ];
  await api("Reserve", { catalog, reservation_id: "sold", buyer_id: "customer-9", items });
  const page = await open(t, at("order", { catalog, id: "sold" }), support);
  await sees(page, /stalls A:W1 ?A:C1 2/);
  await button(page, "Ship").click();
  await dialog(page).getByLabel("cap").fill("2");
  await dialog(page).getByLabel("stalls").fill("0");
  await confirm(page, "Ship");
  assert.equal((await stock(catalog, "cap")).shipped, "2");

  await begin(page, "Return", { Reason: "one is ill" });
  await dialog(page).getByLabel("cap").fill("0");
  await dialog(page).getByLabel("W1").uncheck();
  await look(page, "return");
  await confirm(page, "Return");
  await sees(page, /cap 3 2 0 stalls A:W1 ?A:C1 returned 2 0 1/);
  await look(page, "order");

  await button(page, "Return").click();
  await dialog(page).getByLabel("cap").fill("1");
  for (const label of ["W1", "shipped units", "Write them off"]) await dialog(page).getByLabel(label).click();
  await confirm(page, "Return");
  const { total, sold, shipped } = await stock(catalog, "cap");
  assert.deepEqual({ total, sold, shipped }, { total: "9", sold: "2", shipped: "1" });
});
