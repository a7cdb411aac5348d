package io.github.inventoryd;

import static inventory.v1.InventoryServiceGrpc.getBatchReserveMethod;
import static inventory.v1.InventoryServiceGrpc.getPrepareRestoreMethod;
import static inventory.v1.InventoryServiceGrpc.getReadEventsMethod;
import static inventory.v1.InventoryServiceGrpc.getReleaseMethod;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import inventory.v1.Inventory.BatchReserveResponse;
import inventory.v1.Inventory.ErrorReason;
import inventory.v1.Inventory.Event;
import inventory.v1.Inventory.Item;
import inventory.v1.Inventory.Outcome;
import inventory.v1.Inventory.PrepareRestoreRequest;
import inventory.v1.Inventory.PrepareRestoreResponse;
import inventory.v1.Inventory.ReadEventsResponse;
import inventory.v1.Inventory.ReserveRequest;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.Context;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.stub.ServerCallStreamObserver;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Tests what only Java has, such as interrupts. The conformance suite tests the rest. */
@Timeout(60)
class ClientTest {
  private FakeReplica replica;
  private Client client;
  private Catalog shop;

  @BeforeEach
  void start() throws IOException {
    replica = new FakeReplica();
    client = replica.client().attemptTimeout(Duration.ofMinutes(1)).build();
    shop = client.catalog("shop");
  }

  @AfterEach
  void stop() {
    client.close();
    replica.close();
  }

  private static Order order(String id) {
    return Order.withId(id).item("mug", 1);
  }

  private static ReadEventsResponse page(String cursor) {
    return ReadEventsResponse.newBuilder().addEvents(Event.newBuilder().setCursor(cursor)).build();
  }

  private static <T extends Throwable> T failureOf(Class<T> type, Future<?> future) {
    return assertInstanceOf(type, assertThrows(ExecutionException.class, future::get).getCause());
  }

  /** Grants every order of the next batch, and returns their ids. */
  private List<String> grantBatch() throws InterruptedException {
    var call = replica.next(getBatchReserveMethod());
    var ids = call.request().getRequestsList().stream().map(ReserveRequest::getReservationId);
    var response = BatchReserveResponse.newBuilder();
    List<String> granted = ids.toList();
    for (String id : granted) {
      var result = response.addResultsBuilder().getResponseBuilder();
      result.setOutcome(Outcome.OUTCOME_RESERVED).getReservationBuilder().setReservationId(id);
    }
    call.answer(response.build());
    return granted;
  }

  @Test
  void interruptAfterSendingLeavesTheOutcomeUnknown() throws InterruptedException {
    var call = new FutureTask<>(() -> shop.reserve(order("a")));
    var thread = new Thread(call);
    thread.start();
    replica.next(getBatchReserveMethod());
    thread.interrupt();
    assertEquals("a", failureOf(UnknownOutcomeException.class, call).id());
  }

  @Test
  void callThatEndsBeforeItStartsIsNeverSent() throws InterruptedException {
    Thread.currentThread().interrupt();
    var failure = assertThrows(FailureException.class, () -> shop.reserve(order("interrupted")));
    assertTrue(Thread.interrupted());
    assertTrue(Arrays.toString(failure.getStackTrace()).contains("ClientTest"));
    Catalog hurried = client.withTimeout(Duration.ZERO).catalog("shop");
    failureOf(FailureException.class, hurried.reserveAsync(order("late")));
    shop.reserveAsync(order("a"));
    assertEquals(List.of("a"), grantBatch());
  }

  @Test
  void timeoutEndsCallThatHasNoAnswer() {
    Catalog hurried = client.withTimeout(Duration.ofSeconds(1)).catalog("shop");
    var unknown = assertThrows(UnknownOutcomeException.class, () -> hurried.reserve(order("a")));
    assertEquals(Status.Code.DEADLINE_EXCEEDED, unknown.last().code());
  }

  @Test
  void endOfContextEndsItsCallButNotTheBatch() throws Exception {
    var context = Context.current().withCancellation();
    var call = context.call(() -> shop.reserveAsync(order("a")));
    final var batch = replica.next(getBatchReserveMethod());
    context.cancel(null);
    var unknown = failureOf(UnknownOutcomeException.class, call);
    assertEquals(Status.Code.CANCELLED, unknown.last().code());
    // A cancellation would have reached the server before this later call on the same connection.
    shop.reserveAsync(order("b"));
    assertEquals(List.of("b"), grantBatch());
    assertFalse(((ServerCallStreamObserver<?>) batch.out()).isCancelled());
  }

  @Test
  void callbackMayBlockOnAnotherCall() throws Exception {
    var second = shop.reserveAsync(order("a")).thenApply(first -> shop.reserve(order("b")));
    grantBatch();
    grantBatch();
    assertEquals("b", second.get().getReservationId());
  }

  @Test
  void callbacksThatBlockHoldUpNoOthers() throws Exception {
    int buyers = Runtime.getRuntime().availableProcessors() + 10;
    var arrivals = new CountDownLatch(buyers);
    // As with a wait for a socket, nothing tells the pool that this thread is blocked.
    Runnable waitForAll =
        () -> {
          arrivals.countDown();
          while (arrivals.getCount() > 0) {
            LockSupport.parkNanos(1_000_000);
          }
        };
    var paid = new CompletableFuture<?>[buyers];
    for (int i = 0; i < buyers; i++) {
      paid[i] = shop.reserveAsync(order("order-" + i)).thenRun(waitForAll);
    }
    for (int granted = 0; granted < buyers; ) {
      granted += grantBatch().size();
    }
    CompletableFuture.allOf(paid).get();
  }

