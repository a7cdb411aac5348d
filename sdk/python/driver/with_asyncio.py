"""Puts the asyncio client under the conformance suite."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import grpc
from protocol import HOLD, Json, PlainStub, Sale, begin, describe, ledger_options, say, settings

from inventoryd import AsyncCatalog, AsyncClient, RefusalError, UnknownOutcomeError, pb


async def check_out(shop: AsyncCatalog, sku: str, id: str) -> bool:
    is_retry = False
    while True:
        try:
            await shop.reserve({sku: 1}, id=id, hold=HOLD, is_retry=is_retry)
            break
        except RefusalError:
            return False
        except UnknownOutcomeError:
            is_retry = True
    while True:
        with suppress(UnknownOutcomeError):
            await shop.confirm(id)
            return True


async def check_out_plainly(stub: PlainStub, id: str) -> bool:
    return bool(
        (await stub.reserve(id)).outcome == pb.OUTCOME_RESERVED and (await stub.confirm(id)).HasField("reservation")
    )


async def sell(sale: Sale, checkout: Callable[[str], Awaitable[bool]]) -> Json:
    async def buy() -> int:
        wins = 0
        for id in sale.ids():
            if not await checkout(id):
                break
            wins += 1
            if sale.pause:
                await asyncio.sleep(sale.pause)
        return wins

    return sale.reply(await asyncio.gather(*(buy() for _ in range(sale.buyers))))


async def run(client: AsyncClient, command: Json) -> Json:
    if "sale" in command:
        sale = Sale(command)
        if not sale.plain:
            return await sell(sale, partial(check_out, client.catalog(sale.catalog), sale.sku))
        async with grpc.aio.insecure_channel(sale.address) as channel:
            return await sell(sale, partial(check_out_plainly, PlainStub(channel, sale)))
    if ledger := command.get("ledger"):
        async for event in client.catalog(ledger["catalog"]).events(**ledger_options(ledger)):
            say(command, sequence=event.sequence)
            if event.reason == "stop":
                break
        return {}
    if watch := command.get("watch"):
        async for update in client.catalog(watch["catalog"]).watch_stock(watch["sku"]):
            say(command, total=update.stocks[0].total)
            if update.stocks[0].total == watch["untilTotal"]:
                break
        return {}
    results = []
    for step in command["steps"]:
        outcomes = await asyncio.gather(*(begin(client, action) for action in step), return_exceptions=True)
        results.append([describe(outcome) for outcome in outcomes])
    return {"results": results}


async def serve(command: Json) -> None:
    try:
        async with AsyncClient(**settings(command)) as client:
            reply = await run(client, command)
    except Exception as error:
        reply = {"error": describe(error)}
    say(command, done=True, **reply)


async def main() -> None:
    running = []
    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        running.append(asyncio.create_task(serve(json.loads(line))))


if __name__ == "__main__":
    asyncio.run(main())
