import assert from "node:assert/strict";
import { test } from "node:test";
import { api, at, begin, button, buy, confirm, create, dialog, eventually, follow, look, open, sees, stock } from "./harness.js";

test("a sale is watched as a chart", async (t) => {
  await create("watched", "ticket", 1000);
  const page = await open(t, at("sale", { catalog: "watched" }));
  await sees(page, "Available 1,000");
  await buy("watched", "ticket", 250);
  await buy("watched", "ticket", 40, { hold: "600s" });
  await sees(page, /Available 710 .* Held 40 Sold 250 25% of 1,000 Sold a second [1-9]/);
  await page.getByRole("img", { name: "Units sold went from 0 to 250" }).waitFor();
  // A bar is a second wide, so none can show more than was sold in all.
  const peak = await page.getByRole("img", { name: /^At most/ }).getAttribute("aria-label");
  assert.ok(Number(peak?.split(" ")[2]) <= 250, String(peak));
  await sees(page.locator(".axis"), /\d\d:\d\d:\d\d CES?T/);
  await look(page, "sale");
});

test("a SKU is found by its start or by paging", async (t) => {
  await Promise.all(Array.from({ length: 60 }, (_, i) => create("many", `shirt-${100 + i}`, i)));
  const page = await open(t, at("stock", { catalog: "many" }));
  await follow(page, "Next page");
  await sees(page, "shirt-159");
  await look(page, "stock");
  await page.getByRole("searchbox").fill("sock");
  await sees(page, "No SKU starts with “sock”");
  await page.getByRole("searchbox").fill("shirt-107");
  await follow(page, "shirt-107");
  await sees(page, "Available 7");
});

test("a SKU is created, restocked, paused and resumed, and the history says by whom and why", async (t) => {
  await create("shop", "cap", 1);
  const page = await open(t, at("stock", { catalog: "shop" }));
  await begin(page, "Create a SKU", { SKU: "cap", Quantity: "1" });
  await button(dialog(page), "Create").click();
  await sees(dialog(page), "This SKU exists already");
  await dialog(page).getByLabel("SKU").fill("mug");
  await look(page, "create");
  await confirm(page, "Create");

  await begin(page, "Restock", { "Units to add": "-2" });
  await button(dialog(page), "Restock").click();
  await sees(dialog(page), "Nothing was changed");
  await dialog(page).getByLabel("Units to add").fill("49");
  await dialog(page).getByLabel("Reason").fill("a pallet came");
  await sees(dialog(page), "Add 49 units to “mug”.");
  await confirm(page, "Restock");
  await sees(page, "Available 50");

  await begin(page, "Pause SKU", { Reason: "wrong price" });
  assert.equal(await buy("shop", "mug", 1), "OUTCOME_RESERVED", "it only asks at first");
  await confirm(page, "Pause");
  assert.equal(await buy("shop", "mug", 1), "OUTCOME_PAUSED");
  await begin(page, "Resume SKU");
  await confirm(page, "Resume");
  assert.equal(await buy("shop", "mug", 1), "OUTCOME_RESERVED");
  await look(page, "sku");

  await follow(page, "Who changed this SKU");
  await sees(
    page,
    /manager mug Resumed .* manager mug Paused wrong price .* manager mug Added 49 units, for a total of 50 a pallet came .* Created/,
  );
  assert.equal(await page.getByRole("link", { name: "cap" }).count(), 0);
  await look(page, "history");
});

test("a whole catalog is paused and resumed", async (t) => {
  await create("whole", "mug", 5);
  const page = await open(t, at("stock", { catalog: "whole" }));
  await begin(page, "Pause catalog");
  await confirm(page, "Pause");
  assert.equal(await buy("whole", "mug", 1), "OUTCOME_PAUSED");
  await sees(page, "mug Paused");
  await begin(page, "Resume catalog");
  await confirm(page, "Resume");
  assert.equal(await buy("whole", "mug", 1), "OUTCOME_RESERVED");
});

test("a SKU whose pool is paused is not shown as on sale", async (t) => {
  const catalog = "pooled";
  await api("InitStock", { catalog, sku: "hall", quantity: "9", rules: { paused: true } });
  await api("InitStock", { catalog, sku: "adult", quantity: "9", draws_from: [{ sku: "hall", quantity: "1" }] });
  await create(catalog, "bar", 9);
  const page = await open(t, at("stock", { catalog }));
  await sees(page, /adult Paused .* bar On sale/);
  await follow(page, "adult");
  await sees(page, /adult Paused .* Each unit takes 1 × hall/);
});

test("limits and times are set in the browser's zone, and leave other people's changes alone", async (t) => {
  const target = { catalog: "limits", sku: "mug" };
  await api("InitStock", { ...target, quantity: "5", rules: { min_per_order: "2", close_time: "2090-01-01T00:00:30Z" } });
  const page = await open(t, at("sku", target));
  await begin(page, "SKU limits and times", { "Most per buyer": "4", "Fewest per order": "", "Opens (Europe/Berlin)": "2080-07-01T10:00" });
  await api("SetRules", { ...target, rules: { max_per_order: "3" } });
  await look(page, "limits");
  await confirm(page, "Save");
  assert.deepEqual((await stock("limits", "mug")).rules, {
    per_buyer_limit: "4",
    min_per_order: "0",
    max_per_order: "3",
    open_time: "2080-07-01T08:00:00Z",
    close_time: "2090-01-01T00:00:30Z",
    paused: false,
  });
  await sees(page, /Not open yet .* opens 1 Jul 2080, 10:00:00 CEST/);

  await begin(page, "Limits and times", { "Closes (Europe/Berlin)": "2020-01-01T00:00" });
  await confirm(page, "Save");
  await eventually(async () => assert.equal(await buy("limits", "mug", 1, { buyer_id: "b" }), "OUTCOME_CLOSED"));
});

test("the history pages back past many orders", async (t) => {
  const catalog = "long";
  await create(catalog, "mug", 5000);
  for (let i = 1; i <= 110; i++) {
    await api("AdjustStock", { catalog, sku: "mug", request_id: `r${i}`, delta: "1", reason: `delivery ${i}.` });
    const requests = Array.from({ length: 20 }, (_, k) => ({
      catalog,
      reservation_id: `${i}-${k}`,
      items: [{ sku: "mug", quantity: "1" }],
    }));
    await api("BatchReserve", { requests });
  }
  const page = await open(t, at("history", { catalog }));
  const reasons = () => page.locator("td:last-child").allInnerTexts();
  /** @param {number} from @param {number} length */
  const deliveries = (from, length) => Array.from({ length }, (_, i) => `delivery ${from - i}.`);
  await eventually(async () => assert.deepEqual(await reasons(), deliveries(110, 100)));
  await follow(page, "Next page");
  await eventually(async () => assert.deepEqual(await reasons(), [...deliveries(10, 10), ""]));
});
