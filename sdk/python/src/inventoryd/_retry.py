"""The retry rule: what a failed attempt proves, and whether to make another."""

import random
import time
from dataclasses import dataclass, replace
from typing import Self, cast

import grpc
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status
from grpc import StatusCode

from . import pb
from ._errors import FailureError, UnknownOutcomeError

FIRST_BACKOFF, MAX_BACKOFF = 0.01, 0.5

#: Every attempt of a call must have met these, so they settle its outcome.
CONCLUSIVE = {
    pb.ERROR_REASON_INVALID_ARGUMENT,
    pb.ERROR_REASON_SKU_EXISTS,
    pb.ERROR_REASON_ID_REUSED,
    pb.ERROR_REASON_WRONG_STATE,
    pb.ERROR_REASON_INSUFFICIENT_STOCK,
    pb.ERROR_REASON_STALE_COUNT,
    pb.ERROR_REASON_RETURN_EXCEEDS_SOLD,
    pb.ERROR_REASON_SHIPMENT_EXCEEDS_SOLD,
}

#: gRPC's words for a call that found no connection. Any other words leave the call in doubt, which is safe.
NO_CONNECTION = ("connections to all backends failing", "errors resolving", "DNS resolution failed")

CODES = {code.value[0]: code for code in StatusCode}
REASONS, STATES = dict(pb.ErrorReason.items()), dict(pb.State.items())


@dataclass(frozen=True, slots=True)
class Failure:
    """A failed attempt. It is no exception, because all the callers in a batch may share it."""

    code: StatusCode
    message: str
    reason: pb.ErrorReason.ValueType = pb.ERROR_REASON_UNSPECIFIED
    state: pb.State.ValueType = pb.STATE_UNSPECIFIED
    not_applied: bool = False
    sent: bool = True

    @classmethod
    def of_entry(cls, error: pb.Error) -> Self:
        code = CODES.get(error.code, StatusCode.UNKNOWN)
        return cls(code, error.message, error.reason, error.state, error.not_applied)

    @classmethod
    def of_call(cls, error: grpc.RpcError) -> Self:
        call = cast(grpc.Call, error)
        bare = cls(call.code(), call.details() or "")
        for key, value in call.trailing_metadata() or ():
            if key == "grpc-status-details-bin":
                return bare._with_details(cast(bytes, value))
        return replace(bare, sent=bare.code != StatusCode.UNAVAILABLE or not bare.message.startswith(NO_CONNECTION))

    def _with_details(self, details: bytes) -> Self:
        info = ErrorInfo()
        try:
            status = Status.FromString(details)
            ours = any(detail.Unpack(info) and info.domain == "inventory.v1" for detail in status.details)
        except DecodeError:
            return replace(self, code=StatusCode.INTERNAL)
        if status.code != self.code.value[0]:  # A proxy has changed the code, so neither can be trusted.
            return replace(self, code=StatusCode.INTERNAL)
        if not ours:
            return self
        return replace(
            self,
            reason=REASONS.get(info.reason, pb.ERROR_REASON_UNSPECIFIED),
            state=STATES.get(info.metadata["state"], pb.STATE_UNSPECIFIED),
            not_applied=info.metadata["outcome"] == "not_applied",
        )

    @property
    def transient(self) -> bool:
        if self.code in (StatusCode.INTERNAL, StatusCode.UNKNOWN, StatusCode.CANCELLED):
            return not self.reason  # This is how proxies report a stream that broke.
        return self.code in (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED) or self.reason in (
            pb.ERROR_REASON_OVERLOADED,
            pb.ERROR_REASON_FORMAT_TOO_NEW,  # In a rolling upgrade, another replica can read the format.
        )

    def error(self) -> FailureError:
        return FailureError(self.code, self.message, self.reason, self.state)


CLOSED = Failure(StatusCode.FAILED_PRECONDITION, "the client is closed", sent=False)
FORKED = Failure(
    StatusCode.FAILED_PRECONDITION,
    "this process was forked while gRPC was in use: fork before the first call, or use the start method spawn",
    sent=False,
)
INTERRUPTED = Failure(StatusCode.CANCELLED, "the call was interrupted")
MALFORMED = Failure(StatusCode.INTERNAL, "the answer does not match the request", pb.ERROR_REASON_INTERNAL)


@dataclass(slots=True)
class Attempts:
    """The history of one call."""

    retry_for: float
    level: MethodOptions.IdempotencyLevel.ValueType
    id: str = ""
    #: Whether some attempt may have taken effect.
    in_doubt: bool = False
    _first_failure: float | None = None
    _backoff: float = 0

    @property
    def writes(self) -> bool:
        return self.level != MethodOptions.NO_SIDE_EFFECTS

    def pause_after(self, failure: Failure) -> float:
        """Returns the seconds to wait before the next attempt, or raises the caller's error."""
        if failure.sent and not failure.not_applied and self.writes:
            self.in_doubt = True
        now = time.monotonic()
        if self._first_failure is None:
            self._first_failure = now
        if failure.reason in CONCLUSIVE:
            raise failure.error()
        repeatable = self.level != MethodOptions.IDEMPOTENCY_UNKNOWN or not failure.sent
        if not (failure.transient and repeatable and now - self._first_failure < self.retry_for):
            raise UnknownOutcomeError(self.id, failure.error()) if self.in_doubt else failure.error()
        self._backoff = min(max(2 * self._backoff, FIRST_BACKOFF), MAX_BACKOFF)
        return random.uniform(self._backoff / 2, self._backoff)
