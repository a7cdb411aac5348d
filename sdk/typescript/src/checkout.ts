// Sends orders and payments as BatchReserve and BatchConfirm.

import { status } from "@grpc/grpc-js";
import { Batcher, type Entry, type Send } from "./batcher.js";
import { Failure } from "./failure.js";
import {
  BatchConfirmRequest,
  ConfirmRequest,
  type DeepPartial,
  type Error as EntryError,
  ErrorReason,
  InventoryServiceDefinition,
  type Item,
  type Reservation,
  ReserveRequest,
  type ReserveResponse,
} from "./gen/inventory/v1/inventory.js";
import { prepare } from "./messages.js";
import { retry } from "./retry.js";
import { Shards } from "./shards.js";
import type { Transport } from "./transport.js";

const { batchReserve, batchConfirm } = InventoryServiceDefinition.methods;

const MALFORMED = new Failure(status.INTERNAL, "the server's answer does not match the batch", {
  reason: ErrorReason.INTERNAL,
});
const OLDER_REPLICA = new Failure(status.UNAVAILABLE, "the replica is too old for payments of several catalogs", {
  notApplied: true,
});

interface Answer<Result> {
  results: Result[];
  shard: string;
}

type Result = { error?: EntryError | undefined };

/** The queues of one RPC. Each exists only while it has calls, so that new catalogs do not add up. */
class Queues<Request, Response> {
  readonly #send: Send<Request, Response>;
  readonly #batchers = new Map<string, Batcher<Request, Response>>();

  constructor(send: Send<Request, Response>) {
    this.#send = send;
  }

  submit(queue: string, entry: Entry<Request>, signal: AbortSignal | undefined): Promise<Response | Failure> {
    let batcher = this.#batchers.get(queue);
    if (!batcher) {
      batcher = new Batcher(this.#send, () => this.#batchers.delete(queue));
      this.#batchers.set(queue, batcher);
    }
    return batcher.submit(entry, signal);
  }
}

export class Checkout {
  readonly #transport: Transport;
  readonly #shards = new Shards();
  readonly #orders = new Queues((requests: ReserveRequest[]) => this.#sendOrders(requests));
  readonly #payments = new Queues((requests: ConfirmRequest[]) => this.#sendPayments(requests));

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  reserve(order: DeepPartial<ReserveRequest>, signal: AbortSignal | undefined): Promise<ReserveResponse> {
    const { request, bytes } = prepare(ReserveRequest, order);
    const entry = { request, bytes, lines: countLines(request.items) + countLines(request.exchange?.items ?? []) };
    const call = {
      idempotencyLevel: "IDEMPOTENT",
      id: request.reservationId,
      isRetry: request.isRetry,
      signal,
    } as const;
    return retry(this.#transport.policy, call, (inDoubt, isFirst) => {
      request.isRetry = inDoubt;
      return this.#orders.submit(this.#shards.queue(request.catalog, isFirst), entry, signal);
    });
  }

  confirm(payment: DeepPartial<ConfirmRequest>, signal: AbortSignal | undefined): Promise<Reservation> {
    const { request, bytes } = prepare(ConfirmRequest, payment);
    const entry = { request, bytes, lines: 0 };
    const call = { idempotencyLevel: "IDEMPOTENT", id: request.reservationId, isRetry: false, signal } as const;
    return retry(this.#transport.policy, call, (_, isFirst) =>
      this.#payments.submit(this.#shards.queue(request.catalog, isFirst), entry, signal),
    );
  }

  async #sendOrders(requests: ReserveRequest[]) {
    const answer = await this.#transport.unary(batchReserve, { requests }, { isOutage });
    return this.#results(requests, answer, ({ response }) => response);
  }

  async #sendPayments(requests: ConfirmRequest[]) {
    const batch = paymentBatch(requests);
    const answer = await this.#transport.unary(batchConfirm, batch, { isOutage });
    // An older replica ignores the field `requests`. It gives no results, or denies the use of the default catalog.
    if (batch.requests.length > 0) {
      if (!(answer instanceof Failure) && answer.results.length === 0) return OLDER_REPLICA;
      if (answer instanceof Failure && answer.code === status.PERMISSION_DENIED) {
        return answer.restated(OLDER_REPLICA.code, OLDER_REPLICA.message);
      }
    }
    return this.#results(requests, answer, ({ reservation }) => reservation);
  }

  #results<R extends Result, Response>(
    requests: { catalog: string }[],
    answer: Answer<R> | Failure,
    responseOf: (result: R) => Response | undefined,
  ): (Response | Failure)[] | Failure {
    if (answer instanceof Failure) {
      // The reason may be another entry's, so it says nothing about an entry's earlier attempts.
      return answer.conclusive && requests.length > 1 ? answer.restated(answer.code, answer.message) : answer;
    }
    if (answer.results.length !== requests.length) return MALFORMED;
    this.#shards.learn(requests, answer.shard);
    return answer.results.map(
      (result) => responseOf(result) ?? (result.error ? Failure.ofEntry(result.error) : MALFORMED),
    );
  }
}

function countLines(items: Item[]): number {
  return items.reduce((lines, item) => lines + 1 + item.alternatives.length + item.seats.length, 0);
}

/** Uses the most compact of the three forms that fits the payments. */
function paymentBatch(requests: ConfirmRequest[]): BatchConfirmRequest {
  const catalog = requests[0]?.catalog ?? "";
  const empty = BatchConfirmRequest.create();
  if (requests.some((request) => request.catalog !== catalog)) return { ...empty, requests };
  if (requests.some(({ reacquire, metadata }) => reacquire || Object.keys(metadata).length > 0)) {
    return { ...empty, catalog, confirmations: requests };
  }
  return { ...empty, catalog, reservationIds: requests.map(({ reservationId }) => reservationId) };
}

/** A replica that has lost Redis answers a batch with OK, and fails every entry. */
function isOutage({ results }: Answer<Result>): boolean {
  return results.every(({ error }) => error?.code === status.UNAVAILABLE);
}
