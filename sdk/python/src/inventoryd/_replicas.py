"""The connections, and the choice among them."""

import re
import threading
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

import grpc
from google.protobuf.message import Message

from . import _forks
from ._methods import METHODS
from ._retry import CLOSED, FORKED, INTERRUPTED, MALFORMED, Failure
from ._runtime import ChannelClosedError, Metadata, Runtime

OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.max_receive_message_length", 64 << 20),  # The answer to ReadCopy is the largest.
    # gRPC does not mark a call that it resends by itself, although a proxy may have delivered the first copy.
    ("grpc.enable_retries", 0),
    ("grpc.service_config_disable_resolution", 1),
    # A host name may stand for several replicas.
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    # Only a ping tells a quiet stream from one whose replica has vanished.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 5000),
    ("grpc.http2.ping_timeout_ms", 5000),
    ("grpc.http2.max_pings_without_data", 0),
    # gRPC's own backoff grows to two minutes, which is longer than many a sale.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.min_reconnect_backoff_ms", 5000),  # Despite its name, this is how long connecting may take.
    ("grpc.use_local_subchannel_pool", 1),
]

ADDRESS = re.compile(r"(dns:(//[^/]*/)?)?(\[[^]]+]|[^\s:/,]+):(?P<port>[0-9]{1,5})|unix(-abstract)?:.+")
FIRST_REST, MAX_REST = 0.25, 30.0


class Replica:
    """One address. It rests after a failure, for longer each time until a call succeeds."""

    def __init__(self, address: str) -> None:
        parts = ADDRESS.fullmatch(address)
        if not parts or not 0 < int(parts["port"] or 1) < 1 << 16:
            raise ValueError(f"an address must be host:port, not {address!r}")
        self.address = address
        self.channel: Any = None
        self.stubs: dict[type[Message], Any] = {}
        self.in_flight = 0
        self.rests_until = 0.0
        self._rest = 0.0

    def note(self, outcome: object) -> None:
        if not (isinstance(outcome, Failure) and outcome.transient):
            self._rest = self.rests_until = 0
        elif (now := time.monotonic()) >= self.rests_until:
            self._rest = min(max(2 * self._rest, FIRST_REST), MAX_REST)
            self.rests_until = now + self._rest


class Replicas:
    """Makes single attempts. A channel opens at its first call, and so in the process and event loop that use it."""

    def __init__(
        self, runtime: Runtime, addresses: Sequence[str], token: str | None, tls: grpc.ChannelCredentials | None
    ) -> None:
        if not addresses:
            raise ValueError("an address is missing: give host:port")
        if token and not re.fullmatch(r"[!-~]+", token):
            raise ValueError("the token must be printable ASCII with no spaces or line ends")
        self._runtime, self._tls = runtime, tls
        self._metadata: Metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._all = [Replica(address) for address in addresses]
        self._lock = threading.Lock()
        self._streams: set[int] = set()
        #: Once this is set, every attempt ends with it.
        self._ended = FORKED if _forks.grpc_is_broken else None

    def is_inside_grpc(self) -> bool:
        # A channel for asyncio keeps a thread there even when it is idle.
        busy = any(replica.in_flight or isinstance(replica.channel, grpc.aio.Channel) for replica in self._all)
        return busy or bool(self._streams) or self._lock.locked()

    def pick(self) -> Replica:
        """Returns the replica with the fewest calls in flight, and one that rests only if all do."""
        if len(self._all) == 1:
            return self._all[0]
        now = time.monotonic()
        with self._lock:
            best = min(self._all, key=lambda replica: (replica.rests_until > now, replica.in_flight))
            self._all.remove(best)
            self._all.append(best)  # Equals take turns.
        return best

    def _stub(self, replica: Replica, request: Message) -> Any:
        """The caller holds the lock."""
        if (stub := replica.stubs.get(type(request))) is None:
            replica.channel = channel = replica.channel or self._runtime.open(replica.address, self._tls, OPTIONS)
            method = METHODS[type(request)]
            make = channel.unary_stream if method.streams else channel.unary_unary
            stub = make(method.path, method.request.SerializeToString, method.response.FromString)
            replica.stubs[type(request)] = stub
        return stub

    async def unary(
        self, replica: Replica, request: Message, seconds: float | None, headers: Metadata = ()
    ) -> Message | Failure:
        with self._lock:
            if self._ended:
                return self._ended
            stub = self._stub(replica, request)
            replica.in_flight += 1
        try:
            return await self._runtime.unary(stub, request, seconds, self._metadata + headers) or MALFORMED
        except grpc.RpcError as error:
            return Failure.of_call(error)
        except ChannelClosedError:
            return INTERRUPTED
        finally:
            with self._lock:
                replica.in_flight -= 1

    async def stream(self, replica: Replica, request: Message) -> AsyncGenerator[Message | Failure, None]:
        """Yields a stream's messages, and then its failure if it has one."""
        with self._lock:
            failure = self._ended
            stub = None if failure else self._stub(replica, request)
            self._streams.add(id(request))
        try:
            if not failure:
                async with aclosing(self._runtime.stream(stub, request, self._metadata)) as messages:
                    async for message in messages:
                        yield message
                return
        except grpc.RpcError as error:
            failure = Failure.of_call(error)
        except ChannelClosedError:
            failure = INTERRUPTED
        finally:
            # The garbage collector may run this in a thread that has the lock already.
            self._streams.discard(id(request))
        yield failure

    async def close(self) -> None:
        with self._lock:
            self._ended = CLOSED
            channels = [replica.channel for replica in self._all if replica.channel]
        for channel in channels:
            await self._runtime.close(channel)
