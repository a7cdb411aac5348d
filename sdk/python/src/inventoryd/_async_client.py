"""The client for asyncio."""

from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import aclosing
from typing import Self, Unpack

import grpc

from . import _requests, pb
from ._api import AsyncApi
from ._asyncio import AsyncRuntime
from ._core import ATTEMPT_TIMEOUT, RETRY_FOR, Core
from ._requests import Cart, OrderOptions


class AsyncClient:
    """`Client` for the tasks of one event loop. It takes the same arguments.

    A call that is cancelled before its batch is sent is left out. Otherwise its outcome is unknown.
    """

    def __init__(
        self,
        addresses: str | Sequence[str],
        *,
        token: str | None = None,
        tls: bool | grpc.ChannelCredentials = False,
        attempt_timeout: float = ATTEMPT_TIMEOUT,
        retry_for: float = RETRY_FOR,
    ) -> None:
        self._core = Core(AsyncRuntime, addresses, token, tls, attempt_timeout, retry_for)
        self.api = AsyncApi(self._core)

    def catalog(self, name: str = "default") -> "AsyncCatalog":
        """Returns a cheap handle on a catalog, which need not exist yet."""
        return AsyncCatalog(name, self._core, self.api)

    async def close(self) -> None:
        """Ends the connections. A call that is under way fails, with an unknown outcome if it was sent."""
        await self._core.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncCatalog:
    """The calls of a checkout in one catalog. `AsyncClient.api` has all the others."""

    def __init__(self, name: str, core: Core, api: AsyncApi) -> None:
        self.name, self._core, self._api = name, core, api

    async def reserve(self, cart: Cart, **options: Unpack[OrderOptions]) -> pb.Reservation:
        """Takes every line of a cart or none, and raises RefusalError if the sale says no.

        With `wait`, the reservation may be in STATE_WAITING and have no units yet.
        """
        return await self._core.check_out(_requests.order(self.name, cart, **options))

    async def confirm(
        self, id: str, *, reacquire: bool = False, metadata: Mapping[str, str] | None = None
    ) -> pb.Reservation:
        """Turns a hold into a sale. With `reacquire` it may have expired, if its units are free."""
        return await self._core.check_out(_requests.payment(self.name, id, reacquire, metadata))

    async def release(self, id: str, *, reason: str = "") -> pb.Reservation:
        """Ends a hold or a wait, and stops an order with this id that is still on its way."""
        response = await self._api.release(pb.ReleaseRequest(catalog=self.name, reservation_id=id, reason=reason))
        return response.reservation

    async def events(
        self,
        cursor: str = "",
        *,
        follow: bool = False,
        from_end: bool = False,
        kinds: Iterable[pb.EventKind.ValueType] = (),
    ) -> AsyncGenerator[pb.Event, None]:
        """Yields the ledger's events after a cursor, each once and in order. With `follow` it waits for more."""
        request = pb.ReadEventsRequest(catalog=self.name, cursor=cursor, follow=follow, from_end=from_end, kinds=kinds)
        async with aclosing(self._api.read_events(request)) as pages:
            async for page in pages:
                for event in _requests.wanted_events(request, page):
                    yield event

    def watch_stock(self, *skus: str, prefix: str | None = None) -> AsyncGenerator[pb.WatchStockResponse, None]:
        """Yields the counts of some SKUs or of a prefix, and then their changes. After a break it yields all again."""
        return self._api.watch_stock(pb.WatchStockRequest(catalog=self.name, skus=skus, prefix=prefix))
