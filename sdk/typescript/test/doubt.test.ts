// A call that may have taken effect is never reported as one that did not, and never applies twice.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Code, ErrorReason } from "inventoryd";
import { items, notApplied, sellAll, serve } from "./server.js";

test("a batch that is refused whole settles nothing about its orders", async (t) => {
  const client = await serve(t, {
    batchReserve() {
      throw notApplied(Code.INVALID_ARGUMENT, ErrorReason.INVALID_ARGUMENT);
    },
  });
  const shop = client.catalog();
  await Promise.all([
    assert.rejects(shop.reserve({ reservationId: "a", items, isRetry: true }), { name: "UnknownOutcomeError" }),
    assert.rejects(shop.reserve({ reservationId: "b", items }), { name: "FailureError" }),
  ]);
});

test("neither a retry with no id nor an order with an empty one becomes a new order", async (t) => {
  const client = await serve(t, {
    async *batchReserve(batch) {
      yield sellAll(batch);
    },
  });
  const expected = { reason: ErrorReason.INVALID_ARGUMENT, message: /reservationId/ };
  await assert.rejects(client.catalog().reserve({ items, isRetry: true }), expected);
  assert.equal((await client.catalog().reserve({ items, reservationId: "" })).reservationId, "");
});

test("a repeated batch of payments is marked, so that its entries do not claim to have changed nothing", async (t) => {
  const marks: string[] = [];
  const client = await serve(t, {
    async *batchConfirm(_, headers) {
      if (marks.push(headers.get("grpc-previous-rpc-attempts").join()) === 1) throw { code: Code.UNAVAILABLE };
      yield {};
    },
  });
  await client.api.batchConfirm({ reservationIds: ["a"] });
  assert.deepEqual(marks, ["", "1"]);
});

test("a stream that writes is in doubt once it has reported progress", async (t) => {
  const client = await serve(t, {
    async *prepareRestore() {
      yield { carriedOrders: 1 };
      throw notApplied(Code.RESOURCE_EXHAUSTED, ErrorReason.STORE_FULL);
    },
  });
  const stream = client.api.prepareRestore({});
  await stream.next();
  await assert.rejects(stream.next(), { name: "UnknownOutcomeError" });
});
