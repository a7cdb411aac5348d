// Signals, closing, and connections that never come.

import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { test } from "node:test";
import { Client, Code } from "inventoryd";
import { forever, items, latch, sellAll, serve } from "./server.js";

test("an order that is aborted before it is sent is a failure, and is left out", async (t) => {
  const seen: string[] = [];
  const client = await serve(t, {
    async *batchReserve(batch) {
      seen.push(...batch.requests.map(({ reservationId }) => reservationId));
      yield sellAll(batch);
    },
  });
  const [shop, controller] = [client.catalog(), new AbortController()];
  const aborted = shop.reserve({ reservationId: "aborted", items }, controller);
  const kept = shop.reserve({ reservationId: "kept", items });
  controller.abort("the buyer left");
  await assert.rejects(aborted, { name: "FailureError", code: Code.CANCELLED, cause: "the buyer left" });
  await assert.rejects(shop.reserve({ items }, controller), { name: "FailureError", code: Code.CANCELLED });
  await kept;
  assert.deepEqual(seen, ["kept"]);
});

test("an order that is aborted after it is sent has an unknown outcome, and its batch goes on", async (t) => {
  const controller = new AbortController();
  const client = await serve(t, {
    async *batchReserve(batch) {
      controller.abort();
      yield sellAll(batch);
    },
  });
  const aborted = client.catalog().reserve({ reservationId: "aborted", items }, controller);
  const kept = client.catalog().reserve({ reservationId: "kept", items });
  await assert.rejects(aborted, { name: "UnknownOutcomeError", id: "aborted" });
  assert.equal((await kept).reservationId, "kept");
});

test("a deadline ends the retries, and names the last failure", async (t) => {
  const [controller, timeout] = [new AbortController(), new DOMException("late", "TimeoutError")];
  let attempts = 0;
  const client = await serve(t, {
    async *getSold() {
      if (++attempts === 1) throw { code: Code.UNAVAILABLE, details: "no Redis" };
      controller.abort(timeout);
      yield await forever;
    },
  });
  const expected = { name: "FailureError", code: Code.DEADLINE_EXCEEDED, message: /no Redis/, cause: timeout };
  await assert.rejects(client.api.getSold({}, controller), expected);
});

test("closing ends calls in flight, queued calls, streams and later calls", async (t) => {
  const [arrived, arrive] = latch();
  const client = await serve(t, {
    async *batchReserve() {
      arrive();
      yield await forever;
    },
    async *watchStock() {
      yield await forever;
    },
  });
  const closed = { name: "FailureError", message: "the client is closed" };
  const shop = client.catalog();
  const endings = [
    assert.rejects(shop.reserve({ items }), { name: "UnknownOutcomeError" }),
    assert.rejects(shop.watchStock({ prefix: "" }).next(), closed),
  ];
  await arrived;
  endings.push(assert.rejects(shop.reserve({ items }), closed));
  client.close();
  await Promise.all([...endings, assert.rejects(shop.confirm("order"), closed)]);
});

test("nothing is in doubt if the peer never speaks, and no call waits for ever", async (t) => {
  const silent = createServer((socket) => t.after(() => socket.destroy())).listen(0, "127.0.0.1");
  await once(silent, "listening");
  const client = new Client(`127.0.0.1:${(silent.address() as AddressInfo).port}`, {
    attemptTimeoutMs: 50,
    retryForMs: 0,
  });
  t.after(() => {
    client.close();
    silent.close();
  });
  const calls = [client.catalog().reserve({ items }), client.api.deleteCatalog({}), client.catalog().events().next()];
  await Promise.all(calls.map((call) => assert.rejects(call, { name: "FailureError", code: Code.DEADLINE_EXCEEDED })));
});

test("a batch that hangs holds up no later one", async (t) => {
  const hung = [latch(), latch()];
  let batches = 0;
  const client = await serve(
    t,
    {
      async *batchReserve(batch) {
        const [, arrive] = hung[batches++] ?? [];
        arrive?.();
        yield arrive ? await forever : sellAll(batch);
      },
    },
    { attemptTimeoutMs: 3_600_000 },
  );
  for (const [arrived] of hung) {
    void assert.rejects(client.catalog().reserve({ items }), { name: "UnknownOutcomeError" });
    await arrived;
  }
  assert.equal((await client.catalog().reserve({ reservationId: "third", items })).reservationId, "third");
});

test("a stream that is not safe to repeat is opened once", async (t) => {
  let opened = 0;
  const client = await serve(t, {
    async *prepareRestore() {
      yield { sequence: ++opened };
      throw { code: Code.UNAVAILABLE };
    },
  });
  const stream = client.api.prepareRestore({});
  assert.equal((await stream.next()).value?.sequence, 1);
  await assert.rejects(stream.next(), { name: "UnknownOutcomeError" });
  assert.equal(opened, 1);
});

test("a stream delivers nothing after an abort, which leaves a write in doubt", async (t) => {
  const client = await serve(t, {
    async *prepareRestore() {
      yield* [{ sequence: 1 }, { sequence: 2 }, { sequence: 3 }];
      await forever;
    },
  });
  const controller = new AbortController();
  const stream = client.api.prepareRestore({}, controller);
  await stream.next();
  controller.abort();
  await assert.rejects(stream.next(), { name: "UnknownOutcomeError" });
});
