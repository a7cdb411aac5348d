"""The client for inventoryd. Make one `Client` or `AsyncClient` for a process, and share it."""

from . import pb
from ._api import Api, AsyncApi
from ._async_client import AsyncCatalog, AsyncClient
from ._client import Catalog, Client
from ._errors import FailureError, InventoryError, RefusalError, UnknownOutcomeError
from ._requests import OrderOptions, new_id

__all__ = [
    "Api",
    "AsyncApi",
    "AsyncCatalog",
    "AsyncClient",
    "Catalog",
    "Client",
    "FailureError",
    "InventoryError",
    "OrderOptions",
    "RefusalError",
    "UnknownOutcomeError",
    "new_id",
    "pb",
]
