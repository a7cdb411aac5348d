"""Batching many callers' requests into a few calls."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Request = TypeVar("Request")
Result = TypeVar("Result")

MAX_IN_FLIGHT = 2
MAX_BATCH = 1000


class Batcher(Generic[Request, Result]):
    """Keeps two calls in flight, and puts whatever arrives meanwhile into the next. A lone request never waits."""

    def __init__(self, send: Callable[[list[Request]], Awaitable[Sequence[Result]]]) -> None:
        self._send = send
        self._queue: asyncio.Queue[tuple[Request, asyncio.Future[Result]]] = asyncio.Queue()
        self._senders = [asyncio.create_task(self._send_all()) for _ in range(MAX_IN_FLIGHT)]

    async def submit(self, request: Request) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queue.put_nowait((request, future))
        return await future

    async def _send_all(self) -> None:
        while True:
            batch = [await self._queue.get()]
            while len(batch) < MAX_BATCH and not self._queue.empty():
                batch.append(self._queue.get_nowait())
            try:
                results = await self._send([request for request, _ in batch])
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():  # its caller may have been cancelled
                        future.set_result(result)
            except Exception as error:  # noqa: BLE001 (it is raised in every caller)
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
