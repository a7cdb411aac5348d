// A scripted server, for what the conformance suite cannot ask of a driver.

import type { TestContext } from "node:test";
import { promisify } from "node:util";
import * as grpc from "@grpc/grpc-js";
import { Client, type ClientOptions, type ErrorReason, Outcome, pb, State } from "inventoryd";
import { ErrorInfo, Status } from "#details";

type Methods = pb.InventoryServiceDefinition["methods"];
type Message<Name extends keyof Methods, Side extends "requestType" | "responseType"> = ReturnType<
  Methods[Name][Side]["decode"]
>;

/** A handler yields its answers, and throws an object with a `code` to fail. */
export type Handlers = {
  [Name in keyof Methods]?: (
    request: Message<Name, "requestType">,
    headers: grpc.Metadata,
  ) => AsyncIterable<pb.DeepPartial<Message<Name, "responseType">>>;
};

export async function serve(t: TestContext, handlers: Handlers, options?: ClientOptions): Promise<Client> {
  const server = new grpc.Server();
  for (const [key, handler] of Object.entries(handlers) as [
    keyof Methods,
    (request: object, headers: grpc.Metadata) => AsyncIterable<object>,
  ][]) {
    const method = pb.InventoryServiceDefinition.methods[key];
    const response = method.responseType as pb.MessageFns<object>;
    const handle = async (call: grpc.ServerWritableStream<object, object>) => {
      try {
        for await (const message of handler(call.request, call.metadata)) call.write(message);
        call.end();
      } catch (error) {
        call.emit("error", error);
      }
    };
    const encode = (message: object) => Buffer.from(response.encode(response.fromPartial(message)).finish());
    const path = `/${pb.InventoryServiceDefinition.fullName}/${method.name}`;
    server.register<object, object>(path, handle, encode, (bytes) => method.requestType.decode(bytes), "serverStream");
  }
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", grpc.ServerCredentials.createInsecure());
  const client = new Client(`127.0.0.1:${port}`, options);
  t.after(() => {
    client.close();
    server.forceShutdown();
  });
  return client;
}

export const items = [{ sku: "sneaker", quantity: 1 }];

export const forever = new Promise<never>(() => {});

export function sellAll({ requests }: pb.BatchReserveRequest): pb.DeepPartial<pb.BatchReserveResponse> {
  const results = requests.map(({ reservationId, items }) => ({
    response: { outcome: Outcome.RESERVED, reservation: { reservationId, items, state: State.SOLD } },
  }));
  return { results, shard: "*" };
}

/** Returns a promise, and the function that resolves it. */
export function latch(): [Promise<void>, () => void] {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return [opened, open];
}

/** Returns an error as a replica sends it for a call that changed nothing. */
export function notApplied(code: grpc.status, reason: ErrorReason): Partial<grpc.StatusObject> {
  const info = ErrorInfo.encode({ reason, domain: "inventory.v1", metadata: { outcome: "not_applied" } }).finish();
  const details = [{ typeUrl: "type.googleapis.com/google.rpc.ErrorInfo", value: info }];
  const metadata = new grpc.Metadata();
  metadata.set("grpc-status-details-bin", Buffer.from(Status.encode({ code, details }).finish()));
  return { code, metadata };
}
