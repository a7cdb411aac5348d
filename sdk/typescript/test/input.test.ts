// What callers pass in, with and without types.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, type ClientOptions, ErrorReason, EventKind, type Order } from "inventoryd";
import { items, sellAll, serve } from "./server.js";

test("an order that would lose something fails alone", async (t) => {
  const client = await serve(t, {
    async *batchReserve(batch) {
      yield sellAll(batch);
    },
  });
  const faults: [object, RegExp][] = [
    [{ hold: 600 }, /request.hold must be of type object/],
    [{ hold: { minutes: 10 } }, /request.hold.minutes is not a field/],
    [{ hold: new Date() }, /request.hold must be a plain object/],
    [{ holdMs: 600 }, /request.holdMs is not a field/],
    [{ buyerId: "\ud800" }, /request.buyerId is not valid Unicode/],
    [{ metadata: new Map([["price", "5"]]) }, /request.metadata must be a plain object/],
    [{ metadata: JSON.parse('{"__proto__": "5"}') }, /request.metadata.__proto__/],
    [{ override: "false" }, /a boolean field/],
    [{ reservationId: { id: 7 } }, /a string field/],
    [{ items: [{ sku: "sneaker", quantity: 1.5 }] }, /1.5/],
    [{ items: [{ sku: "sneaker", quantity: 2 ** 60 }] }, /request.items.0.quantity is too large/],
  ];
  const shop = client.catalog();
  const failures = faults.map(([fields, message]) =>
    assert.rejects(shop.reserve({ items, ...fields } as Order), { reason: ErrorReason.INVALID_ARGUMENT, message }),
  );
  assert.equal((await shop.reserve({ reservationId: "good", items })).reservationId, "good");
  await Promise.all(failures);
});

test("a caller may change an order once the call has returned", async (t) => {
  const client = await serve(t, {
    async *batchReserve(batch) {
      yield sellAll(batch);
    },
  });
  const line = { sku: "sneaker", quantity: 1 };
  const reserved = client.catalog().reserve({ items: [line] });
  line.quantity = 2;
  assert.equal((await reserved).items[0]?.quantity, 1);
});

test("a version keeps all its 63 bits, and events of other kinds are left out", async (t) => {
  const version = "9223372036854775807";
  const client = await serve(t, {
    async *readEvents() {
      yield { events: [{ kind: EventKind.SOLD }, { kind: EventKind.TOTAL_SET, version }] };
    },
  });
  const { value } = await client
    .catalog()
    .events({ kinds: [EventKind.TOTAL_SET] })
    .next();
  assert.equal(value?.version, version);
});

test("bad settings are refused at once", () => {
  for (const address of ["", "host", "host:0", "host:65536", "https://host:443", "a:1,b:2", "::1:50051"]) {
    assert.throws(() => new Client(address), /must be host:port/, address);
  }
  for (const address of ["host:1", "[::1]:50051", "dns:host:1", "dns://127.0.0.1:53/host:1", "unix:/a/socket"]) {
    new Client(address).close();
  }
  for (const options of [
    { TLS: true },
    { attemptTimeoutMs: 0 },
    { attemptTimeoutMs: 2 ** 31 },
    { retryForMs: Number.NaN },
  ]) {
    assert.throws(() => new Client("host:1", options as ClientOptions), new RegExp(Object.keys(options).join()));
  }
});

test("a large order travels alone, since the server may refuse its whole batch", async (t) => {
  const batches: string[] = [];
  const client = await serve(t, {
    async *batchReserve(batch) {
      batches.push(batch.requests.map(({ reservationId }) => reservationId).join());
      yield sellAll(batch);
    },
  });
  const orders = [
    { reservationId: "before", items },
    { reservationId: "large", items, metadata: { note: "x".repeat(600_000) } },
    { reservationId: "after", items },
  ];
  await Promise.all(orders.map((order) => client.catalog().reserve(order)));
  assert.deepEqual(batches.sort(), ["after", "before", "large"]);
});

test("a piece of a copy may be larger than any other answer", async (t) => {
  const data = new Uint8Array(9 << 20);
  const client = await serve(t, {
    async *readCopy() {
      yield { pieces: [{ data }] };
    },
  });
  assert.equal((await client.api.readCopy({})).pieces[0]?.data.length, data.length);
});
