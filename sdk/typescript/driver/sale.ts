import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import * as grpc from "@grpc/grpc-js";
import { type Catalog, type Client, Outcome, pb, RefusalError, UnknownOutcomeError } from "inventoryd";
import type { Reply, Sale } from "./protocol.js";
import { describe } from "./steps.js";

const hold = { seconds: 600, nanos: 0 };

export async function sell(client: Client, address: string, sale: Sale): Promise<Reply> {
  const stub = sale.plain ? new grpc.Client(address, grpc.credentials.createInsecure()) : undefined;
  const shop = client.catalog(sale.catalog);
  const start = performance.now();
  let wins = 0;
  const buy = async () => {
    while (!sale.forMs || performance.now() - start < sale.forMs) {
      if (!(await (stub ? checkOutPlainly(stub, sale) : checkOut(shop, sale.sku)))) return;
      wins++;
      if (sale.pauseMs) await sleep(sale.pauseMs);
    }
  };
  const buyers = await Promise.allSettled(Array.from({ length: sale.buyers }, buy));
  const seconds = (performance.now() - start) / 1_000;
  stub?.close();
  const failed = buyers.find((buyer) => buyer.status === "rejected");
  return { wins, seconds, error: failed && describe(failed.reason) };
}

async function checkOut(shop: Catalog, sku: string): Promise<boolean> {
  const reservationId = randomUUID();
  for (let isHeld = false, isRetry = false; ; isRetry = true) {
    try {
      if (!isHeld) await shop.reserve({ reservationId, items: [{ sku, quantity: 1 }], hold, isRetry });
      isHeld = true;
      await shop.confirm(reservationId);
      return true;
    } catch (error) {
      if (error instanceof RefusalError) return false;
      if (!(error instanceof UnknownOutcomeError)) throw error;
    }
  }
}

async function checkOutPlainly(stub: grpc.Client, { catalog, sku }: Sale): Promise<boolean> {
  const { reserve, confirm } = pb.InventoryServiceDefinition.methods;
  const reservationId = randomUUID();
  const { outcome } = await call(stub, reserve, { catalog, reservationId, items: [{ sku, quantity: 1 }], hold });
  if (outcome !== Outcome.RESERVED) return false;
  await call(stub, confirm, { catalog, reservationId });
  return true;
}

/** Does what a method of a generated stub does. */
function call<Request, Response>(
  stub: grpc.Client,
  method: { name: string; requestType: pb.MessageFns<Request>; responseType: pb.MessageFns<Response> },
  request: pb.DeepPartial<Request>,
): Promise<Response> {
  return new Promise((resolve, reject) => {
    stub.makeUnaryRequest(
      `/${pb.InventoryServiceDefinition.fullName}/${method.name}`,
      (message: Request) => Buffer.from(method.requestType.encode(message).finish()),
      (bytes) => method.responseType.decode(bytes),
      method.requestType.fromPartial(request),
      (error, response) => (error ? reject(error) : resolve(response as Response)),
    );
  });
}
