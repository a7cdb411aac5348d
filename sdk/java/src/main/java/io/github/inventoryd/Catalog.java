package io.github.inventoryd;

import static inventory.v1.InventoryServiceGrpc.getReadEventsMethod;
import static inventory.v1.InventoryServiceGrpc.getReleaseMethod;
import static inventory.v1.InventoryServiceGrpc.getWatchStockMethod;

import inventory.v1.Inventory.ConfirmRequest;
import inventory.v1.Inventory.ReadEventsRequest;
import inventory.v1.Inventory.ReadEventsResponse;
import inventory.v1.Inventory.ReleaseRequest;
import inventory.v1.Inventory.Reservation;
import inventory.v1.Inventory.WatchStockRequest;
import inventory.v1.Inventory.WatchStockResponse;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * A cheap, thread-safe handle with the calls of a checkout. Concurrent orders and payments are sent
 * together in batches. For any other call, use {@link Client#call} or {@link Client#stream}.
 */
public final class Catalog {
  private final Client client;
  private final String name;

  Catalog(Client client, String name) {
    this.client = client;
    this.name = name;
  }

  /** Returns the name that the handle was made with. */
  public String name() {
    return name;
  }

  /**
   * Takes every line of a cart, or throws {@link RefusalException}. Sending the same order again
   * returns the same reservation. An order that may wait can also end in {@code STATE_WAITING}.
   */
  public Reservation reserve(Order order) {
    return client.await(client.batched(order.toRequest(name)));
  }

  /** Does what {@link #reserve} does, without blocking. */
  public CompletableFuture<Reservation> reserveAsync(Order order) {
    return client.submit(client.batched(order.toRequest(name)));
  }

  /**
   * Turns a live hold into a sale. Confirming a sale again succeeds. For a hold that has ended it
   * throws {@link FailureException} with {@code ERROR_REASON_WRONG_STATE}.
   */
  public Reservation confirm(String id) {
    return client.await(payment(ConfirmRequest.newBuilder().setReservationId(id)));
  }

  /** Confirms a late payment, or one with metadata. The request's catalog is not used. */
  public Reservation confirm(ConfirmRequest request) {
    return client.await(payment(request.toBuilder()));
  }

  /** Does what {@link #confirm(String)} does, without blocking. */
  public CompletableFuture<Reservation> confirmAsync(String id) {
    return client.submit(payment(ConfirmRequest.newBuilder().setReservationId(id)));
  }

  /** Does what {@link #confirm(ConfirmRequest)} does, without blocking. */
  public CompletableFuture<Reservation> confirmAsync(ConfirmRequest request) {
    return client.submit(payment(request.toBuilder()));
  }

  private Call<Reservation> payment(ConfirmRequest.Builder request) {
    return client.batched(request.setCatalog(name).build());
  }

  /** Ends a hold or a wait. It also ends an unknown id, so that a late order takes nothing. */
  public Reservation release(String id) {
    return client.call(getReleaseMethod(), releaseOf(id)).getReservation();
  }

  /** Does what {@link #release} does, without blocking. */
  public CompletableFuture<Reservation> releaseAsync(String id) {
    var call = client.callAsync(getReleaseMethod(), releaseOf(id));
    // Unlike thenApply, this does not wrap the exception, so it arrives as that of any other call.
    var reservation = new CompletableFuture<Reservation>();
    call.whenComplete(
        (response, error) -> {
          if (error == null) {
            reservation.complete(response.getReservation());
          } else {
            reservation.completeExceptionally(error);
          }
        });
    reservation.whenComplete((value, error) -> call.cancel(false));
    return reservation;
  }

  private ReleaseRequest releaseOf(String id) {
    return ReleaseRequest.newBuilder().setCatalog(name).setReservationId(id).build();
  }

  /**
   * Returns the ledger after a cursor, up to the latest event, each once and in order. The empty
   * cursor starts at the oldest event kept. Every page has the cursor that goes on after it.
   */
  public Feed<ReadEventsResponse> events(String cursor) {
    return ledger(cursor, false);
  }

  /** Does what {@link #events} does, and then waits for new events without end. */
  public Feed<ReadEventsResponse> followEvents(String cursor) {
    return ledger(cursor, true);
  }

  private Feed<ReadEventsResponse> ledger(String cursor, boolean follow) {
    var request = ReadEventsRequest.newBuilder().setCatalog(name).setCursor(cursor);
    return client.stream(getReadEventsMethod(), request.setFollow(follow).build());
  }

  /** Returns the counts of some SKUs, then of those that change. After a break, all come again. */
  public Feed<WatchStockResponse> watchStock(String... skus) {
    var request = WatchStockRequest.newBuilder().setCatalog(name).addAllSkus(List.of(skus));
    return client.stream(getWatchStockMethod(), request.build());
  }
}
