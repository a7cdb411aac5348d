package driver;

import com.google.protobuf.Message;
import driver.Protocol.Action;
import driver.Protocol.Cart;
import driver.Protocol.Line;
import inventory.v1.InventoryServiceGrpc;
import io.github.inventoryd.Client;
import io.github.inventoryd.Order;
import io.grpc.MethodDescriptor;
import java.io.ByteArrayInputStream;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** Runs the actions of a step concurrently. */
record Steps(Style style, Client client) {
  List<Map<String, Object>> run(List<Action> step) {
    var running =
        step.stream()
            .map(action -> style.fork(() -> act(action).exceptionally(Protocol::ofError)))
            .toList();
    return running.stream().map(CompletableFuture::join).toList();
  }

  private CompletableFuture<Map<String, Object>> act(Action action) {
    if (action.reserve() != null) {
      var catalog = client.catalog(action.reserve().catalog());
      Order order = orderOf(action.reserve());
      return style
          .call(() -> catalog.reserve(order), () -> catalog.reserveAsync(order))
          .thenApply(Protocol::ofReservation);
    }
    if (action.confirm() != null) {
      var catalog = client.catalog(action.confirm().catalog());
      String id = action.confirm().id();
      return style
          .call(() -> catalog.confirm(id), () -> catalog.confirmAsync(id))
          .thenApply(Protocol::ofReservation);
    }
    var method = methodNamed(action.call().method());
    byte[] bytes = Base64.getDecoder().decode(Protocol.text(action.call().request()));
    Message request = method.parseRequest(new ByteArrayInputStream(bytes));
    return style
        .call(() -> client.call(method, request), () -> client.callAsync(method, request))
        .thenApply(Protocol::ofResponse);
  }

  @SuppressWarnings("unchecked") // Every request and response is a Message.
  private static MethodDescriptor<Message, Message> methodNamed(String name) {
    return (MethodDescriptor<Message, Message>)
        InventoryServiceGrpc.getServiceDescriptor().getMethods().stream()
            .filter(method -> name.equals(method.getBareMethodName()))
            .findFirst()
            .orElseThrow();
  }

  private static Order orderOf(Cart cart) {
    // An Order keeps its random id, so only an empty id makes a retry that names no order.
    boolean isUnnamed = cart.id() == null && !cart.isRetry();
    Order order = isUnnamed ? Order.withRandomId() : Order.withId(Protocol.text(cart.id()));
    order.buyer(Protocol.text(cart.buyer()));
    for (Line line : Protocol.list(cart.items())) {
      order.with(
          request ->
              request
                  .addItemsBuilder()
                  .setSku(line.sku())
                  .setQuantity(line.quantity())
                  .addAllAlternatives(Protocol.list(line.alternatives())));
    }
    if (cart.holdMs() != 0) {
      order.hold(Duration.ofMillis(cart.holdMs()));
    }
    if (cart.metadata() != null) {
      order.with(request -> request.putAllMetadata(cart.metadata()));
    }
    return cart.isRetry() ? order.retry() : order;
  }
}
