"""What the two drivers share: the suite's JSON, as ../../CONFORMANCE.md describes it."""

import base64
import itertools
import json
import re
import sys
import threading
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message

import inventoryd
from inventoryd import FailureError, RefusalError, UnknownOutcomeError, pb

Json = dict[str, Any]

HOLD = timedelta(minutes=10)
_printing = threading.Lock()


def say(command: Json, **reply: object) -> None:
    line = json.dumps({"tag": command["tag"], **reply})
    with _printing:
        print(line, file=sys.stdout, flush=True)


def settings(command: Json) -> Json:
    given = command["client"]
    found = {"addresses": given["addresses"], "token": given.get("token")}
    if "caFile" in given:
        files = (given.get(name) for name in ("caFile", "keyFile", "certFile"))
        found["tls"] = grpc.ssl_channel_credentials(*(Path(file).read_bytes() if file else None for file in files))
    for name, key in ("attempt_timeout", "attemptTimeoutMs"), ("retry_for", "retryForMs"):
        if key in given:
            found[name] = given[key] / 1000
    return found


def begin(client: inventoryd.Client | inventoryd.AsyncClient, action: Json) -> Any:
    """Returns an action's result, or for an AsyncClient what to await for it."""
    if order := action.get("reserve"):
        return client.catalog(order["catalog"]).reserve(
            [pb.Item(**item) for item in order["items"]],
            id=order.get("id"),
            buyer=order.get("buyer"),
            hold=timedelta(milliseconds=order["holdMs"]) if "holdMs" in order else None,
            metadata=order.get("metadata"),
            is_retry=order.get("isRetry", False),
        )
    if payment := action.get("confirm"):
        return client.catalog(payment["catalog"]).confirm(payment["id"])
    method = action["call"]["method"]
    request = getattr(pb, f"{method}Request").FromString(base64.b64decode(action["call"].get("request", "")))
    return getattr(client.api, re.sub(r"\B(?=[A-Z])", "_", method).lower())(request)


def ledger_options(ledger: Json) -> Json:
    return {"cursor": ledger.get("cursor", ""), "follow": "follow" in ledger, "from_end": "fromEnd" in ledger}


def describe(result: Message | BaseException) -> Json:
    match result:
        case pb.Reservation():
            return {"kind": "ok", "id": result.reservation_id, "state": result.state}
        case Message():
            return {"kind": "ok", "response": base64.b64encode(result.SerializeToString()).decode()}
        case RefusalError():
            found = {
                "kind": "refused",
                "id": result.id,
                "outcome": result.outcome,
                "available": result.refusal.available,
            }
        case FailureError():
            found = {"kind": "failed", "code": result.code.value[0], "reason": result.reason, "state": result.state}
        case UnknownOutcomeError():
            found = {"kind": "unknown", "id": result.id}
        case _:
            found = {"kind": "crashed"}
    return {**found, "message": f"{type(result).__name__}: {result}"}


class Sale:
    def __init__(self, command: Json) -> None:
        sale = command["sale"]
        self.address: str = command["client"]["addresses"][0]
        self.catalog, self.sku, self.buyers = sale["catalog"], sale["sku"], sale["buyers"]
        self.plain, self.pause = "plain" in sale, sale.get("pauseMs", 0) / 1000
        self._length, self._buyer_numbers = sale.get("forMs", float("inf")) / 1000, itertools.count()
        self.start()

    def start(self) -> None:
        self._start = time.monotonic()

    def ids(self) -> Iterator[str]:
        """Yields one buyer's ids until the time is up."""
        buyer = next(self._buyer_numbers)
        for checkout in itertools.count():
            if time.monotonic() - self._start >= self._length:
                return
            yield f"{buyer}-{checkout}"

    def reply(self, wins: list[int]) -> Json:
        return {"wins": sum(wins), "seconds": time.monotonic() - self._start}


class PlainStub:
    """Has what protoc's stub has for the two calls of a checkout."""

    HOLD = Duration(seconds=HOLD.seconds)

    def __init__(self, channel: Any, sale: Sale) -> None:
        self._sale = sale
        self._reserve, self._confirm = (
            channel.unary_unary(
                f"/inventory.v1.InventoryService/{name}",
                getattr(pb, f"{name}Request").SerializeToString,
                getattr(pb, f"{name}Response").FromString,
                _registered_method=True,
            )
            for name in ("Reserve", "Confirm")
        )

    def reserve(self, id: str) -> Any:
        items = [pb.Item(sku=self._sale.sku, quantity=1)]
        return self._reserve(
            pb.ReserveRequest(catalog=self._sale.catalog, reservation_id=id, items=items, hold=self.HOLD)
        )

    def confirm(self, id: str) -> Any:
        return self._confirm(pb.ConfirmRequest(catalog=self._sale.catalog, reservation_id=id))
