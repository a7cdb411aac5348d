// A first visit to a server that has no tokens and no data, as after `make run`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { begin, button, confirm, look, open, sees, stock } from "./harness.js";

test("a newcomer makes the first SKU", async (t) => {
  const page = await open(t, "", { as: "" });
  await sees(page, "No catalogs yet");
  await look(page, "empty");
  assert.equal(await button(page, "Sign out").count(), 0);
  await begin(page, "Create a SKU", { Catalog: "shop", SKU: "mug", Quantity: "12" });
  await confirm(page, "Create");
  await sees(page, "Available 12");
  assert.equal((await stock("shop", "mug")).total, "12");
});
