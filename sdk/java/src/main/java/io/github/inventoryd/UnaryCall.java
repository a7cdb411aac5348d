package io.github.inventoryd;

import com.google.protobuf.Message;
import inventory.v1.Inventory.BatchConfirmRequest;
import inventory.v1.Inventory.BatchReserveRequest;
import inventory.v1.Inventory.ReserveRequest;
import inventory.v1.Inventory.SetRulesRequest;
import io.grpc.MethodDescriptor;
import java.util.Set;

/** A call of any unary method, sent by itself. */
final class UnaryCall<Q extends Message, R> extends Call<R> {
  // These take longer on a larger store, so no attempt timeout suits them.
  private static final Set<String> UNTIMED =
      Set.of("Audit", "DeleteCatalog", "ListCatalogs", "FinishRestore");

  private final MethodDescriptor<Q, R> method;
  private final Q request;
  private volatile Attempt<Q, R> current;

  UnaryCall(Transport transport, MethodDescriptor<Q, R> method, Q request) {
    super(transport, method, idOf(request), Fields.get(request, "is_retry") != null);
    if (method.getType() != MethodDescriptor.MethodType.UNARY) {
      throw new IllegalArgumentException(method.getBareMethodName() + " is a stream: use stream()");
    }
    this.method = method;
    this.request = request;
  }

  private static String idOf(Message request) {
    if (Fields.get(request, "request_id") instanceof String id) {
      return id;
    }
    return Fields.get(request, "reservation_id") instanceof String id ? id : "";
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
    boolean inDoubt = maybeApplied();
    if (inDoubt && request instanceof BatchConfirmRequest) {
      // The caller reads the entries, whose not_applied would otherwise cover only this attempt.
      attempt.markAsRetry();
    }
    attempt.send(inDoubt ? asRetry(request) : request, this::succeed, this::fail);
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
