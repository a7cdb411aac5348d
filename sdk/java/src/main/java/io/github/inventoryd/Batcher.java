package io.github.inventoryd;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import com.google.protobuf.Message;
import inventory.v1.Inventory;
import inventory.v1.Inventory.ErrorReason;
import inventory.v1.Inventory.Reservation;
import io.grpc.Status;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Turns concurrent calls of one method into batches. No call waits for company: the first is sent
 * at once, and those that arrive meanwhile share the next batch.
 *
 * @param <E> the request of one call
 * @param <Q> the request of a batch
 * @param <R> the response to a batch
 */
final class Batcher<E extends Message, Q extends Message, R> {
  private static final int MAX_ENTRIES = 5000;
  private static final int MAX_LINES = 10_000;
  // This is well below the API's 4 MiB, because the server also bounds a request's decoded size.
  private static final int MAX_BYTES = 512 << 10;
  private static final int MAX_QUEUED = 500_000;

  private static final int USUAL_IN_FLIGHT = 2;
  // More batches of at least this size keep the client, the replica and Redis busy at once.
  private static final int BUSY_IN_FLIGHT = 8;
  private static final int BUSY_ENTRIES = 256;
  // An overdue batch may be on a replica that hangs, so it holds up no later one.
  private static final long OVERDUE_AFTER = Duration.ofMillis(100).toNanos();
  private static final int MAX_IN_FLIGHT = 24;

  private static final Failure QUEUE_FULL =
      Failure.local(
          Status.RESOURCE_EXHAUSTED.withDescription("too many calls are waiting to be sent"),
          ErrorReason.ERROR_REASON_OVERLOADED);
  private static final Failure OLD_REPLICA =
      Failure.local(
          Status.UNAVAILABLE.withDescription("the replica is too old for a batch of this form"));
  private static final Failure MALFORMED =
      Failure.of(
          Inventory.Error.newBuilder()
              .setCode(Status.Code.INTERNAL.value())
              .setReason(ErrorReason.ERROR_REASON_INTERNAL)
              .setMessage("the answer does not match the batch")
              .build());

  private final Transport transport;
  private final Shards shards;
  private final Batching<E, Q, R> batching;
  // The batcher's lock guards this and all in it. A lane is removed when it is idle.
  private final Map<Shards.Group, Lane> lanes = new HashMap<>();

  Batcher(Transport transport, Shards shards, Batching<E, Q, R> batching) {
    this.transport = transport;
    this.shards = shards;
    this.batching = batching;
  }

  /** Returns a call that has yet to be started. */
  Entry newCall(E request, String catalog, String id, boolean isRetry) {
    return new Entry(request, catalog, id, isRetry);
  }

  /** A call whose attempts are entries of batches. */
  final class Entry extends Call<Reservation> {
    private final E request;
    private final String catalog;
    private final int lines;
    private final int bytes;
    private boolean attempted;

    private Entry(E request, String catalog, String id, boolean isRetry) {
      super(Batcher.this.transport, batching.method(), id, isRetry);
      this.request = request;
      this.catalog = catalog;
      lines = batching.lines(request);
      bytes = request.getSerializedSize();
    }

    @Override
    void attempt() {
      if (lines > MAX_LINES) {
        fail(Failure.invalid("the order has more than " + MAX_LINES + " lines and seats"));
        return;
      }
      // A retry keeps to its own catalog, in case another catalog made the batch fail.
      Shards.Group group = attempted ? Shards.alone(catalog) : shards.groupOf(catalog);
      attempted = true;
      Batch ready = null;
      boolean full;
      synchronized (Batcher.this) {
        Lane lane = lanes.computeIfAbsent(group, Lane::new);
        full = lane.queue.size() >= MAX_QUEUED;
        if (!full) {
          lane.queue.add(this);
          ready = lane.nextBatch();
        }
      }
      if (full) {
        fail(QUEUE_FULL);
      } else if (ready != null) {
        ready.send();
      }
    }
  }

  /** The calls that may share a batch. */
  private final class Lane {
    private final Shards.Group group;
    private final ArrayDeque<Entry> queue = new ArrayDeque<>();
    private final List<Batch> inFlight = new ArrayList<>();
    private boolean timerSet;
    private boolean sending;

    Lane(Shards.Group group) {
      this.group = group;
    }

