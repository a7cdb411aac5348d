package driver;

import com.google.protobuf.Message;
import inventory.v1.Inventory.Reservation;
import io.github.inventoryd.FailureException;
import io.github.inventoryd.RefusalException;
import io.github.inventoryd.UnknownOutcomeException;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionException;

/** The JSON lines of the conformance suite, which protocol.go defines. */
final class Protocol {
  private Protocol() {}

  record Command(
      int tag, Settings client, List<List<Action>> steps, Sale sale, Ledger ledger, Watch watch) {}

  record Settings(
      List<String> addresses,
      String token,
      String caFile,
      String certFile,
      String keyFile,
      int attemptTimeoutMs,
      int retryForMs) {}

  record Action(Cart reserve, Payment confirm, Call call) {}

  record Cart(
      String catalog,
      String id,
      List<Line> items,
      String buyer,
      int holdMs,
      Map<String, String> metadata,
      boolean isRetry) {}

  record Line(String sku, long quantity, List<String> alternatives) {}

  record Payment(String catalog, String id) {}

  record Call(String method, String request) {}

  record Sale(String catalog, String sku, int buyers, int pauseMs, int forMs, boolean plain) {}

  record Ledger(String catalog, String cursor, boolean follow, boolean fromEnd) {}

  record Watch(String catalog, String sku, long untilTotal) {}

  static String text(String optional) {
    return optional == null ? "" : optional;
  }

  static <T> List<T> list(List<T> optional) {
    return optional == null ? List.of() : optional;
  }

  static Throwable unwrap(Throwable error) {
    return error instanceof CompletionException ? error.getCause() : error;
  }

  static Map<String, Object> ofReservation(Reservation r) {
    return Map.of("kind", "ok", "id", r.getReservationId(), "state", r.getStateValue());
  }

  static Map<String, Object> ofResponse(Message response) {
    String encoded = Base64.getEncoder().encodeToString(response.toByteArray());
    return Map.of("kind", "ok", "response", encoded);
  }

  static Map<String, Object> ofError(Throwable thrown) {
    Throwable error = unwrap(thrown);
    if (error instanceof RefusalException refusal) {
      return Map.of(
          "kind", "refused",
          "message", error.getMessage(),
          "id", refusal.id(),
          "outcome", refusal.outcome().getNumber(),
          "available", refusal.refusal().getAvailable());
    } else if (error instanceof FailureException failure) {
      return Map.of(
          "kind", "failed",
          "message", error.getMessage(),
          "code", failure.code().value(),
          "reason", failure.reason().getNumber(),
          "state", failure.state().getNumber());
    } else if (error instanceof UnknownOutcomeException unknown) {
      return Map.of("kind", "unknown", "message", error.getMessage(), "id", unknown.id());
    }
    return Map.of("kind", "crashed", "message", error.toString());
  }
}
