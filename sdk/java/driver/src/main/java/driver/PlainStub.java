package driver;

import driver.Protocol.Sale;
import inventory.v1.Inventory.ConfirmRequest;
import inventory.v1.Inventory.Item;
import inventory.v1.Inventory.Outcome;
import inventory.v1.Inventory.ReserveRequest;
import inventory.v1.InventoryServiceGrpc;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.stub.StreamObserver;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.Function;

/** A checkout with the generated stubs alone, which the client's speed is compared with. */
final class PlainStub implements AutoCloseable {
  private final Style style;
  private final Sale sale;
  private final ManagedChannel channel;
  private final InventoryServiceGrpc.InventoryServiceBlockingStub blocking;
  private final InventoryServiceGrpc.InventoryServiceStub async;

  PlainStub(Style style, String address, Sale sale) {
    this.style = style;
    this.sale = sale;
    channel = Grpc.newChannelBuilder(address, InsecureChannelCredentials.create()).build();
    blocking = InventoryServiceGrpc.newBlockingStub(channel);
    async = InventoryServiceGrpc.newStub(channel);
  }

  CompletableFuture<Boolean> checkOut(String id) {
    var order =
        ReserveRequest.newBuilder()
            .setCatalog(sale.catalog())
            .setReservationId(id)
            .addItems(Item.newBuilder().setSku(sale.sku()).setQuantity(1))
            .setHold(com.google.protobuf.Duration.newBuilder().setSeconds(Buyers.HOLD.toSeconds()));
    var payment = ConfirmRequest.newBuilder().setCatalog(sale.catalog()).setReservationId(id);
    return call(blocking::reserve, async::reserve, order.build())
        .thenCompose(
            answer ->
                answer.getOutcome() == Outcome.OUTCOME_RESERVED
                    ? call(blocking::confirm, async::confirm, payment.build()).thenApply(r -> true)
                    : CompletableFuture.completedFuture(false));
  }

  private <Q, R> CompletableFuture<R> call(
      Function<Q, R> block, BiConsumer<Q, StreamObserver<R>> start, Q request) {
    return style.call(
        () -> block.apply(request),
        () -> {
          var future = new CompletableFuture<R>();
          start.accept(request, new Completer<>(future));
          return future;
        });
  }

  @Override
  public void close() {
    channel.shutdownNow();
  }

  private record Completer<R>(CompletableFuture<R> future) implements StreamObserver<R> {
    @Override
    public void onNext(R response) {
      future.complete(response);
    }

    @Override
    public void onError(Throwable error) {
      future.completeExceptionally(error);
    }

    @Override
    public void onCompleted() {}
  }
}
