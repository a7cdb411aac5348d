// Gathers concurrent calls into batches.

import { status } from "@grpc/grpc-js";
import { onAbort } from "./abort.js";
import { Failure } from "./failure.js";
import { ErrorReason } from "./gen/inventory/v1/inventory.js";
import { MAX_REQUEST_BYTES } from "./messages.js";

const MAX_ENTRIES = 5_000;
const MAX_LINES = 10_000;
/** The server also bounds a request's decoded size, which can be many times this. A larger entry goes alone. */
const MAX_SHARED_BYTES = 512 << 10;
/** This leaves room for an entry's tag and length, and a retry's mark. */
const MAX_ENTRY_BYTES = MAX_REQUEST_BYTES - 8;

const MAX_IN_FLIGHT = 2;
/** A batch with no answer by then may be on a replica that hangs, so later ones do not wait for it. */
const OVERDUE_MS = 100;
const MAX_OVERDUE = 16;
/** A longer queue is shared among the batches that may go, so that the client and the server work at the same time. */
const SPLIT_ABOVE = 128;
const MAX_QUEUED = 500_000;

export interface Entry<Request> {
  readonly request: Request;
  readonly lines: number;
  readonly bytes: number;
}

interface Waiter<Request, Response> {
  readonly entry: Entry<Request>;
  readonly resolve: (result: Response | Failure) => void;
  state: "queued" | "sent" | "abandoned";
}

/** Makes one attempt at a batch, and returns a result for each request or one failure for all. */
export type Send<Request, Response> = (requests: Request[]) => Promise<(Response | Failure)[] | Failure>;

/** There is no timer: a lone call goes at once, and calls that arrive meanwhile share the next batch. */
export class Batcher<Request, Response> {
  readonly #send: Send<Request, Response>;
  readonly #onIdle: () => void;
  readonly #queue: Waiter<Request, Response>[] = [];
  readonly #inFlight = new Set<{ overdueAt: number }>();
  #scheduled = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(send: Send<Request, Response>, onIdle: () => void) {
    this.#send = send;
    this.#onIdle = onIdle;
  }

  submit(entry: Entry<Request>, signal: AbortSignal | undefined): Promise<Response | Failure> {
    return new Promise((resolve) => {
      const waiter: Waiter<Request, Response> = { entry, resolve, state: "queued" };
      const refusal = this.#refusal(entry);
      if (refusal) resolve(refusal);
      else this.#queue.push(signal ? abortable(waiter, signal) : waiter);
      this.#schedule();
    });
  }

  #refusal({ lines, bytes }: Entry<Request>): Failure | undefined {
    if (lines > MAX_LINES || bytes > MAX_ENTRY_BYTES) {
      return Failure.invalid(`a batch may have ${MAX_LINES} lines and 4 MiB, not ${lines} lines and ${bytes} bytes`);
    }
    if (this.#queue.length < MAX_QUEUED) return undefined;
    const facts = { reason: ErrorReason.OVERLOADED, sent: false };
    return new Failure(status.RESOURCE_EXHAUSTED, "too many calls of this process are waiting to be sent", facts);
  }

  /** Flushes after the promises that are ready now, so that the calls which they make share a batch. */
  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    queueMicrotask(() => process.nextTick(() => this.#flush()));
  }

  #flush(): void {
    this.#scheduled = false;
    clearTimeout(this.#timer);
    for (let free = this.#freePlaces(); free > 0 && this.#queue.length > 0; free--) {
      const batch = this.#take(Math.min(Math.max(Math.ceil(this.#queue.length / free), SPLIT_ABOVE), MAX_ENTRIES));
      if (batch.length > 0) void this.#run(batch);
    }
    if (this.#queue.length === 0) {
      if (this.#inFlight.size === 0) this.#onIdle();
    } else if (this.#inFlight.size < MAX_IN_FLIGHT + MAX_OVERDUE) {
      const now = performance.now();
      const next = [...this.#inFlight].find(({ overdueAt }) => overdueAt > now);
      this.#timer = setTimeout(() => this.#flush(), (next?.overdueAt ?? now) - now);
    }
  }

  #freePlaces(): number {
    const now = performance.now();
    const overdue = [...this.#inFlight].filter(({ overdueAt }) => overdueAt <= now).length;
    return MAX_IN_FLIGHT + Math.min(overdue, MAX_OVERDUE) - this.#inFlight.size;
  }

  #take(most: number): Waiter<Request, Response>[] {
    const batch: Waiter<Request, Response>[] = [];
    let [passed, lines, bytes] = [0, 0, 0];
    for (const waiter of this.#queue) {
      if (waiter.state === "queued") {
        lines += waiter.entry.lines;
        bytes += waiter.entry.bytes;
        if (batch.length === most || lines > MAX_LINES || (bytes > MAX_SHARED_BYTES && batch.length > 0)) break;
        waiter.state = "sent";
        batch.push(waiter);
      }
      passed++;
    }
    this.#queue.splice(0, passed);
    return batch;
  }

  async #run(batch: Waiter<Request, Response>[]): Promise<void> {
    const place = { overdueAt: performance.now() + OVERDUE_MS };
    this.#inFlight.add(place);
    const results = await this.#send(batch.map(({ entry }) => entry.request));
    this.#inFlight.delete(place);
    batch.forEach(({ resolve }, i) => {
      resolve(results instanceof Failure ? results : (results[i] as Response | Failure));
    });
    this.#schedule();
  }
}

/** Lets a signal end one caller's wait. The batch goes on for the others. */
function abortable<Request, Response>(original: Waiter<Request, Response>, signal: AbortSignal) {
  const waiter: Waiter<Request, Response> = {
    ...original,
    resolve(result) {
      remove();
      original.resolve(result);
    },
  };
  const remove = onAbort(signal, () => {
    waiter.resolve(Failure.ofSignal(signal, waiter.state === "sent"));
    waiter.state = "abandoned";
  });
  return waiter;
}
