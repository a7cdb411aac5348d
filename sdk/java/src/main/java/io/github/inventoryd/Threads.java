package io.github.inventoryd;

import java.util.concurrent.Executor;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;

/** The threads that all clients share. They are daemons, and end when they are idle. */
final class Threads {
  /** Runs timeouts and retries, none of which block. */
  static final ScheduledExecutorService TIMER = newTimer();

  /** Completes futures. */
  static final Executor CALLBACKS = new CallbackPool();

  private Threads() {}

  static ThreadFactory daemons(String name) {
    return task -> {
      var thread = new Thread(task, name);
      thread.setDaemon(true);
      return thread;
    };
  }

  private static ScheduledExecutorService newTimer() {
    var timer = new ScheduledThreadPoolExecutor(1, daemons("inventoryd-timer"));
    timer.setRemoveOnCancelPolicy(true);
    timer.setKeepAliveTime(1, TimeUnit.MINUTES);
    timer.allowCoreThreadTimeOut(true);
    return timer;
  }
}
