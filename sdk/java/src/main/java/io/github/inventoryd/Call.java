package io.github.inventoryd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.grpc.Context;
import io.grpc.Contexts;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadLocalRandom;

/**
 * One call with all its attempts. This class is the retry rule: it decides whether to try again,
 * and which exception the caller gets. A subclass only says how to make an attempt.
 */
abstract class Call<R> {
  private static final long FIRST_BACKOFF = Duration.ofMillis(10).toNanos();
  private static final long MAX_BACKOFF = Duration.ofMillis(500).toNanos();
  private static final Status TIMED_OUT = Status.DEADLINE_EXCEEDED.withDescription("time ran out");
  private static final Status INTERRUPTED =
      Status.CANCELLED.withDescription("the thread was interrupted");

  final Transport transport;
  private final MethodDescriptor<?, ?> method;
  final String id;

  // This completes on a thread of the client, so no code of the user's may depend on it directly.
  private final CompletableFuture<R> result = new CompletableFuture<>();

  // The caller may end its own future just before the result reaches it.
  private volatile CompletableFuture<R> seen = result;

  // The call's lock guards these.
  private boolean ended;
  private boolean inFlight;
  private boolean maybeApplied;
  private Failure last;
  private long firstFailureTime;
  private long backoff;

  Call(Transport transport, MethodDescriptor<?, ?> method, String id, boolean maybeApplied) {
    this.transport = transport;
    this.method = method;
    this.id = id;
    this.maybeApplied = maybeApplied;
  }

  /** Makes an attempt without blocking: calls {@link #claim}, and later succeed or fail. */
  abstract void attempt();

  /** Stops the attempt in flight, if it can, because nobody waits for it any more. */
  void cancelAttempt() {}

  /** Runs the call, and waits for it. */
  final R await(Duration timeout) {
    if (Thread.currentThread().isInterrupted()) {
      abandon(INTERRUPTED);
    }
    start(timeout);
    try {
      try {
        result.get();
      } catch (InterruptedException interrupted) {
        abandon(INTERRUPTED);
        Thread.currentThread().interrupt();
      } catch (ExecutionException expected) {
        // The join below throws it again.
      }
      return result.join();
    } catch (CompletionException failed) {
      throw ((InventoryException) failed.getCause()).withStackTrace();
    }
  }

  /** Runs the call, and completes the future on the executor. Ending the future ends the call. */
  final CompletableFuture<R> submit(Duration timeout, Executor executor) {
    var future = new CompletableFuture<R>();
    seen = future;
    future.whenComplete(
        (value, error) -> {
          if (!result.isDone()) {
            abandon(Status.CANCELLED);
          }
        });
    result.whenComplete(
        (value, error) -> {
          Runnable complete =
              error == null
                  ? () -> future.complete(value)
                  : () -> future.completeExceptionally(error);
          try {
            executor.execute(complete);
          } catch (RejectedExecutionException rejected) {
            Threads.CALLBACKS.execute(complete);
          }
        });
    start(timeout);
    return future;
  }

  private void start(Duration timeout) {
    if (timeout != null && timeout.compareTo(Duration.ZERO) <= 0) {
      abandon(TIMED_OUT);
    } else if (timeout != null) {
      Runnable expire = () -> abandon(TIMED_OUT);
      Future<?> timer = Threads.TIMER.schedule(expire, NANOSECONDS.convert(timeout), NANOSECONDS);
      result.whenComplete((value, error) -> timer.cancel(false));
    }
    Context context = Context.current();
    if (context != Context.ROOT) {
      Context.CancellationListener listener = done -> abandon(Contexts.statusFromCancelled(done));
      context.addListener(listener, Runnable::run);
      result.whenComplete((value, error) -> context.removeListener(listener));
    }
    if (isUnicode(id)) {
      attempt();
    } else {
      fail(Failure.invalid("the id is not valid Unicode"));
    }
  }

  // Protobuf sends half of a surrogate pair as "?", which would make two ids the same.
  private static boolean isUnicode(String text) {
    for (int i = 0; i < text.length(); i++) {
      if (Character.isSurrogate(text.charAt(i))) {
        return UTF_8.newEncoder().canEncode(text);
      }
    }
    return true;
  }

  /** Returns whether the attempt may be sent, which is so unless the caller has given up. */
  final synchronized boolean claim() {
    inFlight = !ended;
    return inFlight;
  }

  /** Returns the outcome as the caller sees it. */
  final CompletableFuture<R> seen() {
    return seen;
  }

  /** Returns whether an earlier attempt may have taken effect. */
  final synchronized boolean maybeApplied() {
    return maybeApplied;
  }

  /** Gives the next failure the whole retry time again. */
  final synchronized void forgetFailures() {
    backoff = 0;
  }

  private synchronized boolean end() {
    boolean first = !ended;
    ended = true;
    return first;
  }

  final void succeed(R value) {
    if (end()) {
      result.complete(value);
    }
  }

  final void endWith(InventoryException exception) {
    if (end()) {
      result.completeExceptionally(exception);
    }
  }

  /** Records a failed attempt, and either schedules the next or ends the call. */
  final void fail(Failure failure) {
    InventoryException verdict = judge(failure);
    if (verdict != null) {
      endWith(verdict);
    }
  }

  private synchronized InventoryException judge(Failure failure) {
    inFlight = false;
    maybeApplied |= failure.maybeApplied() && !method.isSafe();
    last = failure;
    long now = System.nanoTime();
    if (backoff == 0) {
      firstFailureTime = now;
    }
    if (failure.isConclusive()) {
      return new FailureException(failure);
    } else if (transport.isClosed()) {
      return giveUp(Failure.CLOSED);
    } else if (!failure.isTransient()
        || failure.sent() && !method.isIdempotent()
        || now - firstFailureTime >= transport.retryForNanos) {
      return giveUp(failure);
    }
    backoff = Math.min(Math.max(2 * backoff, FIRST_BACKOFF), MAX_BACKOFF);
    if (!ended) {
      long pause = ThreadLocalRandom.current().nextLong(backoff / 2, backoff);
      Threads.TIMER.schedule(this::attempt, pause, NANOSECONDS);
    }
    return null;
  }

  private InventoryException giveUp(Failure failure) {
    return maybeApplied ? new UnknownOutcomeException(id, failure) : new FailureException(failure);
  }

  /** Ends the call because its caller no longer waits. */
  final void abandon(Status why) {
    InventoryException verdict;
    synchronized (this) {
      if (!end()) {
        return;
      }
      maybeApplied |= inFlight && !method.isSafe();
      // The last failure is often the real cause.
      String cause = last == null ? null : "the last failure was " + last.describe();
      verdict = giveUp(Failure.local(why.augmentDescription(cause)));
    }
    cancelAttempt();
    result.completeExceptionally(verdict);
  }
}
