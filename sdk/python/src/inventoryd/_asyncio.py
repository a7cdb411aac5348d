"""Runs the client's logic on an event loop."""

import asyncio
import contextvars
from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Any, cast

import grpc
from google.protobuf.message import Message

from ._core import Core
from ._runtime import ChannelClosedError, Metadata, Options


class TaskWaiter:
    __slots__ = ("_future",)

    def __init__(self) -> None:
        self._future: asyncio.Future[None] = asyncio.Future()

    async def wait(self) -> None:
        await self._future

    def wake(self) -> None:
        if not self.abandoned():
            self._future.set_result(None)

    def abandoned(self) -> bool:
        return self._future.cancelled()


def raise_if_closed(error: BaseException) -> None:
    """Closing a channel cancels its calls, which must not look as if their tasks had been cancelled."""
    task = asyncio.current_task()
    if not (task and task.cancelling()):
        raise ChannelClosedError from error


class AsyncRuntime:
    waiter = TaskWaiter

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()  # The loop keeps only weak references.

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

    def spawn(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        # A batch belongs to no single caller, so it gets no caller's context.
        task = asyncio.create_task(work(), name="inventoryd", context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


class AsyncCaller:
    def __init__(self, core: Core) -> None:
        self._unary, self._stream = core.unary, core.stream
