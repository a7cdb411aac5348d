// What is known about one failed attempt.

import { type ServiceError, status } from "@grpc/grpc-js";
import { ErrorInfo, Status } from "./gen/error_details.js";
import {
  type Error as EntryError,
  ErrorReason,
  errorReasonFromJSON,
  State,
  stateFromJSON,
} from "./gen/inventory/v1/inventory.js";

/** Every attempt at a call must have met these, so they settle a call that was in doubt. */
const CONCLUSIVE = new Set<ErrorReason>([
  ErrorReason.INVALID_ARGUMENT,
  ErrorReason.SKU_EXISTS,
  ErrorReason.ID_REUSED,
  ErrorReason.WRONG_STATE,
  ErrorReason.INSUFFICIENT_STOCK,
  ErrorReason.STALE_COUNT,
  ErrorReason.RETURN_EXCEEDS_SOLD,
  ErrorReason.SHIPMENT_EXCEEDS_SOLD,
]);

type Facts = Partial<Pick<Failure, "reason" | "state" | "sent" | "notApplied" | "cause">>;

/** An attempt returns this instead of throwing, because a stack trace for each entry of a batch is slow. */
export class Failure {
  readonly code: status;
  readonly message: string;
  readonly reason: ErrorReason;
  readonly state: State;
  /** It is false only if the request provably never left this process. */
  readonly sent: boolean;
  /** The server said that no copy of the request took effect. */
  readonly notApplied: boolean;
  readonly cause: unknown;

  constructor(code: status, message: string, facts: Facts = {}) {
    this.code = code;
    this.message = message;
    this.reason = facts.reason ?? ErrorReason.UNSPECIFIED;
    this.state = facts.state ?? State.UNSPECIFIED;
    this.sent = facts.sent ?? true;
    this.notApplied = facts.notApplied ?? false;
    this.cause = facts.cause;
  }

  static ofCall(error: ServiceError, sent: boolean): Failure {
    let info: ErrorInfo | undefined;
    try {
      info = errorInfo(error);
    } catch {
      return new Failure(status.INTERNAL, error.details, { sent });
    }
    return new Failure(error.code, error.details, {
      sent,
      reason: errorReasonFromJSON(info?.reason ?? 0),
      state: stateFromJSON(info?.metadata.state ?? 0),
      notApplied: info?.metadata.outcome === "not_applied",
    });
  }

  static ofEntry(error: EntryError): Failure {
    return new Failure(error.code, error.message, error);
  }

  static ofSignal({ reason: cause }: AbortSignal, sent: boolean): Failure {
    return cause instanceof Error && cause.name === "TimeoutError"
      ? new Failure(status.DEADLINE_EXCEEDED, "the call's time ran out", { sent, cause })
      : new Failure(status.CANCELLED, "the call was aborted", { sent, cause });
  }

  static invalid(message: string): Failure {
    return new Failure(status.INVALID_ARGUMENT, message, { reason: ErrorReason.INVALID_ARGUMENT, sent: false });
  }

  static closed(sent: boolean): Failure {
    return new Failure(status.FAILED_PRECONDITION, "the client is closed", { sent });
  }

  /** Returns the same attempt with another code and message, and no reason. */
  restated(code: status, message: string): Failure {
    return new Failure(code, message, { sent: this.sent, notApplied: this.notApplied });
  }

  get maybeApplied(): boolean {
    return this.sent && !this.notApplied;
  }

  get conclusive(): boolean {
    return CONCLUSIVE.has(this.reason);
  }

  /** Whether another attempt might succeed. */
  get transient(): boolean {
    switch (this.code) {
      case status.UNAVAILABLE:
      case status.DEADLINE_EXCEEDED:
        return true;
      case status.INTERNAL:
      case status.UNKNOWN:
      case status.CANCELLED:
        // Without a reason, this is how proxies report a stream that broke.
        return this.reason === ErrorReason.UNSPECIFIED;
      default:
        // FORMAT_TOO_NEW comes during a rolling upgrade, when another replica can read the format.
        return this.reason === ErrorReason.OVERLOADED || this.reason === ErrorReason.FORMAT_TOO_NEW;
    }
  }
}

/** Returns the server's details, if there are any. It throws if they cannot be trusted. */
function errorInfo({ code, metadata }: ServiceError): ErrorInfo | undefined {
  const [trailer] = metadata.get("grpc-status-details-bin");
  if (trailer === undefined) return undefined;
  const original = Status.decode(Buffer.from(trailer));
  if (original.code !== code) throw new Error("a proxy has changed the code");
  return original.details
    .filter(({ typeUrl }) => typeUrl.endsWith("/google.rpc.ErrorInfo"))
    .map(({ value }) => ErrorInfo.decode(value))
    .find(({ domain }) => domain === "inventory.v1");
}
