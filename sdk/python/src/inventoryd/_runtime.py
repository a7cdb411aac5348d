"""What differs between threads and asyncio.

The client's logic is written once, as coroutines that wait only through a Runtime. The blocking
runtime's coroutines block in place of suspending, so they run to their end with no event loop.
"""

from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Sequence
from typing import Any, Protocol

import grpc
from google.protobuf.message import Message

Metadata = tuple[tuple[str, str], ...]
Options = Sequence[tuple[str, int | str]]


class Waiter(Protocol):
    """One caller awaits it once, until the runtime wakes it. An asyncio.Future is one."""

    def __await__(self) -> Generator[Any, None, None]: ...

    def cancelled(self) -> bool:
        """Reports whether the caller has stopped waiting."""


class Runtime(Protocol):
    """A channel is a grpc.Channel or a grpc.aio.Channel, and a stub is what it gives for one RPC."""

    def check_caller(self) -> None:
        """Raises if the client cannot be used from here."""

    def open(self, address: str, tls: grpc.ChannelCredentials | None, options: Options) -> Any: ...

    async def close(self, channel: Any) -> None: ...

    async def unary(self, stub: Any, request: Message, seconds: float | None, metadata: Metadata) -> Message | None:
        """Raises grpc.RpcError if the call fails, and ChannelClosedError if closing the channel ended it."""

    def stream(self, stub: Any, request: Message, metadata: Metadata) -> AsyncGenerator[Message, None]:
        """Raises as unary does. Closing the generator cancels the call."""

    async def sleep(self, seconds: float) -> None: ...

    def spawn(self, work: Callable[[], Coroutine[None, None, None]]) -> None: ...

    @property
    def waiter(self) -> Callable[[], Waiter]: ...

    def wake(self, waiters: list[Any]) -> None: ...

    async def give_way(self) -> None:
        """Lets the callers that have been woken run first, so that their next calls join one batch."""


class ChannelClosedError(Exception):
    pass
