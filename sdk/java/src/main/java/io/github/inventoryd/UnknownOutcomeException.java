package io.github.inventoryd;

/**
 * The client gave up on a call that may have taken effect, or may still. To settle it, repeat the
 * call with {@link #id}, and an order also with {@link Order#retry}.
 */
public final class UnknownOutcomeException extends InventoryException {
  private static final long serialVersionUID = 1;

  private final String id;
  private final FailureException last;

  UnknownOutcomeException(String id, Failure last) {
    super(
        "the outcome is unknown"
            + (id.isEmpty() ? "" : " for id \"" + id + "\"")
            + " after "
            + last.describe(),
        last.status().getCause());
    this.id = id;
    this.last = new FailureException(last);
  }

  /** Returns the request id or the reservation id. It is empty for a call that has neither. */
  public String id() {
    return id;
  }

  /** Returns why the client gave up, which says nothing about the earlier attempts. */
  public FailureException last() {
    return last;
  }
}
