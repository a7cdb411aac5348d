"""The blocking client."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Self, Unpack

import grpc

from . import _requests, pb
from ._api import Api
from ._blocking import BlockingRuntime, run
from ._core import ATTEMPT_TIMEOUT, RETRY_FOR, Core
from ._requests import Cart, OrderOptions


class Client:
    """A connection to one or more replicas, which any number of threads may share.

    Args:
        addresses: The host:port of each replica, of a name for them all, or of a proxy.
        token: A bearer token. Without TLS it travels in the clear.
        tls: True trusts gRPC's default roots. `grpc.ssl_channel_credentials` gives other roots, or mutual TLS.
        attempt_timeout: The seconds that a replica has to answer before the call is sent again.
        retry_for: The seconds for which a call or a stream is retried after its first failure.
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
        self._core = Core(BlockingRuntime, addresses, token, tls, attempt_timeout, retry_for)
        self.api = Api(self._core)

    def catalog(self, name: str = "default") -> "Catalog":
        """Returns a cheap handle on a catalog, which need not exist yet."""
        return Catalog(name, self._core, self.api)

    def close(self) -> None:
        """Ends the connections. A call that is under way fails, with an unknown outcome if it was sent."""
        run(self._core.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Catalog:
    """The calls of a checkout in one catalog. `Client.api` has all the others."""

    def __init__(self, name: str, core: Core, api: Api) -> None:
        self.name, self._core, self._api = name, core, api

    def reserve(self, cart: Cart, **options: Unpack[OrderOptions]) -> pb.Reservation:
        """Takes every line of a cart or none, and raises RefusalError if the sale says no.

        With `wait`, the reservation may be in STATE_WAITING and have no units yet.
        """
        return run(self._core.check_out(_requests.order(self.name, cart, **options)))

    def confirm(self, id: str, *, reacquire: bool = False, metadata: Mapping[str, str] | None = None) -> pb.Reservation:
        """Turns a hold into a sale. With `reacquire` it may have expired, if its units are free."""
        return run(self._core.check_out(_requests.payment(self.name, id, reacquire, metadata)))

    def release(self, id: str, *, reason: str = "") -> pb.Reservation:
        """Ends a hold or a wait, and stops an order with this id that is still on its way."""
        return self._api.release(pb.ReleaseRequest(catalog=self.name, reservation_id=id, reason=reason)).reservation

    def events(
        self,
        cursor: str = "",
        *,
        follow: bool = False,
        from_end: bool = False,
        kinds: Iterable[pb.EventKind.ValueType] = (),
    ) -> Generator[pb.Event, None, None]:
        """Yields the ledger's events after a cursor, each once and in order. With `follow` it waits for more."""
        request = pb.ReadEventsRequest(catalog=self.name, cursor=cursor, follow=follow, from_end=from_end, kinds=kinds)
        with closing(self._api.read_events(request)) as pages:
            for page in pages:
                yield from _requests.wanted_events(request, page)

    def watch_stock(self, *skus: str, prefix: str | None = None) -> Generator[pb.WatchStockResponse, None, None]:
        """Yields the counts of some SKUs or of a prefix, and then their changes. After a break it yields all again."""
        return self._api.watch_stock(pb.WatchStockRequest(catalog=self.name, skus=skus, prefix=prefix))
