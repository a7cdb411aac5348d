package io.github.inventoryd;

/** The reason why a call has no result. Each subclass says what became of the call. */
public abstract sealed class InventoryException extends RuntimeException
    permits RefusalException, FailureException, UnknownOutcomeException {
  private static final long serialVersionUID = 1;

  InventoryException(String message, Throwable cause) {
    super(message, cause);
  }

  /** Records nothing, because the stack of the network's thread would tell the caller nothing. */
  @Override
  public final Throwable fillInStackTrace() {
    return this;
  }

  /** Records the stack of the thread that has waited for the call. */
  final InventoryException withStackTrace() {
    super.fillInStackTrace();
    return this;
  }
}
