package io.github.inventoryd;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/** The channel to one address, and what is known of its health. */
final class Replica {
  private static final long AVOID_AFTER_FAILURE = Duration.ofMillis(500).toNanos();
  // By then the keepalive has dropped the connection of a replica that hangs.
  private static final long AVOID_AFTER_TIMEOUT = Duration.ofSeconds(15).toNanos();
  private static final long RECONNECT_AFTER = Duration.ofMillis(250).toNanos();

  final ManagedChannel channel;
  final AtomicInteger inFlight = new AtomicInteger();
  private final AtomicBoolean reconnecting = new AtomicBoolean();
  private volatile long avoidUntil = System.nanoTime();

  Replica(ManagedChannel channel) {
    this.channel = channel;
  }

  /** Returns a number that is lowest for the replica that should get the next call. */
  long rank() {
    ConnectivityState state = channel.getState(true);
    if (state == ConnectivityState.TRANSIENT_FAILURE) {
      reconnectSoon();
      return Long.MAX_VALUE;
    }
    // A replica that fails at once has the fewest calls in flight, so failures must count for more.
    long avoidFor = Math.max(avoidUntil - System.nanoTime(), 0);
    return (state == ConnectivityState.READY ? 0 : AVOID_AFTER_FAILURE) + avoidFor + inFlight.get();
  }

  /** Sends calls to the other replicas for a while, if the failure may be this one's fault. */
  void note(Failure failure) {
    if (failure.isTransient()) {
      boolean timedOut = failure.status().getCode() == Status.Code.DEADLINE_EXCEEDED;
      avoidUntil = System.nanoTime() + (timedOut ? AVOID_AFTER_TIMEOUT : AVOID_AFTER_FAILURE);
    }
  }

  // The pause between gRPC's own attempts to connect grows to two minutes, and has no setting.
  private void reconnectSoon() {
    if (reconnecting.compareAndSet(false, true)) {
      Runnable reconnect =
          () -> {
            reconnecting.set(false);
            channel.resetConnectBackoff();
          };
      Threads.TIMER.schedule(reconnect, RECONNECT_AFTER, NANOSECONDS);
    }
  }
}
