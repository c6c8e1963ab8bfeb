"""The workload meets every path, says truly what it played, and plays on nothing but anvil."""

import json
import subprocess
import sys
from random import Random
from typing import get_args

import msgspec
import pytest

import mix
import schedule
import servers
import workload
from claimbook.bridge import events
from claimbook.bridge.abi import NOBODY, NOTHING, contract, from_hex, to_hex
from claimbook.bridge.parties.calls import Function
from claimbook.bridge.terms import Cause, Counters, Role, State, funder_of
from claimbook.ledger.errors import BadInput, Broken
from node_faults import fails
from proxy import RpcError, proxy


def journal(node, escrow):
    logs = node.call("eth_getLogs", {"address": escrow, "fromBlock": "0x0", "toBlock": "finalized"})
    return [events.observe(log).decoded() for log in msgspec.convert(logs, list[events.Log])]


def read(node, escrow, function, *arguments):
    call = {"to": escrow, "data": to_hex(contract("Escrow").call(function, *arguments))}
    return contract("Escrow").result(function, from_hex(node.call("eth_call", call, "latest")))


def of_kind(history, kind):
    return [event for event in history if isinstance(event.fact, kind)]


def run(*arguments):
    command = [sys.executable, workload.__file__, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def node():
    with servers.anvil() as node:
        yield node


@pytest.fixture(scope="module")
def played(node):
    return workload.play(node.url, 200, seed=1)


@pytest.fixture(scope="module")
def history(node, played):
    return journal(node, played.escrow)


def test_every_event_is_counted_and_final(played, history):
    assert 200 <= played.events <= 210
    assert [event.sequence for event in history] == list(range(1, played.events + 1))
    assert history[-1].provenance.block == played.last_block


def test_it_meets_every_kind_of_event_and_every_cause(history):
    assert {type(event.fact) for event in history} == set(events.Fact.__args__)
    assert {event.fact.cause for event in of_kind(history, events.Settled)} == set(Cause)


def test_it_meets_every_kind_of_verdict_and_dispute(history):
    locks = {event.id: event.fact for event in of_kind(history, events.Locked)}
    claims = {event.id: event.fact.amount for event in of_kind(history, events.Claimed)}
    assert {claim == locks[job].job.amount for job, claim in claims.items()} == {True, False}

    def awards(cause):
        settled = [e for e in of_kind(history, events.Settled) if e.fact.cause == cause]
        return {e.fact.award / claims[e.id] if e.id in claims else "no claim" for e in settled}

    assert awards(Cause.JUDGED) >= {0, 0.5, 1, "no claim"}
    assert awards(Cause.NEVER_JUDGED) == {0, 1}
    disputes = of_kind(history, events.Disputed)
    assert {event.by == locks[event.id].job.beneficiary for event in disputes} == {True, False}


def test_it_has_managers_children_and_both_tokens(played, history):
    deposits = [event.fact for event in of_kind(history, events.Deposited)]
    assert {deposit.token for deposit in deposits} == set(played.tokens)
    assert 10**30 + 1 in {deposit.amount for deposit in deposits}
    assert NOBODY in {event.fact.manager for event in of_kind(history, events.Appointed)}

    locks = {event.id: event.fact.terms for event in of_kind(history, events.Locked)}
    assert any(e.by != funder_of(locks[e.id].deposit) for e in of_kind(history, events.Locked))
    children = [terms for terms in locks.values() if terms.parent != NOTHING]
    assert {terms.deposit == locks[terms.parent].deposit for terms in children} == {True, False}


def test_it_calls_every_function_and_relays_signed_steps(node, history):
    names = {to_hex(each.topic[:4]): each.name for each in contract("Escrow").abi}
    called, relayed = set(), set()
    for event in history:
        sent = node.call("eth_getTransactionByHash", event.provenance.transaction)
        (called if sent["from"] == event.by else relayed).add(names[sent["input"][:10]])
    assert called | relayed == set(get_args(Function))
    assert relayed >= set(get_args(Function)) - {"collect", "expire", "lockUnder"}


def test_each_role_has_a_failed_transfer_that_is_collected_and_one_that_is_not(
    node, played, history
):
    assert {event.fact.role for event in of_kind(history, events.Collected)} == set(Role)
    jobs = [event.id for event in of_kind(history, events.Locked)]
    _, owed = read(node, played.escrow, "allocations", jobs)
    assert {role for shares in owed for role in Role if shares[role]} == set(Role)


def test_it_leaves_jobs_in_every_state_and_funds_free(node, played, history):
    jobs = [event.id for event in of_kind(history, events.Locked)]
    found, _ = read(node, played.escrow, "allocations", jobs)
    fields = [each.name for each in contract("Escrow").member("allocations").outputs[0].components]
    assert {stored[fields.index("state")] for stored in found} == set(State) - {State.NONE}
    deposits = [event.id for event in of_kind(history, events.Deposited)]
    _, counters = read(node, played.escrow, "deposits", deposits)
    assert any(Counters(*each).free for each in counters)


def test_a_long_history_has_more_deposits_and_no_more_left_open():
    def left_open(plans):
        batches = [batch for plan in plans for batch in plan.batches]
        return [b for b in batches if b.left_open or (b.blocked is not None and not b.collected)]

    short, long = (list(mix.plans(count, Random(1))) for count in (300, 30_000))
    assert left_open(long) == left_open(short) != []
    assert 100 <= len(long) <= 300


def test_the_seed_decides_the_mix(node):
    def amounts(seed):
        history = journal(node, workload.play(node.url, 300, seed).escrow)
        return [event.fact.job.amount for event in of_kind(history, events.Locked)]

    assert amounts(2) == amounts(2) != amounts(3)


def test_the_command_prints_the_true_count_and_leaves_the_node_mining(node):
    printed = json.loads(run("--rpc", node.url, "--events", "1000", "--seed", "7").stdout)
    assert printed["events"] == len(journal(node, printed["escrow"])) >= 1000
    assert node.call("anvil_getAutomine")


def test_a_transaction_that_fails_stops_the_workload(anvil, monkeypatch):
    monkeypatch.setattr(schedule, "deposit_id", lambda *_: NOTHING)
    with pytest.raises(Broken, match="were played"):
        workload.play(anvil.url, 10)


def test_it_sends_nothing_to_a_node_that_is_not_for_development(node):
    with (
        proxy(node.url, fails(RpcError(-32601, "no such method"))) as real,
        pytest.raises(BadInput, match="not a development node"),
    ):
        workload.play(real.url, 10)
    assert real.calls == {"anvil_nodeInfo": 1}


def test_a_dead_node_gets_one_line_without_the_key_in_its_url():
    with servers.anvil() as stopped:
        pass
    done = run("--rpc", f"{stopped.url}/secret", "--events", "10")
    assert (done.returncode, done.stderr.count("\n")) == (3, 1)
    assert "secret" not in done.stderr
