package io.github.inventoryd;

import com.google.protobuf.Any;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.rpc.ErrorInfo;
import inventory.v1.Inventory;
import inventory.v1.Inventory.ErrorReason;
import inventory.v1.Inventory.State;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.protobuf.StatusProto;
import java.io.IOException;
import java.util.Arrays;

/**
 * One failed attempt.
 *
 * @param maybeApplied whether the attempt may have taken effect, or may still
 * @param sent whether it may have left this process
 */
record Failure(Status status, ErrorReason reason, State state, boolean maybeApplied, boolean sent) {
  static final Failure CLOSED =
      local(Status.FAILED_PRECONDITION.withDescription("the client is closed"));

  /** Returns the failure of an attempt that was not sent. */
  static Failure local(Status status) {
    return unexplained(status, false);
  }

  static Failure local(Status status, ErrorReason reason) {
    return new Failure(status, reason, State.STATE_UNSPECIFIED, false, false);
  }

  static Failure invalid(String message) {
    return local(
        Status.INVALID_ARGUMENT.withDescription(message),
        ErrorReason.ERROR_REASON_INVALID_ARGUMENT);
  }

  /** Returns the failure of one entry of a batch. */
  static Failure of(Inventory.Error error) {
    Status status = Status.fromCodeValue(error.getCode()).withDescription(error.getMessage());
    return new Failure(status, error.getReason(), error.getState(), !error.getNotApplied(), true);
  }

  /** Assumes that a call that was sent may have applied, unless the server says otherwise. */
  static Failure of(Status status, Metadata trailers, boolean sent) {
    ErrorInfo info;
    try {
      info = errorInfo(status, trailers);
    } catch (InvalidProtocolBufferException | IllegalArgumentException garbled) {
      return unexplained(Status.INTERNAL.withDescription(status.getDescription()), sent);
    }
    return new Failure(
        status,
        named(info.getReason(), ErrorReason.ERROR_REASON_UNSPECIFIED),
        named(info.getMetadataOrDefault("state", ""), State.STATE_UNSPECIFIED),
        sent && !info.getMetadataOrDefault("outcome", "").equals("not_applied"),
        sent);
  }

  /** Returns a failure for which the server gave no reason. */
  static Failure unexplained(Status status, boolean sent) {
    return new Failure(
        status, ErrorReason.ERROR_REASON_UNSPECIFIED, State.STATE_UNSPECIFIED, sent, sent);
  }

  private static ErrorInfo errorInfo(Status status, Metadata trailers)
      throws InvalidProtocolBufferException {
    // This throws if the details cannot be read, or if a proxy has changed the status code.
    for (Any detail : StatusProto.fromStatusAndTrailers(status, trailers).getDetailsList()) {
      if (detail.is(ErrorInfo.class)) {
        ErrorInfo info = detail.unpack(ErrorInfo.class);
        if (info.getDomain().equals("inventory.v1")) {
          return info;
        }
      }
    }
    return ErrorInfo.getDefaultInstance();
  }

  private static <E extends Enum<E>> E named(String name, E otherwise) {
    return Arrays.stream(otherwise.getDeclaringClass().getEnumConstants())
        .filter(value -> value.name().equals(name))
        .findFirst()
        .orElse(otherwise);
  }

  /** Returns the same attempt with another status, and no reason. */
  Failure restated(Status other) {
    return new Failure(
        other, ErrorReason.ERROR_REASON_UNSPECIFIED, State.STATE_UNSPECIFIED, maybeApplied, sent);
  }

  /** Returns whether another attempt might succeed. */
  boolean isTransient() {
    return switch (status.getCode()) {
      case UNAVAILABLE, DEADLINE_EXCEEDED -> true;
      // Without a reason, this is how gRPC and proxies report a stream that broke.
      case INTERNAL, UNKNOWN, CANCELLED -> reason == ErrorReason.ERROR_REASON_UNSPECIFIED;
      // During a rolling upgrade, another replica can read a format that is too new for this one.
      default ->
          reason == ErrorReason.ERROR_REASON_OVERLOADED
              || reason == ErrorReason.ERROR_REASON_FORMAT_TOO_NEW;
    };
  }

  /** Returns whether every earlier attempt must have failed for the same reason. */
  boolean isConclusive() {
    return switch (reason) {
      case ERROR_REASON_INVALID_ARGUMENT,
          ERROR_REASON_SKU_EXISTS,
          ERROR_REASON_ID_REUSED,
          ERROR_REASON_WRONG_STATE,
          ERROR_REASON_INSUFFICIENT_STOCK,
          ERROR_REASON_STALE_COUNT,
          ERROR_REASON_RETURN_EXCEEDS_SOLD,
          ERROR_REASON_SHIPMENT_EXCEEDS_SOLD ->
          true;
      default -> false;
    };
  }

  String describe() {
    String description = status.getDescription();
    // For a refused connection or a bad certificate, gRPC itself says only "io exception".
    String cause = status.getCause() instanceof IOException io ? " (" + io.getMessage() + ")" : "";
    return status.getCode() + (description == null ? "" : ": " + description) + cause;
  }
}
