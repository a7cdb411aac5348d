"""What the shared suite does not reach: Python's own arguments and errors, on a real server."""

import pickle
import re
from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest

from inventoryd import Catalog, Client, FailureError, RefusalError, UnknownOutcomeError, new_id, pb

HOUR = timedelta(hours=1)


def stocked(client: Client, units: int) -> Catalog:
    shop = client.catalog(new_id())
    client.api.init_stock(pb.InitStockRequest(catalog=shop.name, sku="mug", quantity=units))
    return shop


def test_the_readme_runs(address: str, capsys: pytest.CaptureFixture[str]) -> None:
    readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", readme, re.DOTALL))
    exec(code.replace("127.0.0.1:50051", address), {})  # noqa: S102
    order, _cursor, *available = capsys.readouterr().out.split()
    assert (order, available) == ("checkout-1", ["49", "99"])


def test_every_option_reaches_the_server(client: Client) -> None:
    shop = stocked(client, 5)
    assert shop.reserve({"mug": 5}, id="block", hold=HOUR, override=True).override
    assert shop.reserve({"mug": 1}, id="first", hold=HOUR, from_hold="block").from_hold == "block"
    cart = [pb.Item(sku="mug", quantity=1)]
    shop.reserve(cart, id="second", hold=HOUR, from_hold="block", replaces="first", metadata={"price": "9"})
    assert dict(shop.confirm("second", metadata={"card": "visa"}).metadata) == {"price": "9", "card": "visa"}
    shop.release("block", reason="unused")
    assert shop.reserve({"mug": 5}, buyer="bo", exchange=pb.Exchange(reservation_id="second")).state == pb.STATE_SOLD
    assert shop.reserve({"mug": 1}, buyer="ada", hold=HOUR, wait=HOUR).state == pb.STATE_WAITING
    released = [event.reservation.reservation_id for event in shop.events(kinds=[pb.EVENT_KIND_RELEASED])]
    assert released == ["first", "block"]


def test_a_late_payment_needs_reacquire(client: Client) -> None:
    shop = stocked(client, 1)
    shop.reserve({"mug": 1}, id="late", hold=timedelta(milliseconds=1))
    next(shop.events(follow=True, kinds=[pb.EVENT_KIND_EXPIRED]))
    with pytest.raises(FailureError) as failure:
        shop.confirm("late")
    assert failure.value.state == pb.STATE_EXPIRED
    assert shop.confirm("late", reacquire=True).state == pb.STATE_SOLD


@pytest.mark.parametrize("options", [{"hodl": HOUR}, {"hold": 600}, {"hold": timedelta(0)}, {"id": ""}])
def test_a_mistake_sells_nothing(client: Client, options: dict[str, Any]) -> None:
    shop = stocked(client, 1)
    with pytest.raises((TypeError, FailureError)):
        shop.reserve({"mug": 1}, **options)
    assert client.api.get_sold(pb.GetSoldRequest(catalog=shop.name, sku="mug")).available == 1


@pytest.mark.parametrize("addresses", ["127.0.0.1:0", "127.0.0.1:65536", "a:1,b:1", iter(())])
def test_a_bad_address_is_refused_at_once(addresses: str) -> None:
    with pytest.raises(ValueError, match="host:port"):
        Client(addresses)


def test_a_request_of_another_type_calls_nothing(client: Client) -> None:
    shop = stocked(client, 1)
    with pytest.raises(TypeError, match="must be a GetSoldRequest"):
        client.api.get_sold(pb.DeleteStockRequest(catalog=shop.name, sku="mug"))  # type: ignore[arg-type]


def test_errors_survive_pickling_as_task_queues_need(client: Client) -> None:
    with pytest.raises(RefusalError) as refusal:
        stocked(client, 1).reserve({"mug": 2})
    assert str(refusal.value) == 'OUTCOME_SOLD_OUT sku: "mug" available: 1'
    with pytest.raises(FailureError) as failure:
        client.catalog("nowhere").confirm("order")
    for error in refusal.value, failure.value, UnknownOutcomeError("order", failure.value):
        assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_a_call_that_found_no_connection_is_not_in_doubt(address: str, dead_address: str, client: Client) -> None:
    with Client(dead_address, retry_for=0.05) as alone, pytest.raises(FailureError):
        alone.catalog().reserve({"mug": 1})
    request = pb.DeleteStockRequest(catalog=stocked(client, 1).name, sku="mug")
    with Client([dead_address, address]) as both:
        both.api.delete_stock(request)
