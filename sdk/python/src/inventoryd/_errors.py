"""The three ways in which a call can go wrong."""

import grpc
from google.protobuf import text_format

from . import pb


class InventoryError(Exception):
    """The base of the three errors. They ask for different actions, so catch them one by one."""


class RefusalError(InventoryError):
    """The sale refused the cart, and no units were taken."""

    def __init__(self, id: str, response: pb.ReserveResponse) -> None:
        super().__init__(id, response)
        self.id = id
        self.outcome = response.outcome
        #: The SKU that was refused, with its counts or its limit.
        self.refusal = response.refusal
        #: The reservation that has ended, for OUTCOME_ENDED.
        self.reservation = response.reservation if response.HasField("reservation") else None
        #: Whether another attempt needs a new id.
        self.final = response.refusal.final or response.outcome == pb.OUTCOME_ENDED

    def __str__(self) -> str:
        # A newer server may have outcomes that this client does not know.
        outcome = pb.Outcome.Name(self.outcome) if self.outcome in pb.Outcome.values() else "refused"
        return f"{outcome} {text_format.MessageToString(self.refusal, as_one_line=True)}".rstrip()


class FailureError(InventoryError):
    """The call failed and changed nothing."""

    def __init__(
        self,
        code: grpc.StatusCode,
        message: str,
        reason: pb.ErrorReason.ValueType = pb.ERROR_REASON_UNSPECIFIED,
        state: pb.State.ValueType = pb.STATE_UNSPECIFIED,
    ) -> None:
        super().__init__(code, message, reason, state)
        self.code = code
        self.message = message
        #: It is unspecified if the failure came from the network or a proxy.
        self.reason = reason
        #: The reservation's state, for ERROR_REASON_WRONG_STATE.
        self.state = state

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


class UnknownOutcomeError(InventoryError):
    """The call may have taken effect, or may still. To settle it, repeat it with `id`, and a reserve with is_retry."""

    def __init__(self, id: str, last: FailureError) -> None:
        super().__init__(id, last)
        #: The request id or else the reservation id. It is empty for a call that has neither.
        self.id = id
        #: The last attempt's failure, which says nothing about the attempts before it.
        self.last = last

    def __str__(self) -> str:
        return f"the outcome{f' for id {self.id!r}' if self.id else ''} is unknown after {self.last}"


def invalid(message: str) -> FailureError:
    return FailureError(grpc.StatusCode.INVALID_ARGUMENT, message, pb.ERROR_REASON_INVALID_ARGUMENT)