  @Test
  void orderKeepsItsRandomIdForItsRetry() throws InterruptedException {
    Order order = Order.withRandomId().item("mug", 1);
    shop.reserveAsync(order);
    List<String> first = grantBatch();
    shop.reserveAsync(order.retry());
    assertEquals(first, grantBatch());
  }

  @Test
  void idThatWouldChangeOnItsWayIsRefused() throws InterruptedException {
    String whole = Character.toString(0x1F45F);
    failureOf(FailureException.class, shop.reserveAsync(order(whole.substring(0, 1))));
    shop.reserveAsync(order(whole));
    assertEquals(List.of(whole), grantBatch());
  }

  @Test
  void batchThatIsRefusedWholeSettlesNothingAboutItsOrders() throws InterruptedException {
    // The queue waits behind the batches in flight, so some batch soon has several orders.
    var calls = new HashMap<String, Future<?>>();
    for (int i = 0; i < 100; i++) {
      calls.put("order-" + i, shop.reserveAsync(order("order-" + i).retry()));
    }
    var batch = replica.next(getBatchReserveMethod());
    while (batch.request().getRequestsCount() == 1) {
      batch = replica.next(getBatchReserveMethod());
    }
    batch.refuse(Status.Code.INVALID_ARGUMENT, ErrorReason.ERROR_REASON_INVALID_ARGUMENT);
    String id = batch.request().getRequests(0).getReservationId();
    failureOf(UnknownOutcomeException.class, calls.get(id));
  }

  @Test
  void releaseFailsWithAnExceptionThatIsNotWrapped() throws Exception {
    var error = shop.releaseAsync("a").handle((reservation, thrown) -> thrown);
    var call = replica.next(getReleaseMethod());
    call.refuse(Status.Code.FAILED_PRECONDITION, ErrorReason.ERROR_REASON_WRONG_STATE);
    assertInstanceOf(FailureException.class, error.get());
  }

  @Test
  void closingTheClientEndsEveryCallOfLongQueue() {
    // Each of these fills a batch.
    var line = Item.newBuilder().addAllAlternatives(Collections.nCopies(9000, "")).build();
    Order large = order("large").with(request -> request.addItems(line));
    var calls = Stream.generate(() -> shop.reserveAsync(large)).limit(5000).toList();
    client.close();
    calls.forEach(call -> failureOf(InventoryException.class, call));
  }

  @Test
  void interceptorThatThrowsFailsTheCall() {
    var thrown = new IllegalStateException("no token");
    var interceptor =
        new ClientInterceptor() {
          @Override
          public <Q, R> ClientCall<Q, R> interceptCall(
              MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
            throw thrown;
          }
        };
    try (var broken = replica.client().configureChannel(c -> c.intercept(interceptor)).build()) {
      var call = broken.catalog("shop").reserveAsync(order("a"));
      assertSame(thrown, failureOf(FailureException.class, call).getCause());
    }
  }

  @Test
  void closingTheClientEndsCallsAndFeeds() throws InterruptedException {
    final var call = shop.reserveAsync(order("a"));
    replica.next(getBatchReserveMethod());
    var read = shop.followEvents("").nextAsync();
    client.close();
    failureOf(FailureException.class, read);
    failureOf(UnknownOutcomeException.class, call);
    assertThrows(FailureException.class, () -> shop.reserve(order("b")));
  }

  @Test
  void pageThatArrivesAsTheReaderGivesUpIsFetchedAgain() throws Exception {
    var completions = new LinkedBlockingQueue<Runnable>();
    try (var paced = replica.client().executor(completions::add).build();
        var feed = paced.catalog("shop").followEvents("")) {
      final var first = feed.nextAsync();
      var stream = replica.next(getReadEventsMethod());
      stream.out().onNext(page("1"));
      stream.out().onNext(page("2"));
      completions.take().run();
      assertEquals("1", first.get().orElseThrow().getCursor());

      var second = feed.nextAsync();
      Runnable tooLate = completions.take();
      second.cancel(false);
      tooLate.run();
      feed.nextAsync();
      assertEquals("1", replica.next(getReadEventsMethod()).request().getCursor());
    }
  }

  @Test
  void closingTheFeedEndsWaitingRead() throws Exception {
    var feed = shop.followEvents("");
    CompletableFuture<Optional<ReadEventsResponse>> read = feed.nextAsync();
    assertThrows(IllegalStateException.class, feed::next);
    feed.close();
    assertEquals(Optional.empty(), read.get());
    assertEquals(Optional.empty(), feed.next());
  }

  @Test
  void streamThatWritesIsNeverOpenedTwice() throws Exception {
    var request = PrepareRestoreRequest.getDefaultInstance();
    try (var feed = client.stream(getPrepareRestoreMethod(), request)) {
      var first = feed.nextAsync();
      var stream = replica.next(getPrepareRestoreMethod());
      stream.out().onNext(PrepareRestoreResponse.getDefaultInstance());
      assertTrue(first.get().isPresent());
      stream.out().onError(Status.UNAVAILABLE.asException());
      assertThrows(UnknownOutcomeException.class, feed::next);
      assertThrows(IllegalStateException.class, feed::next);
    }
  }
}
