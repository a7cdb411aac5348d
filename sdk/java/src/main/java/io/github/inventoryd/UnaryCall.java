package io.github.inventoryd;

import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Message;
import inventory.v1.Inventory.BatchConfirmRequest;
import inventory.v1.Inventory.BatchReserveRequest;
import inventory.v1.Inventory.ReserveRequest;
import inventory.v1.Inventory.SetRulesRequest;
import io.grpc.MethodDescriptor;
import java.util.List;
import java.util.Set;

/** A call of any unary method, sent by itself. */
final class UnaryCall<Q extends Message, R> extends Call<R> {
  // These take longer on a larger store, so no attempt timeout suits them.
  private static final Set<String> UNTIMED =
      Set.of("Audit", "DeleteCatalog", "ListCatalogs", "ReadCopy", "WriteCopy", "FinishRestore");

  private final MethodDescriptor<Q, R> method;
  private final Q request;
  private volatile Attempt<Q, R> current;
  private volatile boolean sentInDoubt;

  UnaryCall(Transport transport, MethodDescriptor<Q, R> method, Q request) {
    super(transport, method, idOf(request), isRetry(request));
    if (method.getType() != MethodDescriptor.MethodType.UNARY) {
      throw new IllegalArgumentException(method.getBareMethodName() + " is a stream: use stream()");
    }
    this.method = method;
    this.request = request;
  }

  private static String idOf(Message request) {
    for (String name : List.of("request_id", "reservation_id")) {
      FieldDescriptor field = request.getDescriptorForType().findFieldByName(name);
      if (field != null && request.hasField(field)) {
        return (String) request.getField(field);
      }
    }
    return "";
  }

  private static boolean isRetry(Message request) {
    return request instanceof ReserveRequest order && order.getIsRetry()
        || request instanceof BatchReserveRequest batch
            && batch.getRequestsList().stream().anyMatch(ReserveRequest::getIsRetry);
  }

  @Override
  void attempt() {
    boolean untimed =
        UNTIMED.contains(method.getBareMethodName())
            || request instanceof SetRulesRequest rules && rules.hasPrefix();
    var attempt = new Attempt<>(transport, method, !untimed);
    current = attempt;
    if (!claim()) {
      return;
    }
    // One order that the caller marked puts a batch in doubt, but does not make the others retries.
    Q next = sentInDoubt ? asRetry(request) : request;
    if (sentInDoubt && request instanceof BatchConfirmRequest) {
      // The caller reads the entries, whose not_applied would otherwise cover only this attempt.
      attempt.markAsRetry();
    }
    attempt.send(next, this::succeed, this::onFailure);
  }

  private void onFailure(Failure failure) {
    sentInDoubt |= failure.maybeApplied();
    fail(failure);
  }

  /** Sets is_retry in every order that the request has. */
  @SuppressWarnings("unchecked") // The result has the class of the request.
  static <Q extends Message> Q asRetry(Q request) {
    if (request instanceof ReserveRequest order) {
      return (Q) order.toBuilder().setIsRetry(true).build();
    }
    if (request instanceof BatchReserveRequest batch) {
      var orders = batch.getRequestsList().stream().map(UnaryCall::asRetry).toList();
      return (Q) batch.toBuilder().clearRequests().addAllRequests(orders).build();
    }
    return request;
  }

  @Override
  void cancelAttempt() {
    if (current != null) {
      current.cancel();
    }
  }
}
