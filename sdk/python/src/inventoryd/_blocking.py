"""Runs the client's logic in the caller's thread."""

import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator
from functools import partial
from typing import Any, TypeVar, cast

import grpc
from google.protobuf.message import Message

from ._core import Core
from ._methods import R
from ._runtime import ChannelClosedError, Metadata, Options
from ._turns import ThreadWaiter, Turns

T = TypeVar("T")


def run(work: Awaitable[T]) -> T:
    """Runs a coroutine that never suspends."""
    try:
        next(work.__await__())
    except StopIteration as end:
        return cast("T", end.value)
    raise AssertionError("the blocking client's logic tried to suspend")


class BlockingRuntime:
    def __init__(self) -> None:
        self._turns = Turns()
        self.waiter, self.wake = partial(ThreadWaiter, self._turns), self._turns.wake

    def check_caller(self) -> None:
        """Any thread may call."""

    async def give_way(self) -> None:
        waiter = self.waiter()
        waiter.get_ready()
        self.wake([waiter])
        await waiter

    def open(self, address: str, tls: grpc.ChannelCredentials | None, options: Options) -> grpc.Channel:
        return grpc.secure_channel(address, tls, options) if tls else grpc.insecure_channel(address, options)

    async def close(self, channel: grpc.Channel) -> None:
        channel.close()

    async def unary(self, stub: Any, request: Message, seconds: float | None, metadata: Metadata) -> Message | None:
        try:
            return cast("Message", stub(request, seconds, metadata))
        except ValueError as error:
            raise ChannelClosedError from error

    async def stream(self, stub: Any, request: Message, metadata: Metadata) -> AsyncGenerator[Message, None]:
        try:
            call = stub(request, None, metadata)
            try:
                for message in call:
                    yield message
            finally:
                call.cancel()
        except ValueError as error:
            raise ChannelClosedError from error

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251 (there is no event loop)

    def spawn(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        try:
            threading.Thread(target=lambda: run(work()), name="inventoryd", daemon=True).start()
        except RuntimeError:  # The process has run out of threads, and callers are waiting for this work.
            run(work())


class BlockingCaller:
    def __init__(self, core: Core) -> None:
        self._core = core

    def _unary(self, request: Message, request_type: type[Message], response_type: type[R]) -> R:
        return run(self._core.unary(request, request_type, response_type))

    def _stream(
        self, request: Message, request_type: type[Message], response_type: type[R]
    ) -> Generator[R, None, None]:
        messages = self._core.stream(request, request_type, response_type)
        try:
            while (message := run(anext(messages, None))) is not None:
                yield message
        finally:
            run(messages.aclose())
