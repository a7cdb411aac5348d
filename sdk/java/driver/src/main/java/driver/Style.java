package driver;

import com.google.protobuf.Message;
import io.github.inventoryd.Feed;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** Chooses which of the client's two kinds of call the driver uses. */
record Style(boolean blocking) {
  static final Executor THREADS = Executors.newCachedThreadPool();
  private static final Semaphore FREE_THREADS = new Semaphore(2000);

  /** Makes a call. A blocking one has ended when this returns. */
  <T> CompletableFuture<T> call(Supplier<T> block, Supplier<CompletableFuture<T>> start) {
    try {
      return blocking ? CompletableFuture.completedFuture(block.get()) : start.get();
    } catch (RuntimeException error) {
      return CompletableFuture.failedFuture(error);
    }
  }

  /** Starts some calls beside the caller, on a thread of their own if they block. */
  <T> CompletableFuture<T> fork(Supplier<CompletableFuture<T>> calls) {
    if (!blocking) {
      return calls.get();
    }
    FREE_THREADS.acquireUninterruptibly();
    return CompletableFuture.supplyAsync(() -> calls.get().join(), THREADS)
        .whenComplete((value, error) -> FREE_THREADS.release());
  }

  /** Reads a feed until it ends, or the action closes it. */
  <R extends Message> void read(Feed<R> feed, Consumer<R> action) {
    try (feed) {
      if (blocking) {
        feed.forEach(action);
      } else {
        feed.forEachAsync(action, THREADS).join();
      }
    }
  }
}
