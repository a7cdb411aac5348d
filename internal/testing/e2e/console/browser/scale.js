// Uses the console on the data that soak_test.go has made. The argument names the data.

import assert from "node:assert/strict";
import { test } from "node:test";
import { at, begin, button, confirm, follow, look, open, sees } from "./harness.js";

/** @typedef {import("./harness.js").Page} Page */

/** A user waits for no step longer than this, and the page never stops answering for longer than that. */
const [longestWait, longestTask] = [3000, 300];

/** Runs some steps on a page, and bounds their times. @param {import("node:test").TestContext} t @param {Record<string, (page: Page) => Promise<unknown>>} steps */
async function timed(t, steps) {
  const page = await open(t, "#/nothing", { as: "" });
  const tasks = await page.evaluateHandle(() => {
    const durations = [0];
    new PerformanceObserver((list) => durations.push(...list.getEntries().map((task) => task.duration))).observe({ type: "longtask" });
    return durations;
  });
  const waits = [];
  for (const [name, step] of Object.entries(steps)) {
    const start = performance.now();
    await step(page);
    waits.push(performance.now() - start);
    t.diagnostic(`${name}: ${waits.at(-1)?.toFixed()} ms`);
  }
  const longest = Math.max(...(await tasks.jsonValue()));
  t.diagnostic(`longest task over 50 ms: ${longest} ms`);
  await look(page, `scale-${process.argv[2]}`);
  assert.ok(Math.max(...waits) <= longestWait, `a step took more than ${longestWait} ms`);
  assert.ok(longest <= longestTask, `the page stopped answering for more than ${longestTask} ms`);
}

/** @param {Page} page @param {string} address */
const go = (page, address) => page.evaluate((address) => location.assign(address), address);

/** @type {Record<string, Parameters<typeof timed>[1]>} */
const uses = {
  catalogs: {
    "list all": (page) => go(page, at("catalogs")).then(() => sees(page, "50 of 10,000 catalogs")),
    "find one": (page) =>
      page
        .getByRole("searchbox")
        .fill("9876")
        .then(() => sees(page, "shop-9876")),
    "open it": (page) => follow(page, "shop-9876").then(() => sees(page, "Sold a second")),
  },
  skus: {
    "list a page": (page) => go(page, at("stock")).then(() => sees(page, "sku-000049")),
    "find one": (page) =>
      page
        .getByRole("searchbox")
        .fill("sku-987654")
        .then(() => follow(page, "sku-987654")),
    async "restock it"(page) {
      await begin(page, "Restock", { "Units to add": "5" });
      await confirm(page, "Restock");
    },
    "see that in the history": (page) => follow(page, "History").then(() => sees(page, /Added 5 units.*Next page/)),
  },
  seats: {
    "draw the map": (page) => go(page, at("sku", { sku: "arena" })).then(() => sees(page, "Seat 1:1")),
    "zoom out": (page) => button(page, "Zoom out").click(),
    async "move far"(page) {
      for (const key of [...Array(15).fill("PageDown"), "End"]) await page.getByRole("application").press(key);
      await sees(page, "Seat 151:500");
    },
    async "block 1,000 seats"(page) {
      await page.getByRole("application").press("Shift+Home");
      await page.getByRole("application").press("ArrowDown");
      await page.getByRole("application").press("Shift+End");
      await begin(page, "Block 1,000 seats");
      await confirm(page, "Block");
      await sees(page, "and 994 more");
    },
  },
};

test(`many ${process.argv[2]}`, (t) => timed(t, uses[process.argv[2] ?? ""] ?? assert.fail("no such data")));
