"""The meter's block, in plain and asyncio code, however it ends."""

import asyncio
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import pytest

from claimbook import Asset, BadInput, Denied, Unavailable, Units
from claimbook import meter as metering
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.requests import Dispatch, Reconcile, Reserve

CRASH = """
import os, sys
from claimbook import Book, Budgets, Key
meter = Budgets(Book.open(sys.argv[1]), Key(bytes([1]) * 32)).meter(int(sys.argv[2]))
with meter.call("0.80"), meter.hold("0.10"):
    os._exit(9)
"""


@pytest.fixture
def meter(local, budgets, monkeypatch):
    monkeypatch.setattr(metering, "PAUSES", (0, 0))
    granted = budgets.grant(local.usd, "2", spender="agent", meter="meter", expires="1d")
    return budgets.meter(granted.position)


class Lossy:
    """Decides all that it is asked, but loses its first replies to one kind of request."""

    def __init__(self, desk, kind, times, error=Unavailable):
        self.desk, self.kind, self.times, self.error = desk, kind, times, error

    def decide(self, ask):
        receipt = self.desk.decide(ask)
        if type(ask.request) is self.kind and self.times:
            self.times -= 1
            raise self.error("lost")
        return receipt

    async def decide_async(self, ask):
        return self.decide(ask)


@pytest.fixture(params=["plain", "asyncio"])
def run(request):
    """Run a block: dispatch if asked, report a cost if there is one, then fail if asked."""

    def finish(call, cost, error):
        if cost is not None:
            call.cost(cost)
        if error:
            raise error

    def plain(call, *, dispatch=False, cost=None, error=None):
        with call:
            if dispatch:
                call.dispatch()
            finish(call, cost, error)

    async def concurrent(call, *, dispatch=False, cost=None, error=None):
        async with call:
            if dispatch:
                await call.dispatch_async()
            finish(call, cost, error)

    if request.param == "plain":
        return plain
    return lambda call, **steps: asyncio.run(concurrent(call, **steps))


@pytest.mark.parametrize("error", [None, OSError, KeyboardInterrupt])
@pytest.mark.parametrize(
    ("start", "steps", "expected"),
    [
        ("call", {"cost": "0.21"}, {"available": 179, "committed": 21, "released": 59}),
        ("call", {"cost": Units(0)}, {"available": 200, "released": 80}),
        ("call", {"cost": "1"}, {"available": 100, "committed": 80, "overrun": 20, "withheld": 20}),
        ("call", {}, {"available": 120, "retained": 80}),
        ("hold", {}, {"available": 200, "released": 80}),
        ("hold", {"dispatch": True}, {"available": 120, "retained": 80}),
        ("hold", {"cost": "0.80"}, {"available": 120, "committed": 80}),
    ],
)
def test_how_a_block_ends(local, meter, run, start, steps, expected, error):
    with pytest.raises(error) if error else nullcontext():
        run(getattr(meter, start)("0.80"), error=error, **steps)
    assert local.totals(meter.budget) == {"ceiling": 200, "reserved": 80, **expected}


def test_a_cost_that_cannot_be_read_is_unknown(local, meter, run):
    with pytest.raises(BadInput, match="not an amount"):
        run(call := meter.call("0.80"), cost=0.21)
    assert local.state(call.id) == "retained"
    with pytest.raises(BadInput, match="within its `with` block"):
        call.cost("0.21")
    with pytest.raises(BadInput, match="one block"):
        run(call)


def test_a_refused_block_never_starts_and_has_its_receipt(local, meter, run):
    with pytest.raises(Denied, match="too little available") as denied:
        run(meter.call("2.01"), error=AssertionError)
    denied.value.decision.check(local.key.address)


def test_with_a_key_the_work_happens_once(local, meter, run):
    with meter.call("0.80", key="job 7") as first:
        with pytest.raises(Denied, match="already dispatched"):
            run(meter.call("0.80", key="job 7"), error=AssertionError)
        assert local.state(first.id) == "dispatched"
        first.cost("0.21")
    assert local.totals(meter.budget)["reserved"] == 80


