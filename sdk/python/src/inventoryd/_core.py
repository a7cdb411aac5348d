"""Each kind of call, from its first attempt to its result. Both clients run this code."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import cast

import grpc
from google.protobuf.message import Message

from . import _methods, pb
from ._batcher import Batcher
from ._batches import Entry, Job
from ._errors import RefusalError
from ._methods import METHODS, R
from ._replicas import Replicas
from ._retry import Attempts, Failure
from ._runtime import Runtime

ATTEMPT_TIMEOUT, RETRY_FOR = 5.0, 30.0
ENDED_EARLY = Failure(grpc.StatusCode.UNAVAILABLE, "the stream ended early")


class Core:
    def __init__(
        self,
        runtime: Runtime,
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
        credentials = grpc.ssl_channel_credentials() if tls is True else tls or None
        self._runtime, self._attempt_timeout, self._retry_for = runtime, attempt_timeout, retry_for
        self._replicas = Replicas(runtime, [addresses] if isinstance(addresses, str) else addresses, token, credentials)
        self._batcher = Batcher(runtime, self._replicas, attempt_timeout)

    async def close(self) -> None:
        await self._replicas.close()

    async def reserve(self, catalog: str, order: pb.ReserveRequest, lines: int) -> pb.Reservation:
        response = cast("pb.ReserveResponse", await self._batched(catalog, order, lines))
        if response.outcome not in (pb.OUTCOME_RESERVED, pb.OUTCOME_WAITING):
            raise RefusalError(order.reservation_id, response)
        return response.reservation

    async def confirm(self, catalog: str, payment: pb.ConfirmRequest) -> pb.Reservation:
        return cast("pb.Reservation", await self._batched(catalog, payment, 0))

    async def _batched(self, catalog: str, entry: Entry, lines: int) -> Message:
        attempts = None
        while True:
            # A retry shares no batch with other catalogs, in case one of those caused the failure.
            outcome = await self._batcher.attempt(Job(catalog, entry, lines), share=attempts is None)
            if not isinstance(outcome, Failure):
                return outcome
            attempts = attempts or self._attempts(entry)
            await self._prepare_retry(attempts, outcome, entry)

    async def unary(self, request: Message, request_type: type[Message], response_type: type[R]) -> R:
        request = _methods.checked_copy(request, request_type)
        attempts, seconds = self._attempts(request), None if _methods.takes_long(request) else self._attempt_timeout
        while True:
            replica = self._replicas.pick()
            outcome = await self._replicas.unary(replica, request, seconds)
            replica.note(outcome)
            if not isinstance(outcome, Failure):
                return cast("R", outcome)
            await self._prepare_retry(attempts, outcome, request)

    async def stream(
        self, request: Message, request_type: type[Message], response_type: type[R]
    ) -> AsyncGenerator[R, None]:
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
                attempts = Attempts(self._retry_for if resumable else 0, attempts.level, attempts.id, attempts.in_doubt)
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
