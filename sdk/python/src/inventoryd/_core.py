"""Each kind of call, from its first attempt to its result. Both clients run this code."""

import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from typing import cast

import grpc
from google.protobuf.message import Message

from . import _forks, _methods, pb
from ._batcher import Batcher
from ._batches import Job
from ._errors import RefusalError
from ._methods import METHODS, R
from ._replicas import Replicas
from ._retry import Attempts, Failure
from ._runtime import Runtime

ATTEMPT_TIMEOUT, RETRY_FOR = 5.0, 30.0
#: gRPC takes a far later deadline, such as infinity, for one that has passed.
LONGEST_TIMEOUT = 1e8
ACCEPTED = pb.OUTCOME_RESERVED, pb.OUTCOME_WAITING
RETRY_MARK = (("grpc-previous-rpc-attempts", "1"),)
ENDED_EARLY = Failure(grpc.StatusCode.UNAVAILABLE, "the stream ended early")

#: The connections of this process's parent, which freeing them could end.
_inherited: list[Replicas] = []


class Core:
    def __init__(
        self,
        new_runtime: Callable[[], Runtime],
        addresses: str | Sequence[str],
        token: str | None,
        tls: bool | grpc.ChannelCredentials,
        attempt_timeout: float,
        retry_for: float,
    ) -> None:
        if not (attempt_timeout > 0 and retry_for >= 0):
            raise ValueError("attempt_timeout must be above zero, and retry_for at least zero")
        if not isinstance(tls, bool | grpc.ChannelCredentials):
            raise TypeError("tls must be True, False or the result of grpc.ssl_channel_credentials")
        self._new_runtime, self._token = new_runtime, token
        self._addresses = [addresses] if isinstance(addresses, str) else list(addresses)
        self._tls = grpc.ssl_channel_credentials() if tls is True else tls or None
        self._attempt_timeout, self._retry_for = min(attempt_timeout, LONGEST_TIMEOUT), retry_for
        self._start()
        _forks.clients.add(self)

    def _start(self) -> None:
        self._runtime = self._new_runtime()
        self._replicas = Replicas(self._runtime, self._addresses, self._token, self._tls)
        self._batcher = Batcher(self._runtime, self._replicas, self._attempt_timeout)

    def is_inside_grpc(self) -> bool:
        return self._replicas.is_inside_grpc()

    def leave_parent(self) -> None:
        """A forked process starts afresh, because the connections and the queued calls are its parent's."""
        _inherited.append(self._replicas)
        self._start()

    async def close(self) -> None:
        _forks.clients.discard(self)
        await self._replicas.close()

    async def check_out(self, job: Job) -> pb.Reservation:
        """Sends an order or a payment until it has an answer."""
        self._runtime.check_caller()
        attempts = None
        await self._batcher.attempt(job, True)
        while isinstance(outcome := job.outcome, Failure):
            request = job.entry if job.entry and job.is_order else pb.ConfirmRequest(reservation_id=job.id)
            attempts = attempts or self._attempts(request)
            await self._prepare_retry(attempts, outcome, request)
            # A retry shares no batch with other catalogs, in case one of those caused the failure.
            await self._batcher.attempt(job, False)
        if isinstance(outcome, pb.Reservation):
            return outcome
        if outcome.outcome not in ACCEPTED:
            raise RefusalError(job.id, outcome)
        return outcome.reservation

    async def unary(self, request: Message, request_type: type[Message], response_type: type[R]) -> R:
        self._runtime.check_caller()
        request = _methods.checked_copy(request, request_type)
        attempts, seconds = self._attempts(request), None if _methods.takes_long(request) else self._attempt_timeout
        while True:
            replica = self._replicas.pick()
            # Payments have no is_retry, and the caller relies on each entry's not_applied.
            marked = attempts.in_doubt and isinstance(request, pb.BatchConfirmRequest)
            outcome = await self._replicas.unary(replica, request, seconds, RETRY_MARK if marked else ())
            replica.note(outcome)
            if not isinstance(outcome, Failure):
                return cast("R", outcome)
            await self._prepare_retry(attempts, outcome, request)

    async def stream(
        self, request: Message, request_type: type[Message], response_type: type[R]
    ) -> AsyncGenerator[R, None]:
        self._runtime.check_caller()
        request = _methods.checked_copy(request, request_type)
        attempts = self._attempts(request)
        while True:
            replica, opened, delivered, resumable = self._replicas.pick(), time.monotonic(), False, True
            failure = ENDED_EARLY if _methods.is_endless(request) else None
            async with aclosing(self._replicas.stream(replica, request)) as outcomes:
                async for outcome in outcomes:
                    if isinstance(outcome, Failure):
                        failure = outcome
                    else:
                        delivered, resumable = True, _methods.resume_after(request, outcome)
                        yield cast("R", outcome)
            replica.note(failure)
            if failure is None:
                return
            # If the stream was working, this is a new outage. A quiet one works if it outlasts any timeout.
            if delivered or time.monotonic() - opened > 2 * self._attempt_timeout:
                attempts = Attempts(self._retry_for if resumable else 0, attempts.level, attempts.id)
                attempts.in_doubt = delivered and attempts.writes
            await self._prepare_retry(attempts, failure, request)

    def _attempts(self, request: Message) -> Attempts:
        level = METHODS[type(request)].level
        id = getattr(request, "request_id", "") or getattr(request, "reservation_id", "")
        in_doubt = any(order.is_retry for order in _methods.orders_in(request))
        return Attempts(self._retry_for, level, id, in_doubt)

    async def _prepare_retry(self, attempts: Attempts, failure: Failure, request: Message) -> None:
        await self._runtime.sleep(attempts.pause_after(failure))
        if attempts.in_doubt:
            for order in _methods.orders_in(request):
                order.is_retry = True
