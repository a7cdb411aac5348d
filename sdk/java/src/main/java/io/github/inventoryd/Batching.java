package io.github.inventoryd;

import inventory.v1.Inventory.BatchConfirmRequest;
import inventory.v1.Inventory.BatchConfirmResponse;
import inventory.v1.Inventory.BatchConfirmResult;
import inventory.v1.Inventory.BatchReserveRequest;
import inventory.v1.Inventory.BatchReserveResponse;
import inventory.v1.Inventory.BatchReserveResult;
import inventory.v1.Inventory.ConfirmRequest;
import inventory.v1.Inventory.Confirmation;
import inventory.v1.Inventory.Item;
import inventory.v1.Inventory.Reservation;
import inventory.v1.Inventory.ReserveRequest;
import inventory.v1.Inventory.ReserveResponse;
import inventory.v1.InventoryServiceGrpc;
import io.grpc.MethodDescriptor;
import java.util.List;

/** How requests of type E become a batch Q, and how its response R is taken apart. */
interface Batching<E, Q, R> {
  MethodDescriptor<Q, R> method();

  /** Returns what the request counts towards a batch's limit of lines. */
  int lines(E request);

  Q join(List<E> requests);

  /** Returns whether a replica of an earlier release would not see the batch's entries. */
  default boolean needsNewReplica(Q batch) {
    return false;
  }

  int size(R response);

  String shard(R response);

  /** Ends the call with the answer at an index and returns null, or returns the failure there. */
  Failure deliver(R response, int index, Call<Reservation> call);

  /** Reserve as BatchReserve. */
  final class Orders
      implements Batching<ReserveRequest, BatchReserveRequest, BatchReserveResponse> {
    @Override
    public MethodDescriptor<BatchReserveRequest, BatchReserveResponse> method() {
      return InventoryServiceGrpc.getBatchReserveMethod();
    }

    @Override
    public int lines(ReserveRequest request) {
      return linesOf(request.getItemsList()) + linesOf(request.getExchange().getItemsList());
    }

    private static int linesOf(List<Item> items) {
      int lines = 0;
      for (Item item : items) {
        lines += 1 + item.getAlternativesCount() + item.getSeatsCount();
      }
      return lines;
    }

    @Override
    public BatchReserveRequest join(List<ReserveRequest> requests) {
      return BatchReserveRequest.newBuilder().addAllRequests(requests).build();
    }

    @Override
    public int size(BatchReserveResponse response) {
      return response.getResultsCount();
    }

    @Override
    public String shard(BatchReserveResponse response) {
      return response.getShard();
    }

    @Override
    public Failure deliver(BatchReserveResponse response, int index, Call<Reservation> call) {
      BatchReserveResult result = response.getResults(index);
      if (!result.hasResponse()) {
        return Failure.of(result.getError());
      }
      ReserveResponse answer = result.getResponse();
      switch (answer.getOutcome()) {
        case OUTCOME_RESERVED, OUTCOME_WAITING -> call.succeed(answer.getReservation());
        default -> call.endWith(new RefusalException(call.id, answer));
      }
      return null;
    }
  }

  /** Confirm as BatchConfirm. */
  final class Payments
      implements Batching<ConfirmRequest, BatchConfirmRequest, BatchConfirmResponse> {
    @Override
    public MethodDescriptor<BatchConfirmRequest, BatchConfirmResponse> method() {
      return InventoryServiceGrpc.getBatchConfirmMethod();
    }

    @Override
    public int lines(ConfirmRequest request) {
      return 1;
    }

    // The form for one catalog is smaller, and replicas of earlier releases know no other.
    @Override
    public BatchConfirmRequest join(List<ConfirmRequest> requests) {
      String catalog = requests.get(0).getCatalog();
      var batch = BatchConfirmRequest.newBuilder().setCatalog(catalog);
      for (ConfirmRequest request : requests) {
        if (!request.getCatalog().equals(catalog)) {
          return batch.clearConfirmations().addAllRequests(requests).build();
        }
        var confirmation =
            Confirmation.newBuilder()
                .setReservationId(request.getReservationId())
                .setReacquire(request.getReacquire());
        if (request.getMetadataCount() > 0) {
          confirmation.putAllMetadata(request.getMetadataMap());
        }
        batch.addConfirmations(confirmation);
      }
      return batch.build();
    }

    @Override
    public boolean needsNewReplica(BatchConfirmRequest batch) {
      return batch.getRequestsCount() > 0;
    }

    @Override
    public int size(BatchConfirmResponse response) {
      return response.getResultsCount();
    }

    @Override
    public String shard(BatchConfirmResponse response) {
      return response.getShard();
    }

    @Override
    public Failure deliver(BatchConfirmResponse response, int index, Call<Reservation> call) {
      BatchConfirmResult result = response.getResults(index);
      if (!result.hasReservation()) {
        return Failure.of(result.getError());
      }
      call.succeed(result.getReservation());
      return null;
    }
  }
}
