package io.github.inventoryd;

import com.google.protobuf.Message;
import java.time.Duration;
import java.util.Iterator;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * The messages of a stream, which is opened again whenever it breaks. They are fetched as you read
 * them, so a slow reader costs no memory. Read one at a time, and close the feed when you are done.
 */
public final class Feed<R extends Message> implements Iterable<R>, AutoCloseable {
  private final ResumingStream<?, R> stream;
  private final Duration timeout;
  private final Executor executor;

  Feed(ResumingStream<?, R> stream, Duration timeout, Executor executor) {
    this.stream = stream;
    this.timeout = timeout;
    this.executor = executor;
  }

  /** Waits for the next message. There is none once the stream has ended or the feed is closed. */
  public Optional<R> next() {
    return stream.newRead().await(timeout);
  }

  /** Does what {@link #next} does, without blocking. */
  public CompletableFuture<Optional<R>> nextAsync() {
    return stream.newRead().submit(timeout, executor);
  }

  @Override
  public Iterator<R> iterator() {
    return Stream.generate(this::next).takeWhile(Optional::isPresent).map(Optional::get).iterator();
  }

  /**
   * Passes each message to the action in turn. The action runs on your executor, so it may block
   * without delaying any checkout. The feed is closed when the future ends.
   */
  public CompletableFuture<Void> forEachAsync(Consumer<? super R> action, Executor runner) {
    var done = new CompletableFuture<Void>();
    done.whenComplete((nothing, error) -> close());
    readInto(action, runner, done);
    return done;
  }

  private void readInto(Consumer<? super R> action, Executor runner, CompletableFuture<Void> done) {
    nextAsync()
        .thenAcceptAsync(
            message -> {
              if (message.isPresent()) {
                action.accept(message.get());
                readInto(action, runner, done);
              } else {
                done.complete(null);
              }
            },
            runner)
        .exceptionally(
            error -> {
              done.completeExceptionally(error.getCause());
              return null;
            });
  }

  /** Ends the stream. Any thread may call this, and a read that is waiting then has no message. */
  @Override
  public void close() {
    stream.close();
  }
}
