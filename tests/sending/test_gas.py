"""What the sender may pay: for a day, for one mandate, and on a rollup that charges apart."""

from types import SimpleNamespace

import pytest

from claimbook import Refused, Stage, Unavailable, Wallet
from claimbook.bridge.abi import from_hex, to_hex
from claimbook.bridge.parties.times import HOUR
from claimbook.bridge.sending.attempts import GWEI, GasCapReached
from node_faults import CALL, on, when
from proxy import HangUp, RpcError
from worlds import sqlite_only

ORACLE = "0x420000000000000000000000000000000000000f"
GET_L1_FEE, GET_OPERATOR_FEE = "0x49948e0e", "0x275aedd2"
FINNEY = 10**15


@pytest.fixture
def rollup(world, faulty):
    """The OP Stack's oracle, at prices in wei that a test sets. An error is raised instead."""
    prices = SimpleNamespace(node=faulty.node, byte=0, gas=RpcError(3, "execution reverted"))

    def oracle(call, _forward):
        data = call.params[0]["data"]
        price = {GET_L1_FEE: prices.byte, GET_OPERATOR_FEE: prices.gas}[data[:10]]
        if isinstance(price, Exception):
            raise price
        start = 36 if data.startswith(GET_L1_FEE) else 4  # the bytes' length, or the gas
        return to_hex((price * int.from_bytes(from_hex(data)[start : start + 32])).to_bytes(32))

    faulty.faults = [on(CALL, when(lambda call: call.params[0].get("to") == ORACLE, oracle))]
    return prices


def test_the_daily_gas_cap_holds_across_senders(world):
    _, first = world.hire(world.sender(), "one", amount="10")
    cap = world.attempts(first)[0].bid.gwei * GWEI * 5 // 4
    world.budget = world.grant(world.mandate().signed(world.keys["funder"]))
    with pytest.raises(GasCapReached, match="reached its daily"):
        world.hire(world.sender(daily_gas=cap), "two", amount="10")
    assert (len(world.operations()), world.law()) == (1, (0, 0, 0))
    world.wait(24 * HOUR)
    world.hire(world.sender(daily_gas=cap), "two", amount="10")
    assert world.law() == (0, 0, 10)


def test_one_mandate_cannot_use_up_the_gas_of_all(world):
    _, first = world.hire(world.sender(), "one", amount="1")
    # Hires cost nearly the same, so half of this is well between two of them and three.
    sender = world.sender(daily_gas=world.attempts(first)[0].bid.gwei * GWEI * 5)
    world.budget = world.budgets.share(world.budget, "50", spender=world.boss).position
    world.hire(sender, "two", amount="0.01")
    with pytest.raises(GasCapReached, match="half"):
        world.hire(sender, "three", amount="0.01")
    world.budget = world.grant(world.mandate().signed(world.keys["funder"]))
    assert world.hire(sender, "another's", amount="1")[1].state is Stage.SENDING


@sqlite_only
def test_nothing_is_reserved_that_cannot_be_paid_for(world):
    world.anvil.call("anvil_setNextBlockBaseFeePerGas", hex(GWEI))
    world.mine()
    with pytest.raises(Unavailable, match="fee cap"):
        world.hire(world.sender(max_fee=100))
    world.anvil.call("anvil_setBalance", world.manager, "0x1")
    with pytest.raises(Unavailable, match="out of ether"):
        world.hire(world.sender())
    assert world.law() == (0, 0, 0)


@sqlite_only
@pytest.mark.parametrize("price", [{"byte": FINNEY}, {"gas": FINNEY // 1000}])
def test_what_a_rollup_charges_apart_from_gas_counts(world, rollup, price):
    vars(rollup).update(price)
    with pytest.raises(GasCapReached, match="reached its daily"):
        world.hire(world.sender(rollup.node, daily_gas=100 * FINNEY))
    world.anvil.call("anvil_setBalance", world.manager, hex(100 * FINNEY))
    with pytest.raises(Unavailable, match="out of ether"):
        world.hire(world.sender(rollup.node, daily_gas=10**20))
    assert (world.sent(), world.law()) == (0, (0, 0, 0))

    world.anvil.call("anvil_setBalance", world.manager, hex(10**20))
    _, hire = world.hire(world.sender(rollup.node, daily_gas=10**20))
    [first] = world.attempts(hire)
    charged = price.get("byte", 0) * len(first.raw) + price.get("gas", 0) * first.bid.gas
    assert charged < first.surcharge * GWEI < 3 * charged
    vars(rollup).update(byte=0, gas=0)
    with pytest.raises(GasCapReached, match="half"):
        world.hire(
            world.sender(rollup.node, daily_gas=first.gwei * GWEI * 3 // 2), "more", amount="1"
        )


@sqlite_only
def test_a_wallet_counts_what_a_rollup_charges_too(world, rollup):
    wallet = Wallet(rollup.node, world.keys["manager"])
    world.anvil.call("anvil_setBalance", world.manager, hex(100 * FINNEY))
    rollup.byte = FINNEY
    with pytest.raises(Refused, match="send it some"):
        wallet.transact(world.agent, b"")
    assert world.sent() == 0
    rollup.byte = GWEI
    assert not wallet.transact(world.agent, b"").reverted


@sqlite_only
def test_a_replacement_counts_at_the_rollups_price_of_its_own_time(world, rollup):
    world.hold_back()
    sender = world.sender(rollup.node, daily_gas=100 * FINNEY)
    _, hire = world.hire(sender)
    world.skew += 60
    for price, why in (FINNEY, "reached its daily"), (HangUp(), None):
        rollup.byte = price
        with pytest.raises(Unavailable, match=why):
            sender.tick()
        with pytest.raises(Unavailable, match=why):
            sender.cancel(hire.id, "operator")
    assert len(world.attempts(hire)) == 1

    rollup.byte = GWEI
    sender.tick()
    sender.cancel(hire.id, "operator")
    first, raised, empty = (each.surcharge for each in world.attempts(hire))
    assert 0 == first < empty < raised
