"""The relay sends a step once and lends it no rights. The keeper sends what is due."""

from dataclasses import replace

import pytest

from claimbook import Escrow, GasLimits, Refused, Sender, Stage, Unavailable
from claimbook.bridge.abi import checksummed
from claimbook.bridge.parties import signing
from claimbook.bridge.parties.times import HOUR
from node_faults import CALL, answers, fails, on, when
from proxy import HangUp
from worlds import sqlite_only

LOST = on("eth_sendRawTransaction", fails(HangUp()))


def states(moved):
    return [each.state for each in moved]


def test_parties_with_no_ether_take_every_kind_of_step(world):
    sender = world.sender()
    funder, agent, verifier = (
        world.client(n, courier=sender) for n in ("funder", "agent", "verifier")
    )
    for party in funder, agent, verifier:
        world.anvil.call("anvil_setBalance", party.address, "0x0")
    april = funder.deposit(world.usdc, "100", reference="april").id
    funder.appoint(april, world.stranger)
    job = funder.lock(april, world.offer())
    agent.claim(job, "50")
    verifier.verdict(job, "all")
    funder.withdraw(april, "10")
    funder.withdraw(april, "10")
    assert states(world.conclude(sender)) == [Stage.EXECUTED] * 7
    assert funder.escrow.deposit(april).refunded == 30 * 10**6


def test_repeating_a_request_never_sends_twice(world, faulty):
    def blind_to_the_pool(call, forward):
        return forward(call._replace(params=[*call.params, "latest"]))

    faulty.faults = [on("eth_estimateGas", blind_to_the_pool)]
    agent, sender = world.client("agent"), world.sender(faulty.node)
    job = world.client("funder").lock(world.march, world.offer())
    [call], [again] = (agent.sign(agent.plan.claim(job), valid) for valid in ("1h", "2h"))
    [other] = agent.sign(agent.plan.claim(job, "1"))
    world.hold_back()
    first = sender.relay(call).id
    assert sender.relay(call).id == world.sender().relay(again).id == first
    with pytest.raises(Unavailable, match="waiting to be mined"):
        sender.relay(other)
    world.conclude(sender)
    assert sender.relay(again).id == first
    with pytest.raises(Refused, match="claimed"):
        sender.relay(other)
    assert world.sent() == 1


@sqlite_only
def test_the_relay_does_not_act_as_the_manager(world):
    sender, manager = world.sender(), world.client("manager")
    _, [lock] = manager.plan.lock(world.march, [world.offer()])
    expiry = int(world.now()) + 3600
    forged = signing.sign(lock, world.keys["stranger"], expiry)
    for call, why in [
        (lock, "not signed"),
        (signing.sign(lock, world.keys["manager"], expiry), "its own name"),
        (forged, "neither|manager"),
        (replace(forged, consent=forged.consent._replace(signer=world.funder)), "signature"),
        (signing.sign(lock, world.keys["funder"], 2**200), "over 30 days"),
    ]:
        with pytest.raises(Refused, match=why):
            sender.relay(call)
    stranger = world.client("stranger")
    [deposit] = stranger.plan.deposit(world.usdc, "1", "mine")
    with pytest.raises(Refused, match="does not serve"):
        sender.relay(signing.sign(deposit, world.keys["stranger"], expiry))
    assert world.sent() == 0
    assert (sender.serves(checksummed(world.funder)), sender.serves(world.stranger)) == (
        True,
        False,
    )

    place = Escrow(world.node, world.escrow)
    for name in "notary", "ann":
        with pytest.raises(Refused, match="key of its own"):
            Sender(world.book, place, world.keys[name], funders=[world.funder], limits=GasLimits(1))


@pytest.mark.parametrize("someone_sends_it", [True, False])
def test_a_cancelled_step_is_open_while_its_signature_works(world, faulty, someone_sends_it):
    funder = world.client("funder")
    [call] = funder.sign(funder.plan.lock(world.march, [world.offer()])[1])
    faulty.faults = [LOST]
    operation = world.sender(faulty.node).relay(call)
    sender = world.sender()
    sender.cancel(operation.id, "operator")
    assert states(world.conclude(sender)) == [Stage.EXPOSED]
    assert world.conclude(sender) == []
    if someone_sends_it:
        world.client("stranger").relay([call])
    world.wait(2 * HOUR)
    assert states(world.conclude(sender)) == [Stage.EXECUTED if someone_sends_it else Stage.VOID]


def test_the_keeper_sends_timeouts_and_collections(world):
    funder, sender = world.client("funder"), world.sender(keeper=True)
    jobs, _ = funder.lock_many(world.march, [world.offer("silent"), world.offer("idle")])
    funder.lock(world.march, world.offer("later", deadline="30d"))
    world.client("agent").claim(jobs[0])
    world.poke(world.usdc, "setBlocked", world.agent, True)
    world.wait(73 * HOUR)
    world.sync()
    for _ in range(3):  # the collection keeps failing
        world.wait(60)
        world.conclude(sender)
    assert (world.sent(), world.locked()) == (1, 120)

    world.poke(world.usdc, "setBlocked", world.agent, False)
    world.wait(60)
    world.conclude(sender)
    assert (states(world.operations()), world.locked()) == ([Stage.EXECUTED] * 2, 60)


@sqlite_only
def test_a_collection_that_fails_only_on_chain_waits(world, faulty):
    def block(blocked):
        world.poke(world.usdc, "setBlocked", world.agent, blocked)

    job = world.client("funder").lock(world.march, world.offer(claim_optional=True))
    block(True)
    world.client("verifier").verdict(job, "all")
    block(False)
    world.wait(HOUR)
    world.sync()
    faulty.faults = [LOST]
    world.sender(faulty.node, keeper=True).tick()
    block(True)
    world.sender().tick()
    world.anvil.await_mining()
    block(False)
    sender = world.sender(keeper=True)
    for _ in range(3):
        world.wait(60)
        world.conclude(sender)
    assert states(world.operations()) == [Stage.VOID]
    world.wait(HOUR)
    world.conclude(sender)
    assert (world.sent(), world.locked()) == (2, 0)


@sqlite_only
def test_a_node_that_has_lost_the_escrow_means_try_again(world, faulty):
    agent, sender = world.client("agent"), world.sender(faulty.node)
    [claim] = agent.sign(agent.plan.claim(world.client("funder").lock(world.march, world.offer())))
    faulty.faults = [on(CALL, when(lambda call: "from" in call.params[0], answers("0x")))]
    with pytest.raises(Unavailable, match="nothing of the escrow"):
        sender.relay(claim)


@sqlite_only
def test_a_stranger_gets_no_gas_from_the_keeper(world):
    world.poke(world.usdc, "mint", world.stranger, 10**8)
    stranger = world.client("stranger")
    stranger.lock(stranger.deposit(world.usdc, "100", reference="mine").id, world.offer())
    world.wait(73 * HOUR)
    world.sync()
    world.sender(keeper=True).tick()
    assert world.operations() == []
