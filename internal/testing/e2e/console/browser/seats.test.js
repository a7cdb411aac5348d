import assert from "node:assert/strict";
import { test } from "node:test";
import { api, at, begin, button, buy, confirm, create, dialog, eventually, follow, look, open, sees, site, stock } from "./harness.js";

/** @typedef {import("./harness.js").Page} Page */

const sku = "stalls";

/** @param {string} catalog */
async function hall(catalog) {
  await api("InitStock", { catalog, sku, rows: [..."ABCDEF"].map((name) => ({ name, seats: 12, aisles: [6] })) });
  return at("sku", { catalog, sku });
}

/** @param {string} catalog @param {string} row @param {number} number */
const take = (catalog, row, number) => buy(catalog, sku, 1, { items: [{ sku, seats: [{ row, number }] }] });

/** @param {Page} page @param {string[]} keys */
async function press(page, ...keys) {
  for (const key of keys) await page.getByRole("application").press(key);
}

/** Finds the middle of the first run of a colour on the canvas, as a user's eye would. @param {Page} page @param {string} kind */
async function firstSeat(page, kind) {
  const position = await page.locator("canvas").evaluate((/** @type {HTMLCanvasElement} */ canvas, kind) => {
    const rgb = Number.parseInt(getComputedStyle(canvas).getPropertyValue(`--seat-${kind}`).slice(1), 16);
    const data = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? new Uint8ClampedArray();
    const pixels = new DataView(data.buffer);
    for (let i = 0; i < data.length / 4; i++) {
      if (pixels.getUint32(4 * i) === rgb * 256 + 255) return { x: (i % canvas.width) + 4, y: Math.floor(i / canvas.width) + 8 };
    }
  }, kind);
  return position ?? assert.fail(`no seat is drawn as ${kind}`);
}

test("a hall is created, and its map is live", async (t) => {
  await create("made", "programme", 1);
  const page = await open(t, at("stock", { catalog: "made" }));
  await begin(page, "Create a SKU", { SKU: sku });
  await page.getByLabel("It has numbered seats").check();
  await page.getByLabel("Rows").fill("A=8\nB");
  await sees(dialog(page), "Write “B” as a row's name");
  await page.getByLabel("Rows").fill("A=8\nB=10");
  await confirm(page, "Create");
  await sees(page, "Seat A:1: Free");
  await take("made", "B", 9);
  await eventually(async () => page.locator("canvas").click({ position: await firstSeat(page, "taken") }));
  await sees(page, "Seat B:9: Held or sold");
});

test("seats are blocked and freed with the pointer", async (t) => {
  const page = await open(t, await hall("pointer"));
  await sees(page, "Seat A:1: Free");
  await eventually(() => firstSeat(page, "free"));
  const { x, y } = await firstSeat(page, "free");
  await page.locator("canvas").click({ position: { x, y } });
  await page.locator("canvas").click({ position: { x: x + 60, y: y + 30 }, modifiers: ["Shift"] });
  await begin(page, "Block 6 seats", { Reason: "camera" });
  await sees(dialog(page), "Block 6 seats of “stalls”: A:1, A:2, A:3, B:1, B:2, B:3");
  await confirm(page, "Block");
  assert.equal(await take("pointer", "B", 2), "OUTCOME_SOLD_OUT");

  await buy("pointer", sku, 4);
  await page.reload();
  await eventually(async () => page.locator("canvas").click({ position: await firstSeat(page, "blocked") }));
  await sees(page, "Seat A:1: Blocked, camera, chosen");
  await look(page, "seats");
  await begin(page, "Free 1 seat");
  await confirm(page, "Free");
  assert.equal(await take("pointer", "A", 1), "OUTCOME_RESERVED");
  assert.equal(await take("pointer", "A", 2), "OUTCOME_SOLD_OUT");

  await sees(page, "camera A:2, A:3, B:1, B:2, B:3");
  await begin(page, "Free all", { Reason: "no filming" });
  await confirm(page, "Free");
  assert.equal((await stock("pointer", sku)).held, "0");
  await follow(page, "History");
  await follow(page, "Orders and blocks");
  await sees(page, /manager block-\w+ Released 5 × stalls .* no filming .* manager block-\w+ Blocked 6 × stalls .* camera/);
  await look(page, "history-orders");
});

test("seats are blocked with the keyboard alone", async (t) => {
  const page = await open(t, await hall("keys"));
  await press(page, "ArrowDown", "End", "Space", "Shift+ArrowLeft");
  await sees(page, "Seat B:11: Free, chosen");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.keyboard.type("house");
  await page.keyboard.press("Enter");
  await sees(page, "house B:11, B:12");
  assert.equal(await take("keys", "B", 12), "OUTCOME_SOLD_OUT");
});

test("a seat that is sold while the dialog is open is not blocked", async (t) => {
  const page = await open(t, await hall("race"));
  await press(page, "Space", "Shift+ArrowRight");
  await begin(page, "Block 2 seats");
  await take("race", "A", 2);
  await button(dialog(page), "Block").click();
  await sees(dialog(page), "Nothing was changed Somebody else has taken A:2");
  assert.equal((await stock("race", sku)).held, "0");
  await button(dialog(page), "Cancel").click();
  await button(page, "Block 1 seat").waitFor();
});

test("a large catalog is searched for other people's blocks only on request", async (t) => {
  const catalog = "large";
  const address = await hall(catalog);
  await create(catalog, "mug", 10_000);
  for (let batch = 0; batch < 10; batch++) {
    const items = [{ sku: "mug", quantity: "1" }];
    await api("BatchReserve", { requests: Array.from({ length: 1000 }, (_, i) => ({ catalog, reservation_id: `${batch}-${i}`, items })) });
  }
  await buy(catalog, sku, 1, { items: [{ sku, seats: [{ row: "F", number: 1 }] }], reservation_id: "tour", hold: "600s", override: true });
  const page = await open(t, address);
  await press(page, "Space");
  await begin(page, "Block 1 seat", { Reason: "camera" });
  await confirm(page, "Block");
  await page.reload();
  await sees(page, /camera A:1 .* Find other blocks/);
  assert.equal(await page.getByRole("link", { name: "tour" }).count(), 0);
  await look(page, "seats-large");
  await button(page, "Find other blocks").click();
  await sees(page, /camera A:1 .* tour F:1/);
});

test("more maps than a browser has connections all stay live", async (t) => {
  const address = await hall("windows");
  const first = await open(t, address);
  const pages = [first];
  while (pages.length < 7) pages.push(await first.context().newPage());
  for (const page of pages) {
    await page.goto(site + address);
    await sees(page, "Seat A:1: Free");
  }
  await take("windows", "A", 1);
  for (const page of pages) await sees(page, /Sold 1 .* Seat A:1: Held or sold/);
});
