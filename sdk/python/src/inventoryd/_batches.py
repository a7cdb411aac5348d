"""How orders and payments travel together: a batch's limits, its request and its answer."""

from collections import deque
from dataclasses import replace
from typing import Any, TypeAlias, cast

from google.protobuf.message import Message
from grpc import StatusCode

from . import pb
from ._errors import invalid
from ._methods import copy
from ._retry import CONCLUSIVE, MALFORMED, Failure
from ._runtime import Waiter

MAX_ENTRIES, MAX_LINES, MAX_BYTES = 5000, 10_000, 4 << 20
#: The server also bounds a request's decoded size, which can be many times this. A larger entry goes alone.
MAX_SHARED_BYTES = 512 << 10
FRAMING = 20  # More than a batch adds to an entry, with its catalog and is_retry.

OLDER_REPLICA = Failure(StatusCode.UNAVAILABLE, "the replica is too old to take payments for several catalogs at once")

Outcome: TypeAlias = pb.ReserveResponse | pb.Reservation | Failure


class Job:
    """An order or a payment on its way. A payment that says no more than its id has no entry, which saves time."""

    __slots__ = ("catalog", "entry", "id", "is_order", "lines", "outcome", "size", "waiter")
    outcome: Outcome
    waiter: Waiter

    def __init__(self, catalog: str, id: str, entry: pb.ReserveRequest | pb.Confirmation | None, lines: int) -> None:
        self.catalog, self.id, self.entry, self.lines = catalog, id, entry, lines
        self.is_order = type(entry) is pb.ReserveRequest
        # Encoding also raises for a name or an id that is no valid text, which would fail the whole batch.
        self.size = FRAMING + len(str.encode(catalog)) + (entry.ByteSize() if entry else len(str.encode(id)))
        if lines > MAX_LINES or self.size > MAX_BYTES:
            raise invalid(f"a call may have {MAX_LINES} lines and {MAX_BYTES} bytes, not {lines} and {self.size}")


def take(waiting: deque[Job], most: int) -> list[Job]:
    """Removes the jobs of the next batch, and drops those whose caller has gone."""
    jobs: list[Job] = []
    lines = size = 0
    most = min(most, MAX_ENTRIES)
    while waiting and len(jobs) < most:
        job = waiting.popleft()
        if not job.waiter.cancelled():
            lines += job.lines
            size += job.size
            if lines > MAX_LINES or (size > MAX_SHARED_BYTES and jobs):
                waiting.appendleft(job)
                break
            jobs.append(job)
    return jobs


def request_for(jobs: list[Job]) -> Message:
    """The jobs are all orders or all payments."""
    if jobs[0].is_order:
        return pb.BatchReserveRequest(requests=cast("list[pb.ReserveRequest]", [job.entry for job in jobs]))
    catalog = jobs[0].catalog
    if not [job for job in jobs if job.entry or job.catalog != catalog]:
        return pb.BatchConfirmRequest(catalog=catalog, reservation_ids=[job.id for job in jobs])
    payments = [cast("pb.Confirmation", job.entry or pb.Confirmation(reservation_id=job.id)) for job in jobs]
    if all(job.catalog == catalog for job in jobs):
        return pb.BatchConfirmRequest(catalog=catalog, confirmations=payments)
    request = pb.BatchConfirmRequest()
    for job, payment in zip(jobs, payments, strict=True):
        request.requests.add(
            catalog=job.catalog, reservation_id=job.id, reacquire=payment.reacquire, metadata=payment.metadata
        )
    return request


def settle(jobs: list[Job], request: Message, answer: Message | Failure) -> str | None:
    """Gives each job its outcome. It returns the shard that the answer names, if the call succeeded."""
    if isinstance(answer, pb.BatchReserveResponse | pb.BatchConfirmResponse) and len(answer.results) == len(jobs):
        field = "response" if jobs[0].is_order else "reservation"
        results: list[Any] = list(answer.results)
        for job, result in zip(jobs, results, strict=True):
            if result.HasField(field):
                # A part of a message keeps the whole in memory, and a caller may keep its result for long.
                job.outcome = copy(getattr(result, field))
            else:
                job.outcome = Failure.of_entry(result.error) if result.HasField("error") else MALFORMED
        return answer.shard
    failure = answer if isinstance(answer, Failure) else MALFORMED
    # The previous release ignores the field requests, and takes the call to be about the default catalog.
    ignored = failure.code == StatusCode.PERMISSION_DENIED or answer == pb.BatchConfirmResponse()
    if ignored and isinstance(request, pb.BatchConfirmRequest) and request.requests:
        failure = replace(OLDER_REPLICA, not_applied=failure.not_applied or not isinstance(answer, Failure))
    elif failure.reason in CONCLUSIVE and len(jobs) > 1:
        # The reason may be another entry's, so it says nothing about an entry's earlier attempts.
        failure = replace(failure, reason=pb.ERROR_REASON_UNSPECIFIED)
    for job in jobs:
        job.outcome = failure
    return None
