const MAX_IN_FLIGHT = 2;
const MAX_BATCH = 1_000;

interface Waiting<Request, Result> {
  request: Request;
  resolve: (result: Result) => void;
  reject: (error: unknown) => void;
}

/** Keeps two calls in flight, and puts whatever arrives meanwhile into the next. A lone request never waits. */
export class Batcher<Request, Result> {
  readonly #send: (requests: Request[]) => Promise<Result[]>;
  readonly #queue: Waiting<Request, Result>[] = [];
  #inFlight = 0;

  constructor(send: (requests: Request[]) => Promise<Result[]>) {
    this.#send = send;
  }

  submit(request: Request): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#queue.push({ request, resolve, reject });
      if (this.#inFlight < MAX_IN_FLIGHT) {
        this.#inFlight++;
        setImmediate(() => this.#sendAll()); // after the other callers that are ready now
      }
    });
  }

  async #sendAll(): Promise<void> {
    while (this.#queue.length > 0) {
      const batch = this.#queue.splice(0, MAX_BATCH);
      try {
        const results = await this.#send(batch.map(({ request }) => request));
        for (const [i, result] of results.entries()) batch[i]?.resolve(result);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.#inFlight--;
  }
}
