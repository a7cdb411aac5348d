// The retry rule.

import { onAbort } from "./abort.js";
import { FailureError, UnknownOutcomeError } from "./errors.js";
import { Failure } from "./failure.js";

const FIRST_PAUSE_MS = 10;
const MAX_PAUSE_MS = 500;

/** What all the calls of one client share. */
export interface Policy {
  readonly attemptTimeoutMs: number;
  readonly retryForMs: number;
  /** It aborts when the client is closed. */
  readonly lifetime: AbortSignal;
}

export interface Call {
  /** As the proto gives it. A method without one must never be sent twice. */
  idempotencyLevel: "NO_SIDE_EFFECTS" | "IDEMPOTENT" | undefined;
  id: string;
  /** The caller has sent this before, with an unknown outcome. */
  isRetry: boolean;
  signal: AbortSignal | undefined;
}

/** The history of one call. It decides whether to try again, and which error the caller gets. */
export class Attempts {
  /** Some attempt may have taken effect. */
  inDoubt: boolean;
  readonly #policy: Policy;
  readonly #call: Call;
  #giveUpAt: number | undefined;
  #pauseMs = FIRST_PAUSE_MS;
  #last: Failure | undefined;

  constructor(policy: Policy, call: Call) {
    this.#policy = policy;
    this.#call = call;
    this.inDoubt = call.isRetry;
  }

  /** Throws the caller's error, or else waits until it is time for the next attempt. */
  async failed(failure: Failure): Promise<void> {
    const { idempotencyLevel } = this.#call;
    this.inDoubt ||= failure.maybeApplied && idempotencyLevel !== "NO_SIDE_EFFECTS";
    this.#giveUpAt ??= performance.now() + this.#policy.retryForMs;
    if (failure.conclusive) throw new FailureError(failure);
    if (!failure.transient) throw this.#error(failure);
    this.throwIfEnded();
    if ((failure.sent && !idempotencyLevel) || performance.now() >= this.#giveUpAt) throw this.#error(failure);
    this.#last = failure;
    await this.#pause();
    this.throwIfEnded();
  }

  /** Throws the caller's error if the caller has aborted the call or closed the client. */
  throwIfEnded(): void {
    const { signal } = this.#call;
    if (this.#policy.lifetime.aborted) throw this.#error(Failure.closed(false));
    if (!signal?.aborted) return;
    const aborted = Failure.ofSignal(signal, false);
    // The last failure is often the real cause.
    const history = this.#last ? `; the last failure was: ${this.#last.message}` : "";
    throw this.#error(new Failure(aborted.code, aborted.message + history, aborted));
  }

  /** Records that a stream has worked, so that its next failure has the whole retry time. A write has begun. */
  succeeded(): void {
    this.inDoubt ||= this.#call.idempotencyLevel !== "NO_SIDE_EFFECTS";
    this.#giveUpAt = undefined;
    this.#last = undefined;
    this.#pauseMs = FIRST_PAUSE_MS;
  }

  #error(failure: Failure): Error {
    const error = new FailureError(failure);
    return this.inDoubt ? new UnknownOutcomeError(this.#call.id, error) : error;
  }

  /** The pause is random, so that callers do not all come back at once. */
  #pause(): Promise<void> {
    const ms = (this.#pauseMs * (1 + Math.random())) / 2;
    this.#pauseMs = Math.min(2 * this.#pauseMs, MAX_PAUSE_MS);
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        for (const remove of listeners) remove();
        resolve();
      };
      const timer = setTimeout(wake, ms);
      const listeners = [onAbort(this.#call.signal, wake), onAbort(this.#policy.lifetime, wake)];
    });
  }
}

/** Repeats an attempt until it has an answer. Each is told whether an earlier one may have taken effect. */
export async function retry<T>(
  policy: Policy,
  call: Call,
  attempt: (inDoubt: boolean, isFirst: boolean) => Promise<T | Failure>,
): Promise<T> {
  const attempts = new Attempts(policy, call);
  attempts.throwIfEnded();
  for (let isFirst = true; ; isFirst = false) {
    const result = await attempt(attempts.inDoubt, isFirst);
    if (!(result instanceof Failure)) return result;
    await attempts.failed(result);
  }
}
