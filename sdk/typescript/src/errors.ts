// The three errors that a call can end with. None is a subtype of another.

import type { status } from "@grpc/grpc-js";
import type { Failure } from "./failure.js";
import {
  type ErrorReason,
  Outcome,
  type Refusal,
  type Reservation,
  type ReserveResponse,
  type State,
} from "./gen/inventory/v1/inventory.js";

/** The sale said no, and took nothing. */
export class RefusalError extends Error {
  override readonly name = "RefusalError";
  readonly id: string;
  readonly outcome: Outcome;
  /** Which SKU was refused, with its counts or limits. */
  readonly refusal: Refusal | undefined;
  /** The reservation that has ended, for `Outcome.ENDED`. */
  readonly reservation: Reservation | undefined;

  constructor(id: string, { outcome, refusal, reservation }: ReserveResponse) {
    const cause = outcome === Outcome.ENDED ? "its id has ended, so a new attempt needs a new id" : outcome;
    const sku = refusal?.sku ? ` for SKU ${JSON.stringify(refusal.sku)}` : "";
    super(`order ${JSON.stringify(id)} was refused: ${cause}${sku}`);
    this.id = id;
    this.outcome = outcome;
    this.refusal = refusal;
    this.reservation = reservation;
  }
}

/** The call failed, and changed nothing. If a signal ended it, `cause` is the signal's reason. */
export class FailureError extends Error {
  override readonly name = "FailureError";
  readonly code: status;
  /** It is `ErrorReason.UNSPECIFIED` if the failure came from the network or a proxy. */
  readonly reason: ErrorReason;
  /** The state that forbade the call, for `ErrorReason.WRONG_STATE`. */
  readonly state: State;

  constructor({ code, reason, state, message, cause }: Failure) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    this.reason = reason;
    this.state = state;
  }
}

/** The call may have taken effect, or may still. To settle it, repeat it with `id`, and an order with `isRetry`. */
export class UnknownOutcomeError extends Error {
  override readonly name = "UnknownOutcomeError";
  /** The request id or reservation id. It is empty for a call that has neither. */
  readonly id: string;
  /** How the last attempt failed, which says nothing about those before it. */
  readonly last: FailureError;

  constructor(id: string, last: FailureError) {
    super(`the outcome is unknown${id && ` for id ${JSON.stringify(id)}`}: ${last.message}`);
    this.id = id;
    this.last = last;
  }
}
