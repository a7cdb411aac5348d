package io.github.inventoryd;

import com.google.protobuf.Message;
import inventory.v1.Inventory.ReadEventsRequest;
import inventory.v1.Inventory.ReadEventsResponse;
import inventory.v1.Inventory.WatchSeatsRequest;
import inventory.v1.Inventory.WatchStockRequest;

/** Knows how each stream goes on after it has broken. */
final class Resumption {
  private Resumption() {}

  /** Returns whether the stream has no end, so that even the status OK means that it broke. */
  static boolean isEndless(Message request) {
    return request instanceof WatchStockRequest
        || request instanceof WatchSeatsRequest
        || request instanceof ReadEventsRequest ledger
            && ledger.getFollow()
            && ledger.getUntilSequence() == 0;
  }

  /** Gives a page of the ledger its last event's cursor, unless it has one of its own. */
  @SuppressWarnings("unchecked") // The result has the class of the message.
  static <R extends Message> R withCursor(R message) {
    if (message instanceof ReadEventsResponse page
        && page.getCursor().isEmpty()
        && page.getEventsCount() > 0) {
      String cursor = page.getEvents(page.getEventsCount() - 1).getCursor();
      return (R) page.toBuilder().setCursor(cursor).build();
    }
    return message;
  }

  /** Returns the request that goes on after a message. A watch starts again with the full state. */
  @SuppressWarnings("unchecked") // The result has the class of the request.
  static <Q extends Message> Q after(Q request, Message message) {
    if (request instanceof ReadEventsRequest ledger
        && message instanceof ReadEventsResponse page
        && !page.getCursor().isEmpty()) {
      var next = ledger.toBuilder().clearFromEnd().clearAfterSequence();
      return (Q) next.setCursor(page.getCursor()).build();
    }
    return request;
  }
}
