package io.github.inventoryd;

import inventory.v1.Inventory.Outcome;
import inventory.v1.Inventory.Refusal;
import inventory.v1.Inventory.Reservation;
import inventory.v1.Inventory.ReserveResponse;

/** The sale refused a cart, and no units were taken. */
public final class RefusalException extends InventoryException {
  private static final long serialVersionUID = 1;

  private final String id;
  private final ReserveResponse response;

  RefusalException(String id, ReserveResponse response) {
    super(describe(response), null);
    this.id = id;
    this.response = response;
  }

  private static String describe(ReserveResponse response) {
    String sku = response.getRefusal().getSku();
    return response.getOutcome() + (sku.isEmpty() ? "" : " for SKU \"" + sku + "\"");
  }

  /** Returns the order's id. */
  public String id() {
    return id;
  }

  /** Returns the kind of refusal, such as {@code OUTCOME_SOLD_OUT}. */
  public Outcome outcome() {
    return response.getOutcome();
  }

  /** Returns what stood in the way: the SKU with its counts, a limit, or seats that are taken. */
  public Refusal refusal() {
    return response.getRefusal();
  }

  /** Returns the reservation that has ended, for {@code OUTCOME_ENDED}. */
  public Reservation reservation() {
    return response.getReservation();
  }

  /** Returns whether another attempt needs a new id. */
  public boolean isFinal() {
    return refusal().getFinal() || outcome() == Outcome.OUTCOME_ENDED;
  }
}
