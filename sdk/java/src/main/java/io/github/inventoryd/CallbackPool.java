package io.github.inventoryd;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.concurrent.Executor;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinTask;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Completes futures, and so runs the caller's callbacks. A thread for each core is fastest. But a
 * callback may block, as a payment does, so those that wait too long move to spare threads.
 */
final class CallbackPool extends ForkJoinPool {
  private static final long MAX_WAIT_MILLIS = 200;
  private static final int MAX_SPARE_THREADS = 1000;

  private final AtomicBoolean watching = new AtomicBoolean();
  private final Executor spares =
      new ThreadPoolExecutor(
          0,
          MAX_SPARE_THREADS,
          10,
          SECONDS,
          new SynchronousQueue<>(),
          Threads.daemons("inventoryd-callback"));

  CallbackPool() {
    super(
        Runtime.getRuntime().availableProcessors(), defaultForkJoinWorkerThreadFactory, null, true);
  }

  @Override
  public void execute(Runnable task) {
    super.execute(task);
    watch();
  }

  /** Queues an empty task, which shows later whether the threads have kept up. */
  private void watch() {
    if (!watching.get() && watching.compareAndSet(false, true)) {
      ForkJoinTask<?> probe = submit(() -> {});
      Threads.TIMER.schedule(() -> check(probe), MAX_WAIT_MILLIS, MILLISECONDS);
    }
  }

  private void check(ForkJoinTask<?> probe) {
    watching.set(false);
    if (!probe.isDone()) {
      moveToSpares();
    }
    if (hasQueuedSubmissions()) {
      watch();
    }
  }

  private void moveToSpares() {
    for (int most = Math.min(getQueuedSubmissionCount(), MAX_SPARE_THREADS); most > 0; most--) {
      ForkJoinTask<?> task = pollSubmission();
      if (task == null) {
        return;
      }
      try {
        spares.execute(task::quietlyInvoke);
      } catch (RejectedExecutionException allBusy) {
        super.execute(task);
        return;
      }
    }
  }
}