    /** Takes a batch from the queue, or returns null if none may be sent now. */
    private Batch nextBatch() {
      if (!queue.isEmpty() && hasRoom()) {
        var batch = new Batch(this);
        while (!queue.isEmpty() && batch.fits(queue.peek())) {
          batch.add(queue.remove());
        }
        if (!batch.entries.isEmpty()) {
          inFlight.add(batch);
          return batch;
        }
      }
      if (queue.isEmpty() && inFlight.isEmpty()) {
        lanes.remove(group, this);
      } else if (!queue.isEmpty() && !timerSet) {
        timerSet = true;
        Threads.TIMER.schedule(this::passOverdue, OVERDUE_AFTER, NANOSECONDS);
      }
      return null;
    }

    private boolean hasRoom() {
      long now = System.nanoTime();
      int recent = 0;
      for (Batch batch : inFlight) {
        recent += now - batch.startTime < OVERDUE_AFTER ? 1 : 0;
      }
      int allowed = queue.size() >= BUSY_ENTRIES ? BUSY_IN_FLIGHT : USUAL_IN_FLIGHT;
      return recent < allowed && inFlight.size() < MAX_IN_FLIGHT;
    }

    private void passOverdue() {
      synchronized (Batcher.this) {
        timerSet = false;
      }
      sendReady();
    }

    // A batch can fail while it is being sent, and then calls this again. Only the outer call goes
    // on, or a long queue would overflow the stack.
    private void sendReady() {
      synchronized (Batcher.this) {
        if (sending) {
          return;
        }
        sending = true;
      }
      while (true) {
        Batch batch;
        synchronized (Batcher.this) {
          batch = nextBatch();
          sending = batch != null;
        }
        if (batch == null) {
          return;
        }
        batch.send();
      }
    }
  }

  /** One attempt at several calls. */
  private final class Batch {
    private final Lane lane;
    private final long startTime = System.nanoTime();
    private final List<Entry> entries = new ArrayList<>();
    private int lines;
    private int bytes;
    private boolean needsNewReplica;

    Batch(Lane lane) {
      this.lane = lane;
    }

    // An entry that is too large to share a batch goes alone.
    private boolean fits(Entry entry) {
      return entries.isEmpty()
          || entries.size() < MAX_ENTRIES
              && lines + entry.lines <= MAX_LINES
              && bytes + entry.bytes <= MAX_BYTES;
    }

    private void add(Entry entry) {
      if (entry.claim()) {
        entries.add(entry);
        lines += entry.lines;
        bytes += entry.bytes;
      }
    }

    private void send() {
      var requests = new ArrayList<E>(entries.size());
      for (Entry entry : entries) {
        requests.add(entry.maybeApplied() ? UnaryCall.asRetry(entry.request) : entry.request);
      }
      Q request = batching.join(requests);
      var attempt = new Attempt<>(transport, batching.method(), true);
      needsNewReplica = batching.needsNewReplica(request);
      attempt.send(request, response -> answer(attempt.replica(), response), this::onFailure);
    }

    private void answer(Replica replica, R response) {
      shards.note(batching.shard(response), entries.stream().map(entry -> entry.catalog));
      if (batching.size(response) != entries.size()) {
        fail(needsNewReplica && batching.size(response) == 0 ? OLD_REPLICA : MALFORMED);
        return;
      }
      finish();
      for (int i = 0; i < entries.size(); i++) {
        Entry entry = entries.get(i);
        Failure failure = batching.deliver(response, i, entry);
        if (failure != null) {
          replica.note(failure);
          entry.fail(failure);
        }
      }
    }

    private void onFailure(Failure failure) {
      // An older replica checks the token against the first entry's catalog, for the whole batch.
      if (needsNewReplica && failure.status().getCode() == Status.Code.PERMISSION_DENIED) {
        fail(failure.restated(OLD_REPLICA.status()));
      } else if (entries.size() > 1 && failure.isConclusive()) {
        // The reason may be another entry's, so it says nothing about an entry's earlier attempts.
        fail(failure.restated(failure.status()));
      } else {
        fail(failure);
      }
    }

    private void fail(Failure failure) {
      finish();
      entries.forEach(entry -> entry.fail(failure));
    }

    private void finish() {
      synchronized (Batcher.this) {
        lane.inFlight.remove(this);
      }
      lane.sendReady();
    }
  }
}
