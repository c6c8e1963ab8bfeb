"""Everything stuck is listed, and each way out works from the command line."""

import json
import os
import subprocess
import sys

import pytest

from claimbook import BadInput, Book, Broken, Refused, Source, Stage, review
from claimbook.bridge.parties.times import HOUR
from claimbook.bridge.sending import nonces
from claimbook.bridge.syncing.cursor import halt
from claimbook.ledger import copying
from claimbook.ledger.assets import Asset
from claimbook.ledger.budgets.requests import Dispatch, Reserve, Retain
from worlds import sqlite_only


def listed(world):
    return [(item.kind, item.id) for item in review(world.book, world.now()).items]


def retained(world, count):
    asset, decide = Asset(31337, world.usdc), world.budgets.decide
    budget = world.budgets.grant(asset, "10", spender="app", meter="gate", expires="1d").position
    holds = [decide(Reserve(budget, "800000", 60), by="gate").position for _ in range(count)]
    for hold in holds:
        decide(Dispatch(hold), by="gate")
        decide(Retain(hold), by="gate")
    return budget, holds


def test_each_kind_is_listed_oldest_first_and_has_a_way_out(world, run):
    assert run("review") == "There is nothing to review.\n"
    funder = world.client("funder")
    stray = world.client("manager").lock(world.march, world.offer("stray", deadline="30d"))
    with pytest.raises(Refused, match="frozen"):
        world.sender().tick()
    late = funder.lock(world.march, world.offer("late", deadline="2h"))
    owed = funder.lock(world.march, world.offer("owed", claim_optional=True))
    budget, (lost, doubted) = retained(world, 2)
    world.wait(HOUR)
    world.poke(world.usdc, "setBlocked", world.agent, True)
    world.client("verifier").verdict(owed, "all")
    world.wait(2 * HOUR)
    world.sync()
    halt(world.book, Source(31337, world.escrow), "another hash")

    items = run("review --json")["items"]
    kinds = [item["kind"] for item in items]
    assert sorted(kinds[:2]) == ["event", "sender"]
    assert kinds[2:] == ["hold", "hold", "payout", "allocation", "sync"]
    paged, after = [], None
    for _ in range(4):
        page, after = review(world.book, world.now(), after=after, limit=2)
        paged += [item.id for item in page]
    assert (paged, after) == ([item["id"] for item in items], None)
    assert f"claimbook review expire {late.id}\n" in run("review")
    ids = {item["kind"]: item["id"] for item in items}
    assert stray.id in items[kinds.index("event")]["what"]

    run(f"review recheck {ids['sync']}")
    assert "operators" in run(f"review acknowledge {ids['event']}", by="stranger", status=1)
    before = world.book.head().position
    run(f"review acknowledge {ids['event']}", by="ann")
    assert "nonce 1" in run(f"review resume {ids['sender']}")
    run(f"review expire {late.id}", by="ben")
    run(f"review collect {owed.id}", status=1)
    world.poke(world.usdc, "setBlocked", world.agent, False)
    run(f"review collect {owed.id}")
    assert "committed 0.80 USDC" in run(f"review commit {lost}", by="ben")
    with world.book.reading() as store:
        actors = store.query(
            "SELECT actor FROM record WHERE position > ? ORDER BY position", before
        )
    names = "ann", "notary", "ben", "notary", "ben"
    assert actors == [(getattr(world, name),) for name in names]
    ann, ben = (run(f"review sign {doubted}", by=name).strip() for name in ("ann", "ben"))
    run(f"review sign {doubted}", by="notary", status=1)
    run(f"review release {doubted} --signature {ann} --signature {ann}", status=1)
    run(f"review release {doubted} --signature {ann} --signature {ben}")
    world.mine(3)
    assert run("review look").count("executed") == 2
    assert (listed(world), world.law(budget)) == ([], (0.8, 0.8, 0))


def test_a_stuck_operation_is_listed_until_its_cancellation_is_final(world, run):
    world.hold_back()
    _, hire = world.hire(world.sender())
    assert listed(world) == []
    world.skew += 3700
    assert listed(world) == [("operation", str(hire.id))]
    assert "cancelling" in run(f"review cancel {hire.id}")
    world.mine()
    run("review look")
    world.mine(3)
    assert "void" in run("review look")
    assert (listed(world), world.law()) == ([], (0, 60, 0))
    assert "too late" in run(f"review cancel {hire.id}", status=1)


def test_a_book_behind_its_senders_nonce_sends_nothing(world, tmp_path):
    with Book.open(tmp_path / "backup.db", create=True) as backup:
        with world.book.reading() as store, backup.writing() as writer:
            copying.copy(store, writer.store)
        nonces.require_not_behind(backup, world.node)
        world.hire(world.sender())
        world.sync()
        nonces.require_not_behind(world.book, world.node)
        with pytest.raises(Broken, match="old copy"):
            nonces.require_not_behind(backup, world.node)
        with pytest.raises(Refused, match="frozen"):
            world.hire(world.sender(book=backup), "again")
        world.bridge.sync(backup)
        assert {item.kind for item in review(backup, world.now()).items} == {"sender", "event"}
    assert (listed(world), world.sent()) == ([], 1)


@sqlite_only
def test_a_frozen_sender_still_takes_evidence_in(world):
    sender = world.sender()
    _, hire = world.hire(sender)
    with world.book.writing() as writer:
        nonces.freeze(writer, "operator")
    world.sync()
    with pytest.raises(Refused, match="frozen"):
        world.hire(sender, "more", amount="1")
    with pytest.raises(Refused, match="frozen"):
        sender.tick()
    assert sender.operation(hire.id).state is Stage.LOCKED


@sqlite_only
def test_bad_places_and_ids_are_refused(world, run):
    for options in {"after": "1;2"}, {"limit": 0}, {"limit": 1001}:
        with pytest.raises(BadInput):
            review(world.book, 0, **options)
    for way in "cancel", "acknowledge", "resume", "sign", "expire":
        for subject in 1, 10**30:
            run(f"review {way} {subject}", status=1)
    run("review expire \udcff", status=1)


@sqlite_only
def test_the_command_sees_a_hire_through_and_stops_on_a_signal(world, environment):
    world.hold_back()
    world.hire(world.sender())
    world.mine(4)
    command = [sys.executable, "-m", "claimbook", "sender"]
    with subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.PIPE) as process:
        try:
            news = (
                line for line in map(json.loads, process.stderr) if line["event"] == "operation"
            )
            assert next(news)["state"] == "locked"
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0
