// Makes a function of every RPC in the proto.

import { status } from "@grpc/grpc-js";
import { Failure } from "./failure.js";
import { type DeepPartial, InventoryServiceDefinition } from "./gen/inventory/v1/inventory.js";
import { prepare } from "./messages.js";
import { Attempts, type Call, retry } from "./retry.js";
import { type Methods, type RequestOf, type ResponseOf, TRAITS, type Traits } from "./traits.js";
import type { Method, Transport } from "./transport.js";

export interface CallOptions {
  /** Ends the call early. For a deadline, pass `AbortSignal.timeout(ms)`. */
  signal?: AbortSignal | undefined;
}

/** Every RPC, under the client's retries. A stream resumes when it breaks, and leaving its loop closes it. */
export type Api = {
  readonly [Name in keyof Methods]: (
    request: DeepPartial<RequestOf<Name>>,
    options?: CallOptions,
  ) => Methods[Name]["responseStream"] extends true
    ? AsyncGenerator<ResponseOf<Name>, void>
    : Promise<ResponseOf<Name>>;
};

interface Ids {
  requestId?: string;
  reservationId?: string;
}

export function createApi(transport: Transport): Api {
  // The type Api pairs each method with its own messages, which a loop over all of them cannot express.
  const methods = Object.entries(InventoryServiceDefinition.methods) as [keyof Methods, Method<object, object>][];
  const functions = methods.map(([name, method]) => {
    const traits = (TRAITS[name] ?? {}) as Traits<object, object>;
    return [name, (method.responseStream ? streaming : unary)(transport, method, traits)];
  });
  return Object.fromEntries(functions);
}

function describe(method: Method<object, object>, request: Ids, isRetry: boolean, options?: CallOptions): Call {
  const id = request.requestId || request.reservationId || "";
  return { idempotencyLevel: method.options.idempotencyLevel, id, isRetry, signal: options?.signal };
}

function unary(transport: Transport, method: Method<object, object>, traits: Traits<object, object>) {
  return async (given: object, options?: CallOptions) => {
    const { request } = prepare(method.requestType, given);
    const orders = traits.orders?.(request) ?? [];
    const isRetry = orders.some((order) => order.isRetry);
    const call = describe(method, request, isRetry, options);
    // One order that the caller marked puts a whole batch in doubt, but does not make the others retries.
    let sentInDoubt = false;
    return retry(transport.policy, call, async () => {
      if (sentInDoubt) for (const order of orders) order.isRetry = true;
      const result = await transport.unary(method, request, {
        signal: call.signal,
        untimed: traits.untimed?.(request),
        markAsRetry: sentInDoubt && traits.markedByHeader,
      });
      sentInDoubt ||= result instanceof Failure && result.maybeApplied;
      return result;
    });
  };
}

function streaming(transport: Transport, method: Method<object, object>, traits: Traits<object, object>) {
  return async function* (given: object, options?: CallOptions) {
    const { request } = prepare(method.requestType, given);
    const attempts = new Attempts(transport.policy, describe(method, request, false, options));
    for (;;) {
      attempts.throwIfEnded();
      const opened = performance.now();
      let failure = traits.endless?.(request) ? new Failure(status.UNAVAILABLE, "the stream ended early") : undefined;
      for await (const message of transport.stream(method, request, options?.signal)) {
        if (message instanceof Failure) {
          failure = message;
          break;
        }
        attempts.succeeded();
        traits.advance?.(request, message);
        yield message;
      }
      if (!failure) return;
      // A stream without messages was working if it stayed open for longer than any timeout.
      if (performance.now() - opened > 2 * transport.policy.attemptTimeoutMs) attempts.succeeded();
      await attempts.failed(failure);
    }
  };
}
