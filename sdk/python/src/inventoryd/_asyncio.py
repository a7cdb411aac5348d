"""Runs the client's logic on an event loop."""

import asyncio
import contextvars
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, cast

import grpc
from google.protobuf.message import Message

from ._core import Core
from ._runtime import ChannelClosedError, Metadata, Options


def raise_if_closed(error: BaseException) -> None:
    """Closing a channel cancels its calls, which must not look as if their tasks had been cancelled."""
    task = asyncio.current_task()
    if not (task and task.cancelling()):
        raise ChannelClosedError from error


class AsyncRuntime:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()  # The loop keeps only weak references.
        self.waiter: Callable[[], asyncio.Future[None]] = asyncio.Future
        self._loop: asyncio.AbstractEventLoop | None = None

    def check_caller(self) -> None:
        # gRPC would send the call on the first loop, and raise on this one although the call took effect.
        if (loop := asyncio.get_running_loop()) is not self._loop:
            if self._loop:
                raise RuntimeError("this AsyncClient belongs to another event loop: make one for each loop")
            self._loop = loop

    def open(self, address: str, tls: grpc.ChannelCredentials | None, options: Options) -> grpc.aio.Channel:
        return grpc.aio.secure_channel(address, tls, options) if tls else grpc.aio.insecure_channel(address, options)

    async def close(self, channel: grpc.aio.Channel) -> None:
        await channel.close(None)

    async def unary(self, stub: Any, request: Message, seconds: float | None, metadata: Metadata) -> Message | None:
        try:
            return cast("Message | None", await stub(request, timeout=seconds, metadata=metadata))
        except (asyncio.CancelledError, grpc.aio.UsageError) as error:
            raise_if_closed(error)
            raise

    async def stream(self, stub: Any, request: Message, metadata: Metadata) -> AsyncGenerator[Message, None]:
        call = stub(request, metadata=metadata)
        try:
            while (message := await call.read()) is not grpc.aio.EOF:
                yield message
        except (asyncio.CancelledError, grpc.aio.UsageError) as error:
            raise_if_closed(error)
            raise
        finally:
            call.cancel()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def wake(self, waiters: list[asyncio.Future[None]]) -> None:
        for waiter in waiters:
            if not waiter.cancelled():
                waiter.set_result(None)

    async def give_way(self) -> None:
        """A new sender's task is behind them on the loop already."""

    def spawn(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        # A batch belongs to no single caller, so it gets no caller's context.
        task = asyncio.create_task(work(), name="inventoryd", context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


class AsyncCaller:
    def __init__(self, core: Core) -> None:
        self._unary, self._stream = core.unary, core.stream
