// Makes single attempts at calls.

import { CallCredentials, type ClientUnaryCall, Metadata, type ServiceError, status } from "@grpc/grpc-js";
import { onAbort } from "./abort.js";
import { Failure } from "./failure.js";
import { InventoryServiceDefinition, type MessageFns } from "./gen/inventory/v1/inventory.js";
import { encode } from "./messages.js";
import type { Replica, Replicas } from "./replicas.js";
import type { Call, Policy } from "./retry.js";

/** An RPC, as the generated code describes it. */
export interface Method<Request, Response> {
  readonly name: string;
  readonly requestType: MessageFns<Request>;
  readonly responseType: MessageFns<Response>;
  readonly responseStream: boolean;
  readonly options: { readonly idempotencyLevel?: Call["idempotencyLevel"] };
}

interface UnaryOptions<Response> {
  signal?: AbortSignal | undefined;
  /** Once it has been sent, the attempt may take any time. */
  untimed?: boolean;
  /** Tells the server that an earlier attempt may have taken effect. */
  markAsRetry?: boolean;
  /** Says whether an answer shows that its replica cannot serve. */
  isOutage?: (response: Response) => boolean;
}

const NO_METADATA = new Metadata();

/** One call of gRPC, on one replica. */
class Attempt {
  readonly #policy: Policy;
  readonly #replica: Replica;
  readonly #started = performance.now();
  #cleanups: (() => void)[] = [];
  #sent = false;
  /** It is set once this client has cancelled the call, and says why. */
  interruption: (() => Failure) | undefined;

  /** gRPC asks for a call's credentials just before it sends the call. So until it has asked, nothing was sent. */
  readonly credentials = CallCredentials.createFromMetadataGenerator((_, done) => {
    this.#sent = true;
    done(null, NO_METADATA);
  });

  constructor(policy: Policy, replica: Replica) {
    this.#policy = policy;
    this.#replica = replica;
  }

  /** Cancels the call if the caller aborts, if the client is closed, or if a call with no deadline gets no connection. */
  supervise(call: Pick<ClientUnaryCall, "cancel">, signal: AbortSignal | undefined, untimed: boolean): void {
    const interrupt = (failure: () => Failure) => {
      this.interruption ??= failure;
      call.cancel();
    };
    this.#cleanups = [
      onAbort(this.#policy.lifetime, () => interrupt(() => Failure.closed(this.#sent))),
      onAbort(signal, () => interrupt(() => Failure.ofSignal(signal as AbortSignal, this.#sent))),
    ];
    if (!untimed) return;
    const timer = setTimeout(() => {
      if (this.#sent) return;
      this.blameReplica();
      interrupt(() => new Failure(status.DEADLINE_EXCEEDED, "no connection was made in time", { sent: this.#sent }));
    }, this.#policy.attemptTimeoutMs);
    this.#cleanups.push(() => clearTimeout(timer));
  }

  failure(error: ServiceError): Failure {
    if (this.interruption) return this.interruption();
    const failure = Failure.ofCall(error, this.#sent);
    if (failure.transient) this.blameReplica();
    return failure;
  }

  blameReplica(): void {
    this.#replica.avoid(performance.now() - this.#started);
  }

  end(): void {
    for (const cleanup of this.#cleanups) cleanup();
  }
}

export class Transport {
  readonly policy: Policy;
  readonly #replicas: Replicas;
  readonly #metadata = new Metadata();
  readonly #retryMetadata: Metadata;

  constructor(policy: Policy, replicas: Replicas, token: string | undefined) {
    this.policy = policy;
    this.#replicas = replicas;
    if (token) this.#metadata.set("authorization", `Bearer ${token}`);
    this.#retryMetadata = this.#metadata.clone();
    this.#retryMetadata.set("grpc-previous-rpc-attempts", "1");
  }

  unary<Request, Response>(
    method: Method<Request, Response>,
    request: Request,
    { signal, untimed = false, markAsRetry, isOutage }: UnaryOptions<Response>,
  ): Promise<Response | Failure> {
    return new Promise((resolve) => {
      if (this.policy.lifetime.aborted) return resolve(Failure.closed(false));
      const replica = this.#replicas.pick();
      const attempt = new Attempt(this.policy, replica);
      const deadline = untimed ? Number.POSITIVE_INFINITY : Date.now() + this.policy.attemptTimeoutMs;
      const options = { credentials: attempt.credentials, deadline };
      const call = replica.channel.makeUnaryRequest(
        ...wire(method),
        request,
        markAsRetry ? this.#retryMetadata : this.#metadata,
        options,
        (error, answer) => {
          replica.inFlight--;
          attempt.end();
          if (error) return resolve(attempt.failure(error));
          if (isOutage?.(answer as Response)) attempt.blameReplica();
          resolve(answer as Response);
        },
      );
      replica.inFlight++;
      attempt.supervise(call, signal, untimed);
    });
  }

  /** Yields a stream's messages, or its failure, at which the caller must stop. Leaving the loop cancels the stream. */
  async *stream<Request, Response>(
    method: Method<Request, Response>,
    request: Request,
    signal: AbortSignal | undefined,
  ): AsyncGenerator<Response | Failure, void> {
    const replica = this.#replicas.pick();
    const attempt = new Attempt(this.policy, replica);
    const options = { credentials: attempt.credentials };
    const call = replica.channel.makeServerStreamRequest(...wire(method), request, this.#metadata, options);
    call.on("error", () => {}); // The error of a cancelled stream comes after its loop has ended.
    attempt.supervise(call, signal, true);
    try {
      // Messages that had already arrived are not delivered after an abort.
      for await (const message of call) yield attempt.interruption?.() ?? message;
    } catch (error) {
      yield attempt.failure(error as ServiceError);
    } finally {
      attempt.end();
      call.cancel();
    }
  }
}

/** Returns the path, encoder and decoder that grpc-js wants. */
function wire<Request, Response>({ name, requestType, responseType }: Method<Request, Response>) {
  return [
    `/${InventoryServiceDefinition.fullName}/${name}`,
    (request: Request) => encode(requestType, request),
    (bytes: Buffer) => responseType.decode(bytes),
  ] as const;
}
