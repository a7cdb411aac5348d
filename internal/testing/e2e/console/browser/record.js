// Writes to a file the calls that each view makes in its first seconds, for soak_test.go to repeat.

import { writeFile } from "node:fs/promises";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { at, open } from "./harness.js";

const [file = "", milliseconds] = process.argv.slice(2);
const views = [
  at("catalogs"),
  at("sale"),
  at("stock"),
  at("sku", { sku: "sneaker" }),
  at("sku", { sku: "arena" }),
  at("orders"),
  at("history"),
];

// One at a time, since a page that is short of processor time calls less often.
test("record the views", async (t) => {
  const recordings = [];
  for (const view of views) {
    const page = await open(t, "#/nothing", { as: "" });
    const start = performance.now();
    /** @type {{milliseconds: number, url: string, body: string | null}[]} */
    const calls = [];
    page.on("request", (request) => {
      if (request.method() === "POST")
        calls.push({ milliseconds: performance.now() - start, url: request.url(), body: request.postData() });
    });
    await page.evaluate((view) => location.assign(view), view);
    await setTimeout(Number(milliseconds));
    await page.close();
    recordings.push(calls);
  }
  await writeFile(file, JSON.stringify(recordings));
});
