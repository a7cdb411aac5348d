"""Closing, cancelling and hanging, on a server that answers only when a test lets it."""

import asyncio
import math
import queue
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status

from inventoryd import AsyncClient, Client, FailureError, UnknownOutcomeError, pb

PATIENCE = 30


def refuse(context: grpc.ServicerContext, reason: str = "ERROR_REASON_INVALID_ARGUMENT") -> None:
    code = grpc.StatusCode.INVALID_ARGUMENT
    status = Status(code=code.value[0])
    status.details.add().Pack(ErrorInfo(domain="inventory.v1", reason=reason, metadata={"outcome": "not_applied"}))
    context.set_trailing_metadata((("grpc-status-details-bin", status.SerializeToString()),))
    context.abort(code, "refused")


class SlowServer:
    def __init__(self) -> None:
        self.arrived: queue.Queue[list[str]] = queue.Queue()
        self.go = threading.Event()
        self.server = grpc.server(ThreadPoolExecutor(32))
        handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            "BatchReserve": grpc.unary_unary_rpc_method_handler(self._reserve),
            "PrepareRestore": grpc.unary_stream_rpc_method_handler(self._prepare),
            "WatchStock": grpc.unary_stream_rpc_method_handler(self._watch),
        }
        service = grpc.method_handlers_generic_handler("inventory.v1.InventoryService", handlers)
        self.server.add_generic_rpc_handlers([service])
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"

    def _reserve(self, request: bytes, context: grpc.ServicerContext) -> bytes:
        ids = [order.reservation_id for order in pb.BatchReserveRequest.FromString(request).requests]
        self.arrived.put(ids)
        if any(id.startswith("slow") for id in ids):
            self.go.wait(PATIENCE)
        if "invalid" in ids:
            refuse(context)
        won = pb.BatchReserveResult(response=pb.ReserveResponse(outcome=pb.OUTCOME_RESERVED))
        return pb.BatchReserveResponse(results=[won] * len(ids)).SerializeToString()

    def _prepare(self, request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        yield b""
        refuse(context, "ERROR_REASON_RESTORE_REFUSED")

    def _watch(self, request: bytes, _: object) -> Iterator[bytes]:
        self.arrived.put([])
        self.go.wait(PATIENCE)
        yield b""

    def next_call(self) -> list[str]:
        return self.arrived.get(timeout=PATIENCE)

    def calls(self) -> list[list[str]]:
        return [self.next_call() for _ in range(self.arrived.qsize())]


@pytest.fixture
def slow() -> Iterator[SlowServer]:
    slow = SlowServer()
    slow.server.start()
    yield slow
    slow.go.set()
    slow.server.stop(None).wait()


def test_closing_ends_blocking_calls(slow: SlowServer) -> None:
    with ThreadPoolExecutor() as pool, Client(slow.address, attempt_timeout=PATIENCE) as client:
        shop = client.catalog()
        order, watch = pool.submit(shop.reserve, {"mug": 1}, id="slow"), pool.submit(list, shop.watch_stock("mug"))
        slow.next_call(), slow.next_call()
    assert isinstance(order.exception(), UnknownOutcomeError)
    assert isinstance(watch.exception(), FailureError)
    with pytest.raises(FailureError, match="closed"):
        shop.reserve({"mug": 1})


def test_closing_ends_async_calls_without_cancelling_their_tasks(slow: SlowServer) -> None:
    async def main() -> list[type]:
        async with AsyncClient(slow.address, attempt_timeout=PATIENCE) as client:
            shop = client.catalog()
            order, watch = shop.reserve({"mug": 1}, id="slow"), anext(shop.watch_stock("mug"))
            calls = asyncio.gather(order, watch, return_exceptions=True)
            for _ in range(2):
                await asyncio.to_thread(slow.next_call)
        return [type(result) for result in await calls]

    assert asyncio.run(main()) == [UnknownOutcomeError, FailureError]


def test_a_cancelled_call_is_left_out_and_disturbs_no_other(slow: SlowServer) -> None:
    async def main() -> None:
        async with AsyncClient(slow.address, attempt_timeout=PATIENCE) as client:
            ids = "slow-alone", "unsent", "slow-sent", "slow-kept"
            alone, unsent, sent, kept = (asyncio.create_task(client.catalog().reserve({"mug": 1}, id=id)) for id in ids)
            asyncio.get_running_loop().call_soon(unsent.cancel)
            batches = [await asyncio.to_thread(slow.next_call) for _ in range(2)]
            assert sorted(batches) == [["slow-alone"], ["slow-sent", "slow-kept"]]
            alone.cancel(), sent.cancel()
            slow.go.set()
            await kept
            await asyncio.wait([alone, sent])
            assert alone.cancelled() and unsent.cancelled() and sent.cancelled()
            await client.catalog().reserve({"mug": 1})

    asyncio.run(main())


def test_batches_that_hang_hold_up_no_later_ones(slow: SlowServer) -> None:
    with ThreadPoolExecutor() as pool, Client(slow.address, attempt_timeout=PATIENCE) as client:
        hanging = []
        for id in "slow-1", "slow-2", "slow-3":
            hanging.append(pool.submit(client.catalog().reserve, {"mug": 1}, id=id))
            assert slow.next_call() == [id]
        client.catalog().reserve({"mug": 1})
        assert not any(order.done() for order in hanging)


def test_a_batch_that_is_refused_whole_settles_no_order_in_doubt(slow: SlowServer) -> None:
    async def main() -> list[type]:
        async with AsyncClient(slow.address, attempt_timeout=PATIENCE) as client:
            orders = [("alone", False), ("invalid", False), ("in-doubt", True)]
            calls = (client.catalog().reserve({"mug": 1}, id=id, is_retry=is_retry) for id, is_retry in orders)
            return [type(result) for result in await asyncio.gather(*calls, return_exceptions=True)]

    assert asyncio.run(main()) == [pb.Reservation, FailureError, UnknownOutcomeError]


def test_a_write_that_has_reported_progress_is_in_doubt(slow: SlowServer) -> None:
    with Client(slow.address) as client, pytest.raises(UnknownOutcomeError):
        list(client.api.prepare_restore(pb.PrepareRestoreRequest()))


def test_half_of_a_huge_crowd_is_still_too_many_for_a_batch(slow: SlowServer) -> None:
    async def main() -> None:
        async with AsyncClient(slow.address, attempt_timeout=PATIENCE) as client:
            await asyncio.gather(*(client.catalog().reserve({"mug": 1}) for _ in range(10_100)))

    asyncio.run(main())
    assert max(map(len, slow.calls())) == 5000


def test_calls_end_although_no_thread_can_be_started(slow: SlowServer, monkeypatch: pytest.MonkeyPatch) -> None:
    start, done = threading.Thread.start, threading.Semaphore(0)

    def refuse_the_client(thread: threading.Thread) -> None:
        if thread.name == "inventoryd":
            time.sleep(0.05)  # Other callers join the queue meanwhile.
            raise RuntimeError("can't start new thread")
        start(thread)

    def buy(id: str) -> None:
        client.catalog().reserve({"mug": 1}, id=id)
        done.release()

    monkeypatch.setattr(threading.Thread, "start", refuse_the_client)
    with Client(slow.address, attempt_timeout=PATIENCE) as client:
        threading.Thread(target=buy, args=["slow"], daemon=True).start()
        slow.next_call()
        for id in range(10):
            threading.Thread(target=buy, args=[str(id)], daemon=True).start()
        assert all(done.acquire(timeout=PATIENCE) for _ in range(10))
        slow.go.set()
        assert done.acquire(timeout=PATIENCE)


def test_another_event_loop_is_refused_before_anything_is_sent(slow: SlowServer) -> None:
    client = AsyncClient(slow.address)
    with asyncio.Runner() as first:
        first.run(client.catalog().reserve({"mug": 1}, id="first"))
        with pytest.raises(RuntimeError, match="another event loop"):
            asyncio.run(client.catalog().reserve({"mug": 1}, id="second"))
        first.run(client.catalog().reserve({"mug": 1}, id="third"))
        first.run(client.close())
    assert slow.calls() == [["first"], ["third"]]


def test_the_attempt_timeout_may_be_infinite(slow: SlowServer) -> None:
    with Client(slow.address, attempt_timeout=math.inf, retry_for=0) as client:
        client.catalog().reserve({"mug": 1})
    assert slow.next_call()
