import assert from "node:assert/strict";
import { test } from "node:test";
import { api, at, buy, create, eventually, follow, look, open, sees } from "./harness.js";

test("catalogs are live, the frozen and the fastest first, with lag and memory", async (t) => {
  for (const catalog of ["arena.final", "globe.gala", "outlet", "shop", "winter-drop"]) await create(catalog, "ticket", 5000);
  await api("CreateReader", { catalog: "globe.gala", name: "warehouse" });
  await buy("globe.gala", "ticket", 3200);
  const page = await open(t, "", { as: "operations" });
  await sees(page, /Redis’s memory [\d.]+ MiB/);
  await sees(page, "Readers’ lag 2 Events, in globe.gala");

  await api("FreezeCatalog", { catalog: "winter-drop", reason: "counts look wrong" });
  await eventually(async () => {
    await Promise.all([buy("outlet", "ticket", 1), ...[1, 2, 3].map(() => buy("shop", "ticket", 1))]);
    assert.deepEqual(await page.locator("tbody a").allInnerTexts(), ["winter-drop", "shop", "outlet", "arena.final", "globe.gala"]);
  });
  await look(page, "catalogs");

  await follow(page, "See what to do");
  await sees(page, /operations froze it on .* CES?T: “counts look wrong”/);
  await sees(page, /inventoryctl restore .*--catalog winter-drop.*inventoryctl thaw --catalog winter-drop/);
  await look(page, "frozen");
  await api("ThawCatalog", { catalog: "winter-drop" });
  await sees(page, "winter-drop On sale");
});

test("a catalog shows how far behind each reader is", async (t) => {
  await create("read", "mug", 5);
  await api("CreateReader", { catalog: "read", name: "warehouse" });
  await sees(await open(t, at("sale", { catalog: "read" })), /warehouse 1 \d+ s/);
});

test("a search is part of the address, and a live update keeps the focus", async (t) => {
  await create("needle", "mug", 5);
  await create("haystack", "mug", 5);
  const page = await open(t, "");
  await page.getByRole("searchbox").fill("eedl");
  await eventually(() => assert.match(page.url(), /q=eedl/));
  await page.reload();
  await page.getByRole("link", { name: "needle" }).focus();
  assert.deepEqual(await page.locator("tbody a").allInnerTexts(), ["needle"]);
  await buy("needle", "mug", 5);
  await sees(page, "Sold out");
  assert.equal(await page.locator(":focus").innerText(), "needle");
});
