"""What the proto says about each RPC."""

from dataclasses import dataclass
from typing import Any, TypeVar

from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import Message

from . import pb

R = TypeVar("R", bound=Message)


@dataclass(frozen=True, slots=True)
class Method:
    path: str
    level: MethodOptions.IdempotencyLevel.ValueType
    streams: bool
    request: Any
    response: Any


#: Each RPC has a request type of its own.
METHODS: dict[type[Message], Method] = {
    getattr(pb, method.input_type.name): Method(
        f"/{method.containing_service.full_name}/{method.name}",
        method.GetOptions().idempotency_level,
        method.server_streaming,
        getattr(pb, method.input_type.name),
        getattr(pb, method.output_type.name),
    )
    for method in pb.DESCRIPTOR.services_by_name["InventoryService"].methods
}

LONG_CALLS = (
    pb.AuditRequest,
    pb.DeleteCatalogRequest,
    pb.ListCatalogsRequest,
    pb.ReadCopyRequest,
    pb.WriteCopyRequest,
    pb.FinishRestoreRequest,
)


def copy(message: R) -> R:
    twin = type(message)()
    twin.CopyFrom(message)
    return twin


def checked_copy(request: Message, expected: type[Message]) -> Message:
    """Returns a request that retries may change. One of another type would call another RPC."""
    if type(request) is not expected:
        raise TypeError(f"the request must be a {expected.__name__}, not a {type(request).__name__}")
    return copy(request)


def takes_long(request: Message) -> bool:
    """Reports whether the call's time grows with the store, so that no fixed timeout suits it."""
    if isinstance(request, pb.SetRulesRequest):
        return request.HasField("prefix")
    return isinstance(request, LONG_CALLS)


def is_endless(request: Message) -> bool:
    if isinstance(request, pb.ReadEventsRequest):
        return request.follow and not request.until_sequence
    return isinstance(request, pb.WatchStockRequest | pb.WatchSeatsRequest)


def orders_in(request: Message) -> list[pb.ReserveRequest]:
    if isinstance(request, pb.BatchReserveRequest):
        return list(request.requests)
    return [request] if isinstance(request, pb.ReserveRequest) else []


def resume_after(request: Message, delivered: Message) -> bool:
    """Makes a stream's request go on after a message. It reports whether that is possible."""
    if not (isinstance(request, pb.ReadEventsRequest) and isinstance(delivered, pb.ReadEventsResponse)):
        return is_endless(request)  # A watch starts again with the whole state.
    if cursor := delivered.cursor or (delivered.events[-1].cursor if delivered.events else ""):
        request.cursor = cursor
        request.from_end, request.after_sequence = False, 0  # These stand in place of a cursor.
    return True
