// The connections to the addresses, and the choice among them.

import { type ChannelCredentials, type ChannelOptions, Client, connectivityState } from "@grpc/grpc-js";

const ADDRESS = /^(unix:.+|(dns:(\/\/[^/]*\/)?)?(\[[\w:.%]+\]|[\w.-]+):(?<port>\d+))$/;

const CHANNEL_OPTIONS: ChannelOptions = {
  // gRPC's own retries would not be marked as retries.
  "grpc.enable_retries": 0,
  "grpc.service_config": JSON.stringify({ loadBalancingConfig: [{ round_robin: {} }] }),
  "grpc.service_config_disable_resolution": 1,
  "grpc.dns_min_time_between_resolutions_ms": 1_000,
  // Only a ping tells a quiet stream from one whose replica has vanished.
  "grpc.keepalive_time_ms": 10_000,
  "grpc.keepalive_timeout_ms": 5_000,
  "grpc.keepalive_permit_without_calls": 1,
  // gRPC's own backoff grows to two minutes, which is longer than many a sale.
  "grpc.initial_reconnect_backoff_ms": 50,
  "grpc.max_reconnect_backoff_ms": 1_000,
  // The answer to ReadCopy is the largest.
  "grpc.max_receive_message_length": 64 << 20,
  "grpc-node.flow_control_window": 1 << 20,
  // A new channel must not inherit the connection that it was made to replace.
  "grpc.use_local_subchannel_pool": 1,
  "grpc.enable_channelz": 0,
};

/** grpc-js waits for ever on a peer that accepts a connection and says nothing, so a new channel takes over. */
const CONNECT_TIMEOUT_MS = 10_000;
const MIN_AVOID_MS = 250;
const MAX_AVOID_MS = 10_000;

/** One address. Each has a channel of its own, so that TLS checks its certificate against its own name. */
export class Replica {
  channel: Client;
  inFlight = 0;
  readonly #connect: () => Client;
  #unreadySince: number | undefined;
  #avoidUntil = 0;

  constructor(address: string, credentials: ChannelCredentials) {
    this.#connect = () => new Client(address, credentials, CHANNEL_OPTIONS);
    this.channel = this.#connect();
  }

  /** Records a failed attempt. The longer it kept its caller waiting, the longer other replicas are preferred. */
  avoid(waitedMs: number): void {
    const ms = Math.min(Math.max(2 * waitedMs, MIN_AVOID_MS), MAX_AVOID_MS);
    this.#avoidUntil = Math.max(this.#avoidUntil, performance.now() + ms);
  }

  /** Connects if necessary, and returns how unlikely a call is to succeed here. Zero is best. */
  rank(now: number): number {
    const state = this.channel.getChannel().getConnectivityState(true);
    if (state === connectivityState.READY) {
      this.#unreadySince = undefined;
      return now < this.#avoidUntil ? 1 : 0;
    }
    if (state === connectivityState.IDLE || this.#unreadySince === undefined) {
      this.#unreadySince = now;
    } else if (now - this.#unreadySince > CONNECT_TIMEOUT_MS) {
      this.channel.close();
      this.channel = this.#connect();
      this.#unreadySince = now;
    }
    return state === connectivityState.TRANSIENT_FAILURE || now < this.#avoidUntil ? 3 : 2;
  }
}

export class Replicas {
  readonly #all: [Replica, ...Replica[]];

  constructor(addresses: readonly string[], credentials: ChannelCredentials) {
    for (const address of addresses) {
      const match = ADDRESS.exec(address);
      const port = Number(match?.groups?.port ?? 1);
      if (!match || port < 1 || port > 65_535) {
        throw new TypeError(`an address must be host:port, not ${JSON.stringify(address)}`);
      }
    }
    const [first, ...others] = addresses.map((address) => new Replica(address, credentials));
    if (!first) throw new TypeError("an address is missing: give host:port");
    this.#all = [first, ...others];
  }

  /** Returns the least busy of the best-ranked replicas. Equals take turns, since the chosen one goes to the back. */
  pick(): Replica {
    const now = performance.now();
    let [best] = this.#all;
    let bestRank = Number.POSITIVE_INFINITY;
    for (const replica of this.#all) {
      const rank = replica.rank(now);
      if (rank < bestRank || (rank === bestRank && replica.inFlight < best.inFlight)) {
        best = replica;
        bestRank = rank;
      }
    }
    this.#all.splice(this.#all.indexOf(best), 1);
    this.#all.push(best);
    return best;
  }

  close(): void {
    for (const { channel } of this.#all) channel.close();
  }
}
