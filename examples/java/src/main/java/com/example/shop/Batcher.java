package com.example.shop;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Function;

/** Keeps two calls in flight, and puts whatever arrives meanwhile into the next. */
final class Batcher<Q, R> {
  private static final int MAX_IN_FLIGHT = 2;
  private static final int MAX_BATCH = 1000;

  private record Waiting<Q, R>(Q request, CompletableFuture<R> result) {}

  private final BlockingQueue<Waiting<Q, R>> queue = new LinkedBlockingQueue<>();
  private final Function<List<Q>, List<R>> send;

  Batcher(Function<List<Q>, List<R>> send) {
    this.send = send;
    for (int i = 0; i < MAX_IN_FLIGHT; i++) {
      var sender = new Thread(this::sendAll, "batcher");
      sender.setDaemon(true);
      sender.start();
    }
  }

  /** Waits for the request's result, and throws what its batch's call threw. */
  R submit(Q request) {
    var result = new CompletableFuture<R>();
    queue.add(new Waiting<>(request, result));
    try {
      return result.join();
    } catch (CompletionException e) {
      throw (RuntimeException) e.getCause();
    }
  }

  private void sendAll() {
    try {
      while (true) {
        var batch = new ArrayList<>(List.of(queue.take()));
        queue.drainTo(batch, MAX_BATCH - 1);
        answer(batch);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void answer(List<Waiting<Q, R>> batch) {
    try {
      List<R> results = send.apply(batch.stream().map(Waiting::request).toList());
      for (int i = 0; i < batch.size(); i++) {
        batch.get(i).result().complete(results.get(i));
      }
    } catch (RuntimeException e) {
      batch.forEach(waiting -> waiting.result().completeExceptionally(e));
    }
  }
}
