"""Each case runs in a process of its own, which forks."""

import subprocess
import sys

import pytest

from inventoryd import new_id

PROGRAM = """
import asyncio, os, signal, sys, threading
from inventoryd import AsyncClient, Client, FailureError, pb

address, catalog = sys.argv[1:]
client = Client(address)
shop = client.catalog(catalog)
client.api.init_stock(pb.InitStockRequest(catalog=catalog, sku="mug", quantity=2))
{before}
if not os.fork():
    signal.alarm(30)
    for handle in shop, Client(address).catalog(catalog):
        try:
            print(handle.reserve(dict(mug=1), id="child").reservation_id, flush=True)
        except FailureError as failure:
            print("forked" if "forked" in str(failure) else failure, flush=True)
    os._exit(0)
os.wait()
print(shop.reserve(dict(mug=1), id="parent").reservation_id, flush=True)
os._exit(0)
"""

WATCHING = """
watch = shop.watch_stock("mug")
next(watch)
threading.Thread(target=list, args=[watch]).start()
"""

WITH_ASYNCIO = """
other = AsyncClient(address)
asyncio.new_event_loop().run_until_complete(other.api.list_catalogs(pb.ListCatalogsRequest()))
"""


@pytest.mark.parametrize(
    ("before", "child"),
    [("", "child"), (WATCHING, "forked"), (WITH_ASYNCIO, "forked")],
    ids=["idle", "watching", "asyncio"],
)
def test_a_child_sells_or_says_why_not(address: str, before: str, child: str) -> None:
    command = [sys.executable, "-c", PROGRAM.format(before=before), address, new_id()]
    assert subprocess.check_output(command, text=True, timeout=90).split() == [child, child, "parent"]