@pytest.mark.parametrize("kind", [Reserve, Dispatch, Reconcile])
def test_a_lost_reply_is_asked_for_again(local, meter, run, kind):
    run(replace(meter, decider=Lossy(meter.decider, kind, 2)).call("0.80"), cost="0.21")
    assert local.book.head().position == meter.budget + 3
    assert local.totals(meter.budget)["committed"] == 21


@pytest.mark.parametrize("error", [Unavailable, KeyboardInterrupt])
def test_a_dispatch_whose_reply_never_comes_is_retained(local, meter, run, error):
    call = replace(meter, decider=Lossy(meter.decider, Dispatch, 3, error)).call("0.80")
    with pytest.raises(error):
        run(call, error=AssertionError)
    assert local.state(call.id) == "retained"


@pytest.mark.parametrize("error", [None, OSError])
def test_a_cost_that_may_not_be_recorded_is_in_the_error(meter, run, error):
    call = replace(meter, decider=Lossy(meter.decider, Reconcile, 3)).call("0.80")
    with pytest.raises(error or Unavailable) as raised:
        run(call, cost="0.21", error=error)
    assert "its cost is 0.21 USD" in raised.value.__notes__[0]


def test_a_slow_call_is_reconciled_after_its_deadline(local, budgets, meter):
    with meter.call("0.80", within="1m") as call:
        local.now += 61
        budgets.sweep()
        assert local.state(call.id) == "retained"
        call.cost("0.21")
    assert local.totals(meter.budget)["available"] == 179


@pytest.mark.parametrize("cost", [None, "0.01"])
def test_cancelling_at_any_moment_frees_nothing_that_may_be_spent(local, budgets, meter, cost):
    class Slow:
        async def decide_async(self, ask):
            await asyncio.sleep(0)
            receipt = meter.decider.decide(ask)
            await asyncio.sleep(0)
            return receipt

    async def work(call):
        async with call:
            started.append(call.id)
            if cost:
                call.cost(cost)
            await asyncio.sleep(0)

    async def cancel_after(turns):
        task = asyncio.create_task(work(replace(meter, decider=Slow()).call("0.02")))
        for turn in range(40):
            await asyncio.sleep(0)
            if turn >= turns:
                task.cancel()

    started = []
    for turns in range(12):
        asyncio.run(cancel_after(turns))
    assert 0 < len(started) < 12
    assert {local.state(hold) for hold in started} == {"reconciled" if cost else "retained"}
    assert local.totals(meter.budget).get("committed", 0) == (len(started) if cost else 0)


def test_a_crash_ends_as_retained_at_the_deadline(local, budgets, meter):
    crashed = subprocess.run(
        [sys.executable, "-c", CRASH, local.url, str(meter.budget)], check=False
    )
    assert crashed.returncode == 9
    local.now += 301
    budgets.sweep()
    law = {"reserved": 90, "retained": 80, "released": 10}
    assert local.totals(meter.budget) == {"ceiling": 200, "available": 120, **law}
    assert budgets.reconcile(meter.budget + 1, "0.21").outcome.released == "59"


def test_revoking_a_budget_brings_back_its_descendants_money(local, budgets, meter):
    child = budgets.share(meter.budget, "1.50", spender="child").position
    grandchild = budgets.share(child, "1", spender="grandchild").position
    local.hold(grandchild, 25, Dispatch)
    assert [receipt.outcome.returned for receipt in budgets.revoke(child)] == ["50", "75"]
    assert budgets.show(meter.budget).available == 175
    with pytest.raises(Denied, match="is revoked"):
        budgets.revoke(child)


def test_an_asset_is_registered_once_and_only_for_a_sound_grant(local, budgets):
    terms = {"spender": "agent", "meter": "meter", "expires": "1d"}
    token, head = "0x" + "bb" * 20, local.book.head()
    for asset, changes in [
        (Asset(1, token), {}),
        (Asset(1, token, "\0", 6), {}),
        (Asset(1, token, "NEW", 6), {"spender": "Jo Bloggs"}),
        (Asset(1, local.usd.token, "USD", 6), {}),
    ]:
        with pytest.raises(BadInput):
            budgets.grant(asset, "1", **terms | changes)
    assert local.book.head() == head

    budgets.grant(Asset(1, token, "NEW", 6), "1", **terms)
    again = budgets.grant(Asset(1, token), "1.5", **terms).position
    assert local.read(state.budget, again).ceiling == 1_500_000
