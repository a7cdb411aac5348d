package io.github.inventoryd;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.grpc.Grpc;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.stub.MetadataUtils;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/** A client's connections, and the settings that all its calls share. */
final class Transport {
  // The answer to ReadCopy is the largest.
  private static final int MAX_RESPONSE_BYTES = 64 << 20;

  final long attemptTimeoutNanos;
  final long retryForNanos;
  private final List<Replica> replicas;
  private volatile boolean closed;

  Transport(Client.Builder settings) {
    attemptTimeoutNanos = NANOSECONDS.convert(settings.attemptTimeout);
    retryForNanos = NANOSECONDS.convert(settings.retryFor);
    replicas = settings.addresses.stream().map(address -> connect(address, settings)).toList();
  }

  // Each address has its own channel, so that TLS verifies each replica against its own name.
  private static Replica connect(String address, Client.Builder settings) {
    ManagedChannelBuilder<?> channel =
        Grpc.newChannelBuilder(address, settings.credentials)
            .defaultLoadBalancingPolicy("round_robin")
            .maxInboundMessageSize(MAX_RESPONSE_BYTES)
            // Only a ping tells a quiet connection from one whose replica has vanished.
            .keepAliveTime(10, SECONDS)
            .keepAliveTimeout(5, SECONDS)
            .keepAliveWithoutCalls(true);
    if (!settings.token.isEmpty()) {
      var headers = new Metadata();
      var authorization = Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);
      headers.put(authorization, "Bearer " + settings.token);
      channel.intercept(MetadataUtils.newAttachHeadersInterceptor(headers));
    }
    settings.configureChannel.accept(channel);
    // Otherwise gRPC silently resends a call that a proxy refused, although it may have applied.
    return new Replica(channel.disableRetry().build());
  }

  /** Returns the healthy replica with the fewest calls in flight, or else the least bad one. */
  Replica pick() {
    int first = ThreadLocalRandom.current().nextInt(replicas.size());
    Replica best = null;
    long lowest = Long.MAX_VALUE;
    for (int i = 0; i < replicas.size(); i++) {
      Replica replica = replicas.get((first + i) % replicas.size());
      long rank = replica.rank();
      if (rank <= lowest) {
        best = replica;
        lowest = rank;
      }
    }
    return best;
  }

  boolean isClosed() {
    return closed;
  }

  void close() {
    closed = true;
    replicas.forEach(replica -> replica.channel.shutdownNow());
  }
}
