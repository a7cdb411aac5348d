"""Puts the blocking client under the conformance suite."""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import grpc
from protocol import HOLD, Json, PlainStub, Sale, begin, describe, ledger_options, say, settings

from inventoryd import Catalog, Client, RefusalError, UnknownOutcomeError, pb


def act(client: Client, action: Json) -> Json:
    try:
        return describe(begin(client, action))
    except Exception as error:
        return describe(error)


def run_step(client: Client, step: list[Json]) -> list[Json]:
    # Starting a thread takes long on a busy machine, so the calls begin once all have started.
    ready = threading.Barrier(min(len(step), 1000))
    with ThreadPoolExecutor(ready.parties, initializer=ready.wait) as pool:
        return list(pool.map(partial(act, client), step))


def check_out(shop: Catalog, sku: str, id: str) -> bool:
    is_retry = False
    while True:
        try:
            shop.reserve({sku: 1}, id=id, hold=HOLD, is_retry=is_retry)
            break
        except RefusalError:
            return False
        except UnknownOutcomeError:
            is_retry = True
    while True:
        with suppress(UnknownOutcomeError):
            shop.confirm(id)
            return True


def check_out_plainly(stub: PlainStub, id: str) -> bool:
    return bool(stub.reserve(id).outcome == pb.OUTCOME_RESERVED and stub.confirm(id).HasField("reservation"))


def sell(sale: Sale, checkout: Callable[[str], bool]) -> Json:
    # Starting a thread takes long while others are busy, so the sale begins once all have started.
    ready = threading.Barrier(sale.buyers, sale.start)

    def buy(_: int) -> int:
        ready.wait()
        wins = 0
        for id in sale.ids():
            if not checkout(id):
                break
            wins += 1
            if sale.pause:
                time.sleep(sale.pause)
        return wins

    with ThreadPoolExecutor(sale.buyers) as pool:
        return sale.reply(list(pool.map(buy, range(sale.buyers))))


def run(client: Client, command: Json) -> Json:
    if "sale" in command:
        sale = Sale(command)
        if not sale.plain:
            return sell(sale, partial(check_out, client.catalog(sale.catalog), sale.sku))
        with grpc.insecure_channel(sale.address) as channel:
            return sell(sale, partial(check_out_plainly, PlainStub(channel, sale)))
    if ledger := command.get("ledger"):
        for event in client.catalog(ledger["catalog"]).events(**ledger_options(ledger)):
            say(command, sequence=event.sequence)
            if event.reason == "stop":
                break
        return {}
    if watch := command.get("watch"):
        for update in client.catalog(watch["catalog"]).watch_stock(watch["sku"]):
            say(command, total=update.stocks[0].total)
            if update.stocks[0].total == watch["untilTotal"]:
                break
        return {}
    return {"results": [run_step(client, step) for step in command["steps"]]}


def serve(command: Json) -> None:
    try:
        with Client(**settings(command)) as client:
            reply = run(client, command)
    except Exception as error:
        reply = {"error": describe(error)}
    say(command, done=True, **reply)


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        threading.Thread(target=serve, args=[json.loads(line)]).start()
    os._exit(0)  # A command may still be running.
