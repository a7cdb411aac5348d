package io.github.inventoryd;

import com.google.protobuf.Message;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.util.Optional;

/**
 * A stream as a series of calls, each of which reads one message. So the retry rule applies as it
 * does to any call, and the retry time starts again after each message.
 *
 * <p>The stream's lock guards its fields. It is never held during a call into gRPC, whose handlers
 * take it.
 */
final class ResumingStream<Q extends Message, R extends Message> {
  private static final Failure ENDED_EARLY =
      Failure.unexplained(Status.UNAVAILABLE.withDescription("the stream ended early"), true);

  private final Transport transport;
  private final MethodDescriptor<Q, R> method;

  /** The request that goes on after the last message that the reader got. */
  private Q request;

  private Read read;
  private Attempt<Q, R> open;
  // This says that the open stream has been asked for a message that has yet to come.
  private boolean asked;
  private boolean finished;
  private boolean closed;
  // This is why the stream broke while no message was asked for.
  private Failure unreported;

  ResumingStream(Transport transport, MethodDescriptor<Q, R> method, Q request) {
    if (method.getType() != MethodDescriptor.MethodType.SERVER_STREAMING) {
      throw new IllegalArgumentException(method.getBareMethodName() + " is no stream: use call()");
    }
    this.transport = transport;
    this.method = method;
    this.request = request;
  }

  Call<Optional<R>> newRead() {
    Attempt<Q, R> stale = null;
    Read next;
    synchronized (this) {
      if (read != null && !read.seen().isDone()) {
        throw new IllegalStateException("another read of this feed is still waiting");
      } else if (read != null && !read.seen().isCompletedExceptionally()) {
        read.seen().join().ifPresent(message -> request = Resumption.after(request, message));
      } else if (read != null && !method.isIdempotent()) {
        throw new IllegalStateException(method.getBareMethodName() + " is not safe to repeat");
      } else {
        // The reader gave up, perhaps just as a message came, so that must be fetched again.
        stale = detach();
        finished = false;
      }
      next = new Read(read != null && !method.isSafe());
      read = next;
    }
    cancel(stale);
    return next;
  }

  void close() {
    Read waiting;
    Attempt<Q, R> stale;
    synchronized (this) {
      closed = true;
      waiting = read;
      stale = detach();
    }
    if (waiting != null) {
      waiting.succeed(Optional.empty());
    }
    cancel(stale);
  }

  private Attempt<Q, R> detach() {
    final Attempt<Q, R> attempt = open;
    open = null;
    asked = false;
    unreported = null;
    return attempt;
  }

  private void cancel(Attempt<Q, R> attempt) {
    if (attempt != null) {
      attempt.cancel();
    }
  }

  private void onMessage(Attempt<Q, R> attempt, R message) {
    Read waiting;
    synchronized (this) {
      if (open != attempt) {
        return;
      }
      asked = false;
      waiting = read;
    }
    waiting.succeed(Optional.of(Resumption.withCursor(message)));
  }

  private void onEnd(Attempt<Q, R> attempt, Failure failure, long openNanos) {
    Read waiting;
    synchronized (this) {
      if (open != attempt) {
        return;
      }
      waiting = asked ? read : null;
      detach();
      finished = failure == null && !Resumption.isEndless(request);
      unreported = failure == null ? ENDED_EARLY : failure;
    }
    if (waiting != null) {
      // A quiet stream that outlived any timeout was working, so this is a new outage.
      if (openNanos / 2 > transport.attemptTimeoutNanos) {
        waiting.forgetFailures();
      }
      waiting.attempt();
    }
  }

  /** The wait for one message. */
  private final class Read extends Call<Optional<R>> {
    Read(boolean maybeApplied) {
      super(ResumingStream.this.transport, ResumingStream.this.method, "", maybeApplied);
    }

    @Override
    void attempt() {
      Runnable step;
      synchronized (ResumingStream.this) {
        step = claim() ? nextStep() : () -> {};
      }
      step.run();
    }

    private Runnable nextStep() {
      if (closed || finished) {
        return () -> succeed(Optional.empty());
      }
      if (unreported != null) {
        Failure failure = unreported;
        unreported = null;
        return () -> fail(failure);
      }
      asked = true;
      if (open != null) {
        return open::requestMessage;
      }
      var attempt = new Attempt<>(transport, method, false);
      open = attempt;
      Q from = request;
      long openTime = System.nanoTime();
      return () ->
          attempt.open(
              from,
              message -> onMessage(attempt, message),
              failure -> onEnd(attempt, failure, System.nanoTime() - openTime));
    }

    @Override
    void cancelAttempt() {
      Attempt<Q, R> stale;
      synchronized (ResumingStream.this) {
        stale = read == this ? detach() : null;
      }
      cancel(stale);
    }
  }
}
