import { randomUUID } from "node:crypto";
import type { Api, CallOptions } from "./api.js";
import type { Checkout } from "./checkout.js";
import { FailureError, RefusalError } from "./errors.js";
import { Failure } from "./failure.js";
import {
  type ConfirmRequest,
  type DeepPartial,
  type Event,
  Outcome,
  type ReadEventsRequest,
  type ReleaseRequest,
  type Reservation,
  type ReserveRequest,
  type WatchStockRequest,
  type WatchStockResponse,
} from "./gen/inventory/v1/inventory.js";

/** The fields of a request that a catalog's method leaves to its caller. */
type Fields<Request, Given extends string = never> = DeepPartial<Omit<Request, "catalog" | Given>>;

/** One checkout attempt. Without a `reservationId` it gets a random one, which is lost if your process crashes. */
export type Order = Fields<ReserveRequest> & Required<Fields<Pick<ReserveRequest, "items">>>;

/** The calls of a checkout, in one catalog. `Client.api` has the others. */
export class Catalog {
  readonly name: string;
  readonly #api: Api;
  readonly #checkout: Checkout;

  constructor(name: string, api: Api, checkout: Checkout) {
    this.name = name;
    this.#api = api;
    this.#checkout = checkout;
  }

  /**
   * Takes every line of a cart or none: as a hold if the order has `hold`, and else as a sale. Sending the same order
   * again returns the same reservation. A refusal is a `RefusalError`.
   *
   * An order with `wait` may instead join the waiting list. That is no error, so check for `State.WAITING`.
   */
  async reserve(order: Order, options?: CallOptions): Promise<Reservation> {
    if (order.isRetry && !order.reservationId) {
      throw new FailureError(Failure.invalid("a retry needs the reservationId of the call that it repeats"));
    }
    // An empty id is left for the server to refuse. With a random one, the caller's own repeat would sell twice.
    const reservationId = order.reservationId ?? randomUUID();
    const response = await this.#checkout.reserve({ ...order, catalog: this.name, reservationId }, options?.signal);
    if (response.outcome !== Outcome.RESERVED && response.outcome !== Outcome.WAITING) {
      throw new RefusalError(reservationId, response);
    }
    return response.reservation as Reservation;
  }

  /** Turns a hold into a sale. Confirming a sale again succeeds. A hold that has ended is `ErrorReason.WRONG_STATE`. */
  async confirm(
    reservationId: string,
    { signal, ...fields }: Fields<ConfirmRequest, "reservationId"> & CallOptions = {},
  ): Promise<Reservation> {
    return await this.#checkout.confirm({ ...fields, catalog: this.name, reservationId }, signal);
  }

  /** Ends a hold or a wait. It also ends an unknown id, so that an order still on its way takes nothing. */
  async release(
    reservationId: string,
    { signal, ...fields }: Fields<ReleaseRequest, "reservationId"> & CallOptions = {},
  ): Promise<Reservation> {
    const { reservation } = await this.#api.release({ ...fields, catalog: this.name, reservationId }, { signal });
    return reservation as Reservation;
  }

  /** Yields the ledger's events after `cursor`, each once and in order. With `follow` it waits for more. */
  async *events({ signal, ...fields }: Fields<ReadEventsRequest> & CallOptions = {}): AsyncGenerator<Event, void> {
    for await (const { events } of this.#api.readEvents({ ...fields, catalog: this.name }, { signal })) {
      // A replica of the previous release sends every kind.
      yield* events.filter(({ kind }) => !fields.kinds?.length || fields.kinds.includes(kind));
    }
  }

  /** Yields the counts of `skus`, or of all with a `prefix`, and then those that change. After a break it starts again. */
  watchStock({ signal, ...fields }: Fields<WatchStockRequest> & CallOptions): AsyncGenerator<WatchStockResponse, void> {
    return this.#api.watchStock({ ...fields, catalog: this.name }, { signal });
  }
}
