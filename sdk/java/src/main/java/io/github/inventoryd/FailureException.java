package io.github.inventoryd;

import inventory.v1.Inventory.ErrorReason;
import inventory.v1.Inventory.State;
import io.grpc.Status;

/** The call failed, and changed nothing. */
public final class FailureException extends InventoryException {
  private static final long serialVersionUID = 1;

  private final Status.Code code;
  private final ErrorReason reason;
  private final State state;

  FailureException(Failure failure) {
    super(failure.describe(), failure.status().getCause());
    code = failure.status().getCode();
    reason = failure.reason();
    state = failure.state();
  }

  /** Returns the gRPC status code. */
  public Status.Code code() {
    return code;
  }

  /** Returns the server's reason, which is unspecified if the network or a proxy failed. */
  public ErrorReason reason() {
    return reason;
  }

  /** Returns the reservation's state, for {@code ERROR_REASON_WRONG_STATE}. */
  public State state() {
    return state;
  }
}
