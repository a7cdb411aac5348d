"""Turns a catalog's arguments into what is sent."""

import secrets
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import lru_cache
from typing import TypeAlias, TypedDict

from google.protobuf.duration_pb2 import Duration

from . import pb
from ._batches import Job
from ._errors import invalid

#: Quantities by SKU, or lines that say more, such as their seats or alternatives.
Cart: TypeAlias = Mapping[str, int] | Iterable[pb.Item]
MAPPINGS = (dict, Mapping)  # The test for the first is much quicker.


class OrderOptions(TypedDict, total=False):
    """The keywords of `reserve`."""

    id: str | None
    """Names the reservation and makes retries safe. The default is a random one, which a crash would lose."""
    buyer: str | None
    """Required where a per-buyer limit applies."""
    hold: timedelta | None
    """How long the units are held for `confirm`. Without it they are sold at once."""
    wait: timedelta | None
    """How long the cart may stay on the waiting list. It needs `hold` and `buyer`."""
    metadata: Mapping[str, str] | None
    """Your own facts, such as a price: at most 16 keys and 1 KiB."""
    replaces: str | None
    """A live hold to swap for this cart."""
    exchange: pb.Exchange | None
    """Sold units to give back for this cart."""
    from_hold: str | None
    """A live hold to take the units from, such as a promoter's block."""
    override: bool
    """Marks an order by staff, which ignores times, pauses and limits."""
    is_retry: bool
    """Says that an earlier call with this id had an unknown outcome."""


def new_id() -> str:
    """Returns a random id, for a checkout that stores its id before it reserves."""
    return secrets.token_hex(16)


def order(
    catalog: str,
    cart: Cart,
    /,
    *,
    id: str | None = None,
    buyer: str | None = None,
    hold: timedelta | None = None,
    wait: timedelta | None = None,
    metadata: Mapping[str, str] | None = None,
    replaces: str | None = None,
    exchange: pb.Exchange | None = None,
    from_hold: str | None = None,
    override: bool = False,
    is_retry: bool = False,
) -> Job:
    if id is None:
        if is_retry:
            raise invalid("a retry needs the id of the call that it repeats")
        id = new_id()
    request = pb.ReserveRequest(catalog=catalog, reservation_id=id)
    if isinstance(cart, MAPPINGS):
        for sku, quantity in cart.items():
            request.items.add(sku=sku, quantity=quantity)
        lines = len(cart)
    else:
        request.items.extend(cart)
        lines = count_lines(request.items)
    # Each field costs time even if it is empty, so only those that are given are set.
    if buyer:
        request.buyer_id = buyer
    if hold is not None:
        request.hold.CopyFrom(duration(hold))
    if wait is not None:
        request.wait.CopyFrom(duration(wait))
    if metadata:
        request.metadata.update(metadata)
    if replaces:
        request.replaces = replaces
    if exchange is not None:
        request.exchange.CopyFrom(exchange)
        lines += count_lines(exchange.items)
    if from_hold:
        request.from_hold = from_hold
    if override or is_retry:
        request.override, request.is_retry = override, is_retry
    return Job(catalog, id, request, lines)


def payment(catalog: str, id: str, reacquire: bool, metadata: Mapping[str, str] | None) -> Job:
    if reacquire or metadata:
        return Job(catalog, id, pb.Confirmation(reservation_id=id, reacquire=reacquire, metadata=metadata), 0)
    return Job(catalog, id, None, 0)


def count_lines(items: Iterable[pb.Item]) -> int:
    return sum(1 + len(item.alternatives) + len(item.seats) for item in items)


@lru_cache(maxsize=64)
def duration(length: timedelta) -> Duration:
    if not isinstance(length, timedelta):
        raise TypeError(f"a hold or a wait must be a timedelta, not {length!r}")
    message = Duration()
    message.FromTimedelta(length)
    return message


def wanted_events(request: pb.ReadEventsRequest, page: pb.ReadEventsResponse) -> list[pb.Event]:
    """A replica of the previous release sends every kind of event."""
    return [event for event in page.events if not request.kinds or event.kind in request.kinds]
