"""How orders and payments travel together: a batch's limits, its request and its answer."""

from collections import deque
from typing import TypeAlias

from google.protobuf.message import Message
from grpc import StatusCode

from . import pb
from ._errors import FailureError
from ._methods import copy
from ._retry import INTERRUPTED, MALFORMED, Failure
from ._runtime import Waiter

MAX_ENTRIES, MAX_LINES, MAX_BYTES = 5000, 10_000, 4 << 20
FRAMING = 5  # The most bytes that a batch adds to an entry.

OLDER_REPLICA = Failure(
    StatusCode.UNAVAILABLE, "the replica is too old to take payments for several catalogs at once", not_applied=True
)

Entry: TypeAlias = pb.ReserveRequest | pb.ConfirmRequest
Outcome: TypeAlias = pb.ReserveResponse | pb.Reservation | Failure


class Job:
    """One attempt at an entry."""

    __slots__ = ("catalog", "entry", "lines", "outcome", "size", "waiter")
    waiter: Waiter

    def __init__(self, catalog: str, entry: Entry, lines: int) -> None:
        self.catalog, self.entry, self.lines = catalog, entry, lines
        self.size = entry.ByteSize() + FRAMING
        self.outcome: Outcome = INTERRUPTED
        if lines > MAX_LINES or self.size > MAX_BYTES:
            message = f"a call may have {MAX_LINES} lines and {MAX_BYTES} bytes, not {lines} and {self.size}"
            raise FailureError(StatusCode.INVALID_ARGUMENT, message, pb.ERROR_REASON_INVALID_ARGUMENT)


def take(waiting: deque[Job]) -> list[Job]:
    """Removes the jobs of the next batch, and drops those whose caller has gone."""
    jobs: list[Job] = []
    lines = size = 0
    while waiting and len(jobs) < MAX_ENTRIES:
        job = waiting[0]
        if not job.waiter.abandoned():
            lines += job.lines
            size += job.size
            if lines > MAX_LINES or size > MAX_BYTES:
                break
            jobs.append(job)
        waiting.popleft()
    return jobs


def request_for(jobs: list[Job]) -> Message:
    """The jobs are all orders or all payments."""
    orders = [job.entry for job in jobs if isinstance(job.entry, pb.ReserveRequest)]
    if orders:
        return pb.BatchReserveRequest(requests=orders)
    payments = [job.entry for job in jobs if isinstance(job.entry, pb.ConfirmRequest)]
    catalog = jobs[0].catalog
    if any(job.catalog != catalog for job in jobs):
        return pb.BatchConfirmRequest(requests=payments)
    if not any(payment.reacquire or payment.metadata for payment in payments):
        return pb.BatchConfirmRequest(catalog=catalog, reservation_ids=[payment.reservation_id for payment in payments])
    request = pb.BatchConfirmRequest(catalog=catalog)
    for payment in payments:
        request.confirmations.add(
            reservation_id=payment.reservation_id, reacquire=payment.reacquire, metadata=payment.metadata
        )
    return request


def settle(jobs: list[Job], request: Message, answer: Message | Failure) -> str | None:
    """Gives each job its outcome. It returns the shard that the answer names, if the call succeeded."""
    if isinstance(answer, pb.BatchReserveResponse | pb.BatchConfirmResponse) and len(answer.results) == len(jobs):
        results: list[pb.BatchReserveResult | pb.BatchConfirmResult] = list(answer.results)
        for job, result in zip(jobs, results, strict=True):
            if (field := result.WhichOneof("result")) is None:
                job.outcome = MALFORMED
            elif field == "error":
                job.outcome = Failure.of_entry(result.error)
            else:
                # A part of a message keeps the whole in memory, and a caller may keep its result for long.
                job.outcome = getattr(result, field) if len(jobs) == 1 else copy(getattr(result, field))
        return answer.shard
    failure = answer if isinstance(answer, Failure) else MALFORMED
    # The previous release ignores the field requests, and takes the call to be about the default catalog.
    ignored = failure.code == StatusCode.PERMISSION_DENIED or answer == pb.BatchConfirmResponse()
    if ignored and isinstance(request, pb.BatchConfirmRequest) and request.requests:
        failure = OLDER_REPLICA
    for job in jobs:
        job.outcome = failure
    return None
