package io.github.inventoryd;

import inventory.v1.Inventory.Item;
import inventory.v1.Inventory.ReserveRequest;
import java.time.Duration;
import java.util.UUID;
import java.util.function.Consumer;

/** One checkout attempt, which can have any field of {@link ReserveRequest}. Not thread-safe. */
public final class Order {
  private final ReserveRequest.Builder request = ReserveRequest.newBuilder();

  private Order(String id) {
    request.setReservationId(id);
  }

  /** Starts an order. Its id names the reservation, and makes retries safe. */
  public static Order withId(String id) {
    return new Order(id);
  }

  /** Starts an order with a new id, which it keeps however often it is sent. A crash loses it. */
  public static Order withRandomId() {
    return new Order(UUID.randomUUID().toString());
  }

  /** Returns the id, which confirms or releases the reservation. */
  public String id() {
    return request.getReservationId();
  }

  /** Adds a line to the cart. */
  public Order item(String sku, long quantity) {
    request.addItems(Item.newBuilder().setSku(sku).setQuantity(quantity));
    return this;
  }

  /** Names the buyer, as a per-buyer limit and the waiting list require. */
  public Order buyer(String buyerId) {
    request.setBuyerId(buyerId);
    return this;
  }

  /** Holds the units for a payment. Without this they are sold at once. */
  public Order hold(Duration duration) {
    request.setHold(toProto(duration));
    return this;
  }

  /** Joins the waiting list for this long, if the cart is sold out or the sale has not opened. */
  public Order waitFor(Duration duration) {
    request.setWait(toProto(duration));
    return this;
  }

  /** Says that an earlier call with this id had an unknown outcome. A refusal is then final. */
  public Order retry() {
    request.setIsRetry(true);
    return this;
  }

  /** Sets any other field, such as seats, metadata or an exchange. */
  public Order with(Consumer<ReserveRequest.Builder> change) {
    change.accept(request);
    return this;
  }

  ReserveRequest toRequest(String catalog) {
    return request.clone().setCatalog(catalog).build();
  }

  private static com.google.protobuf.Duration.Builder toProto(Duration duration) {
    return com.google.protobuf.Duration.newBuilder()
        .setSeconds(duration.getSeconds())
        .setNanos(duration.getNano());
  }
}
