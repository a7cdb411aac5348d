import { createSecureContext, type SecureContextOptions } from "node:tls";
import { credentials } from "@grpc/grpc-js";
import { type Api, createApi } from "./api.js";
import { Catalog } from "./catalog.js";
import { Checkout } from "./checkout.js";
import { Replicas } from "./replicas.js";
import { Transport } from "./transport.js";

/** Node's timers go off at once if they are set for longer. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export interface ClientOptions {
  /** A bearer token. Without `tls` it travels in the clear. */
  token?: string | undefined;
  /** `true` trusts Node's own roots. Give `ca` for others, and `cert` and `key` for mutual TLS. */
  tls?: boolean | SecureContextOptions | undefined;
  /** How long one attempt may take. The default is 5 seconds. */
  attemptTimeoutMs?: number | undefined;
  /** How long a call or a stream is retried after its first failure. The default is 30 seconds; zero means never. */
  retryForMs?: number | undefined;
}

/** A client of inventoryd. Make one for the process and share it, so that concurrent checkouts share batches. */
export class Client {
  readonly api: Api;
  readonly #checkout: Checkout;
  readonly #replicas: Replicas;
  readonly #lifetime = new AbortController();

  /** Takes `host:port` of a proxy, of each replica, or of a name for them all. It does not wait for a connection. */
  constructor(addresses: string | readonly string[], options: ClientOptions = {}) {
    const { token, tls, attemptTimeoutMs = 5_000, retryForMs = 30_000, ...others } = options;
    // A misspelt `tls` would send the token in the clear.
    for (const name of Object.keys(others)) throw new TypeError(`${name} is not an option`);
    if (token && !/^[!-~]+$/.test(token)) {
      throw new TypeError("the token must be printable ASCII with no spaces or line ends");
    }
    if (!Number.isInteger(attemptTimeoutMs) || attemptTimeoutMs < 1 || attemptTimeoutMs > MAX_TIMEOUT_MS) {
      throw new RangeError(`attemptTimeoutMs must be a whole number from 1 to ${MAX_TIMEOUT_MS}`);
    }
    if (typeof retryForMs !== "number" || !(retryForMs >= 0)) {
      throw new RangeError("retryForMs must be a number, and not below zero");
    }
    const security = tls
      ? credentials.createFromSecureContext(createSecureContext(tls === true ? {} : tls))
      : credentials.createInsecure();
    this.#replicas = new Replicas([addresses].flat(), security);
    const policy = { attemptTimeoutMs, retryForMs, lifetime: this.#lifetime.signal };
    const transport = new Transport(policy, this.#replicas, token);
    this.api = createApi(transport);
    this.#checkout = new Checkout(transport);
  }

  /** Returns a cheap handle on a catalog. */
  catalog(name = "default"): Catalog {
    return new Catalog(name, this.api, this.#checkout);
  }

  /** Ends every call and stream. A write that has been sent ends with an `UnknownOutcomeError`. */
  close(): void {
    this.#lifetime.abort();
    this.#replicas.close();
  }
}
