package io.github.inventoryd;

import java.util.concurrent.Executor;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The threads that all clients share. They are daemons, and end when they are idle. */
final class Threads {
  /** Runs timeouts and retries, none of which block. */
  static final ScheduledExecutorService TIMER = newTimer();

  /**
   * Completes futures. This pool adds a thread when a callback waits for a call, so that cannot
   * deadlock. The common pool would do so too, but any code in the process can keep it busy.
   */
  static final Executor CALLBACKS =
      new ForkJoinPool(
          Runtime.getRuntime().availableProcessors(),
          ForkJoinPool.defaultForkJoinWorkerThreadFactory,
          null,
          true);

  private Threads() {}

  private static ScheduledExecutorService newTimer() {
    var timer =
        new ScheduledThreadPoolExecutor(
            1,
            task -> {
              var thread = new Thread(task, "inventoryd-timer");
              thread.setDaemon(true);
              return thread;
            });
    timer.setRemoveOnCancelPolicy(true);
    timer.setKeepAliveTime(1, TimeUnit.MINUTES);
    timer.allowCoreThreadTimeOut(true);
    return timer;
  }
}
