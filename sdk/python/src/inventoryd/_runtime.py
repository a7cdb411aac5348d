"""What differs between threads and asyncio.

The client's logic is written once, as coroutines that wait only through a Runtime. The blocking
runtime's coroutines block in place of suspending, so they run to their end with no event loop.
"""

from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from typing import Any, Protocol

import grpc
from google.protobuf.message import Message

Metadata = tuple[tuple[str, str], ...]
Options = Sequence[tuple[str, int | str]]


class Waiter(Protocol):
    """Lets one caller wait until it is woken, once."""

    async def wait(self) -> None: ...

    def wake(self) -> None: ...

    def abandoned(self) -> bool:
        """Reports whether the caller was cancelled or interrupted."""


class Runtime(Protocol):
    """A channel is a grpc.Channel or a grpc.aio.Channel, and a stub is what it gives for one RPC."""

    def open(self, address: str, tls: grpc.ChannelCredentials | None, options: Options) -> Any: ...

    async def close(self, channel: Any) -> None: ...

    async def unary(self, stub: Any, request: Message, seconds: float | None, metadata: Metadata) -> Message | None:
        """Raises grpc.RpcError if the call fails, and ChannelClosedError if closing the channel ended it."""

    def stream(self, stub: Any, request: Message, metadata: Metadata) -> AsyncGenerator[Message, None]:
        """Raises as unary does. Closing the generator cancels the call."""

    async def sleep(self, seconds: float) -> None: ...

    def spawn(self, work: Callable[[], Coroutine[None, None, None]]) -> None: ...

    def waiter(self) -> Waiter: ...


class ChannelClosedError(Exception):
    pass
