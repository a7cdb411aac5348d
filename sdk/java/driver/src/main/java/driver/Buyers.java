package driver;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.failedFuture;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import driver.Protocol.Sale;
import driver.Protocol.Settings;
import inventory.v1.Inventory.Reservation;
import io.github.inventoryd.Catalog;
import io.github.inventoryd.Client;
import io.github.inventoryd.Order;
import io.github.inventoryd.RefusalException;
import io.github.inventoryd.UnknownOutcomeException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Runs the buyers of a sale. */
final class Buyers {
  static final Duration HOLD = Duration.ofMinutes(10);

  private final Style style;
  private final Sale sale;
  private final LongAdder wins = new LongAdder();
  private long startTime;

  Buyers(Style style, Sale sale) {
    this.style = style;
    this.sale = sale;
  }

  Map<String, Object> run(Client client, Settings settings) {
    if (sale.plain()) {
      try (var stub = new PlainStub(style, settings.addresses().get(0), sale)) {
        return run(stub::checkOut);
      }
    }
    Catalog shop = client.catalog(sale.catalog());
    return run(id -> checkOut(shop, id));
  }

  // A checkout takes an id, and says whether it won a unit.
  private Map<String, Object> run(Function<String, CompletableFuture<Boolean>> checkout) {
    startTime = System.nanoTime();
    // A random id for each checkout would make all buyers queue for the lock of SecureRandom.
    String prefix = UUID.randomUUID() + "-";
    var ids = new AtomicLong();
    Supplier<CompletableFuture<Boolean>> once = () -> checkout.apply(prefix + ids.addAndGet(1));
    CompletableFuture<?>[] buyers =
        Stream.generate(() -> style.fork(() -> buy(once)))
            .limit(sale.buyers())
            .toArray(CompletableFuture<?>[]::new);
    var reply = new HashMap<String, Object>();
    CompletableFuture.allOf(buyers)
        .handle((none, error) -> error == null ? null : reply.put("error", Protocol.ofError(error)))
        .join();
    reply.put("seconds", (System.nanoTime() - startTime) / 1e9);
    reply.put("wins", wins.sum());
    return reply;
  }

  private CompletableFuture<Void> buy(Supplier<CompletableFuture<Boolean>> checkout) {
    var done = new CompletableFuture<Void>();
    keepBuying(checkout, done);
    return done;
  }

  // This loops while checkouts end at once, as blocking ones do, so that the stack does not grow.
  private void keepBuying(
      Supplier<CompletableFuture<Boolean>> checkout, CompletableFuture<Void> done) {
    while (sale.forMs() == 0 || System.nanoTime() - startTime < sale.forMs() * 1_000_000L) {
      CompletableFuture<Boolean> goOn = checkout.get().thenCompose(this::countAndPause);
      if (!goOn.isDone() || goOn.isCompletedExceptionally() || !goOn.join()) {
        goOn.whenComplete(
            (won, error) -> {
              if (error != null) {
                done.completeExceptionally(error);
              } else if (won) {
                keepBuying(checkout, done);
              } else {
                done.complete(null);
              }
            });
        return;
      }
    }
    done.complete(null);
  }

  private CompletableFuture<Boolean> countAndPause(boolean won) {
    wins.add(won ? 1 : 0);
    if (!won || sale.pauseMs() == 0) {
      return completedFuture(won);
    }
    var pause = new CompletableFuture<Boolean>();
    pause.completeOnTimeout(true, sale.pauseMs(), MILLISECONDS);
    return style.call(pause::join, () -> pause);
  }

  private CompletableFuture<Boolean> checkOut(Catalog shop, String id) {
    Order order = Order.withId(id).item(sale.sku(), 1).hold(HOLD);
    Supplier<CompletableFuture<Reservation>> reserve =
        () -> style.call(() -> shop.reserve(order), () -> shop.reserveAsync(order));
    Supplier<CompletableFuture<Reservation>> confirm =
        () -> style.call(() -> shop.confirm(id), () -> shop.confirmAsync(id));
    return settle(reserve, order::retry)
        .thenCompose(hold -> settle(confirm, () -> {}))
        .thenApply(sold -> true)
        .exceptionallyCompose(
            error ->
                Protocol.unwrap(error) instanceof RefusalException
                    ? completedFuture(false)
                    : failedFuture(error));
  }

  private static CompletableFuture<Reservation> settle(
      Supplier<CompletableFuture<Reservation>> call, Runnable beforeRepeat) {
    return call.get()
        .exceptionallyCompose(
            error -> {
              if (!(Protocol.unwrap(error) instanceof UnknownOutcomeException)) {
                return failedFuture(error);
              }
              beforeRepeat.run();
              return settle(call, beforeRepeat);
            });
  }
}
