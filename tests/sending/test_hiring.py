"""A hire is never paid twice, and its hold is never released while its lock can still land."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import pytest

from claimbook import Book, Refused, Stage
from claimbook.bridge.parties.times import HOUR
from claimbook.bridge.sending import operations
from claimbook.bridge.sending.attempts import GWEI
from claimbook.ledger.budgets.decisions import Denied
from claimbook.ledger.budgets.requests import Commit
from node_faults import answers, fails, on
from proxy import HangUp, RpcError
from worlds import sqlite_only

SEND, COUNT = "eth_sendRawTransaction", "eth_getTransactionCount"


def states(moved):
    return [each.state for each in moved]


def test_a_hold_closes_at_settlement_with_what_was_paid(world):
    sender = world.sender()
    job, hire = world.hire(sender, verifier_fee="2")
    world.client("funder").withdraw(world.march, "100")
    assert (hire.state, world.law()) == (Stage.SENDING, (0, 0, 62))
    assert sender.tick() == []  # mined, and not final
    assert states(world.conclude(sender)) == [Stage.LOCKED]
    assert world.hire(sender, verifier_fee="2")[1].id == hire.id
    with pytest.raises(Denied, match="not for this kind"):
        world.budgets.decide(Commit(hire.hold))

    world.client("agent").claim(job, "50")
    world.client("verifier").verdict(job, "40")
    assert (sender.tick(), world.law()) == ([], (0, 0, 62))
    assert states(world.conclude(sender)) == [Stage.SETTLED]
    assert (world.law(), world.sent()) == ((42, 20, 0), 1)


def test_each_decision_of_a_hire_has_a_receipt(world):
    def hire(reference):
        job = sender.draft(world.march, world.offer(reference))
        return job, world.budgets.hire(sender, world.budget, job, spender=world.boss)

    sender = world.sender()
    job, (operation, first) = hire("logo")
    with pytest.raises(Denied, match="too little") as denial:
        hire("more")
    world.client("agent").give_up(job)
    world.conclude(sender)
    every = world.budgets.receipts(operation.hold)
    assert [type(each.request).__name__ for each in every] == ["Reserve", "Dispatch", "Settle"]
    assert [(r.hash, r.steps) for r in first] == [(r.hash, r.steps) for r in every[:2]]
    for receipt in (*first, *every, denial.value.decision):
        receipt.check(world.notary)


@sqlite_only
def test_what_the_mandate_does_not_allow_is_not_sent(world):
    sender = world.sender()
    for reference, changes, why in [
        ("dear", {"amount": "101"}, "too little available"),
        ("friend", {"verifier": world.stranger}, "verifier or arbiter"),
        ("arbiter", {"arbiter": world.stranger}, "verifier or arbiter"),
        ("long", {"deadline": "28d"}, "longer than"),
        ("rushed", {"verdict_window": "1s", "allow_short_windows": True}, "an hour at least"),
    ]:
        with pytest.raises(Refused, match=why):
            world.hire(sender, reference, **changes)
    job = sender.draft(world.march, world.offer())
    with pytest.raises(Refused, match="no budget"):
        sender.hire(world.budget, job, spender=world.stranger)
    world.client("funder").deposit(world.usdc, "100", reference="april")
    april = world.client("funder").plan.find("april").id
    with pytest.raises(Refused, match="alone"):
        sender.hire(world.budget, sender.draft(april, world.offer()), spender=world.boss)
    assert (world.sent(), world.law()) == (0, (0, 0, 0))
    with world.book.reading() as store:  # the budget's own refusals are on record
        assert store.query("SELECT count(*) FROM record WHERE kind = 'reserve'") == [(4,)]

    sender.hire(world.budget, job, spender=world.boss)
    with pytest.raises(Refused, match="other terms"):
        sender.hire(world.budget, job.model_copy(update={"amount": 1}), spender=world.boss)


@sqlite_only
def test_a_hire_can_have_a_parent_that_is_in_the_book(world):
    sender = world.sender()
    parent = world.client("funder").lock(world.march, world.offer("site", beneficiary=world.boss))
    child = sender.draft(world.march, world.offer(), parent=parent)
    with pytest.raises(Refused, match="parent is not in the book"):
        sender.hire(world.budget, child, spender=world.boss)
    world.sync()
    sender.hire(world.budget, child, spender=world.boss)
    assert states(world.conclude(sender)) == [Stage.LOCKED]


class Killed(BaseException):
    """No handler of the sender's catches this."""


@pytest.fixture
def fuse(world, monkeypatch):
    """Set `left` to a number, and the sender is killed after that many more writes or commits."""
    with world.book.reading() as store:
        kind = type(store)
    transaction, insert, fuse = kind.transaction, kind.insert, SimpleNamespace(left=-1)

    def step():
        if threading.current_thread() is threading.main_thread():
            fuse.left -= 1
            if fuse.left == -1:
                raise Killed

    @contextmanager
    def mortal_transaction(self, *, write):
        with transaction(self, write=write):
            yield
            if write:
                step()
        if write:
            step()

    def mortal_insert(self, table, columns, rows, *more):
        insert(self, table, columns, rows, *more)
        if rows:
            step()

    monkeypatch.setattr(kind, "transaction", mortal_transaction)
    monkeypatch.setattr(kind, "insert", mortal_insert)
    return fuse


def test_killed_at_each_step_it_carries_on(world, fuse):
    """Each life ends one write to the book later than the last, until one gets through."""
    job = world.sender().draft(world.march, world.offer())

    def lives(work):
        for steps in range(40):
            sender, fuse.left = world.sender(), steps
            try:
                work(sender)
            except Killed:
                hires = world.operations()
                assert world.law()[2] == sum(60 for each in hires if each.due)
                assert world.sent() <= len(hires) <= 1
            else:
                fuse.left = -1
                return steps
        raise AssertionError("it never got through")

    assert lives(lambda sender: sender.hire(world.budget, job, spender=world.boss)) > 2
    assert world.sent() == 0  # the last kill came between the commit and the broadcast
    lives(lambda sender: sender.tick())
    world.sync()
    assert lives(lambda sender: sender.tick()) > 2
    world.client("agent").give_up(job)
    world.sync()
    assert lives(lambda sender: sender.tick()) > 2
    assert (states(world.operations()), world.law()) == ([Stage.SETTLED], (0, 60, 0))
    assert world.sent() == 1


HIRE = """
import sys
from claimbook import *
book, rpc, escrow, funder, budget, boss, file = sys.argv[1:]
key = Key.from_environment("CLAIMBOOK_SENDER_KEY")
limits = GasLimits(10**18)
sender = Sender(Book.open(book), Escrow(rpc, escrow), key, funders=[funder], limits=limits)
sender.hire(int(budget), Agreement.read(file), spender=boss)
"""


@pytest.mark.parametrize(
    ("book_url", "arrives"), [("sqlite", True), ("postgres", False)], indirect=["book_url"]
)
def test_a_process_killed_while_it_broadcasts(world, faulty, environment, tmp_path, arrives):
    def kill(call, forward):
        if arrives:
            forward(call)
        process.kill()
        raise HangUp

    world.sender().draft(world.march, world.offer())
    faulty.faults = [on(SEND, kill)]
    [file] = tmp_path.glob("jobs/*.json")
    given = world.url, faulty.url, world.escrow, world.funder, world.budget, world.boss, file
    command = [sys.executable, "-c", HIRE, *map(str, given)]
    process = subprocess.Popen(command, env=os.environ | environment)
    assert process.wait(120) == -signal.SIGKILL

    sender = world.sender()
    [stored] = world.operations()
    assert world.hire(sender)[1] == stored
    assert states(world.conclude(sender)) == [Stage.LOCKED]
    assert (world.sent(), world.locked(), len(world.attempts(stored))) == (1, 60, 1)


def test_a_dropped_transaction_keeps_its_hold_and_is_sent_again(world, faulty):
    faulty.faults = [on(SEND, answers("0x" + "00" * 32))]
    sender = world.sender(faulty.node)
    world.hire(sender)
    world.wait(24 * HOUR)
    assert (world.conclude(sender), world.law()) == ([], (0, 0, 60))
    faulty.faults = []
    assert states(world.conclude(sender)) == [Stage.LOCKED]
    assert (world.sent(), world.locked()) == (1, 60)


def test_fees_rise_by_enough_and_leave_room_to_cancel(world):
    world.hold_back()
    sender = world.sender(max_fee=10 * GWEI)
    _, hire = world.hire(sender)
    assert world.sent() == 1  # though it is not mined
    for _ in range(25):
        world.skew += 60
        sender.tick()
    assert sender.cancel(hire.id, "operator").state is Stage.CANCELLING
    tried = world.attempts(hire)
    assert 3 < len(tried) < 25
    for one, other in pairwise(tried):
        assert one.bid.fee * 1.1 < other.bid.fee <= 10 * GWEI
        assert one.bid.tip * 1.1 < other.bid.tip <= other.bid.fee
    world.mine()
    assert (sender.tick(), world.law()) == ([], (0, 0, 60))  # the cancellation is not final
    assert states(world.conclude(sender)) == [Stage.VOID]
    assert (world.law(), world.locked(), world.hire(sender)[1].state) == ((0, 60, 0), 0, Stage.VOID)


def test_a_cancellation_that_a_reorg_undoes_releases_nothing(world, faulty):
    world.hold_back()
    sender = world.sender()
    _, hire = world.hire(sender)
    sender.cancel(hire.id, "operator")
    world.mine()
    sender.tick()
    world.anvil.call("anvil_reorg", 1, [])
    world.drop()
    world.sync()
    world.anvil.call(SEND, "0x" + world.attempts(hire)[0].raw.hex())  # anyone may have kept it
    world.mine()
    faulty.faults = [on("eth_getTransactionReceipt", answers(None))]
    assert (world.sender(faulty.node).tick(), world.law()) == ([], (0, 0, 60))
    assert states(world.conclude(sender)) == [Stage.LOCKED]
    assert (world.law(), world.locked()) == ((0, 0, 60), 60)


def test_a_lock_that_a_reorg_undoes_is_sent_again(world):
    world.hold_back()
    sender = world.sender()
    world.hire(sender)
    world.mine()
    sender.tick()
    world.anvil.call("anvil_reorg", 1, [])
    world.drop()
    world.sync()
    assert (world.locked(), sender.tick(), world.law()) == (0, [], (0, 0, 60))
    assert states(world.conclude(sender)) == [Stage.LOCKED]
    assert (world.sent(), world.locked()) == (1, 60)


@pytest.mark.parametrize("funder_does", ["withdraw", "lock"])
def test_the_funder_comes_first_on_a_pruned_node(world, faulty, funder_does):
    """After a withdrawal the call reverts. After the funder's own lock it succeeds, in vain."""

    def pruned(call, forward):
        which, latest = call.params[1], world.node.block("latest")
        if which not in ("latest", "pending", {"blockHash": latest.hash}):
            raise RpcError(-32000, "missing trie node")
        return forward(call)

    faulty.faults = [on(SEND, fails(HangUp()))]
    sender = world.sender(faulty.node)
    _, hire = world.hire(sender)
    if funder_does == "withdraw":
        world.client("funder").withdraw(world.march, "250")
    else:
        world.client("funder").lock(world.march, world.offer())
    world.sync()
    faulty.faults = [on(COUNT, pruned)]
    assert (sender.tick(), world.law()) == ([], (0, 0, 60))
    assert states(world.conclude(sender)) == [Stage.VOID]
    receipt = world.anvil.call("eth_getTransactionReceipt", sender.transaction(hire.id))
    assert receipt["status"] == ("0x0" if funder_does == "withdraw" else "0x1")
    assert world.law() == (0, 60, 0)


@sqlite_only
def test_a_book_that_is_not_complete_releases_nothing(world):
    sender = world.sender()
    world.hire(sender)
    world.mine()
    sender.tick()
    world.mine(5)
    assert (sender.tick(), world.law()) == ([], (0, 0, 60))


@sqlite_only
@pytest.mark.parametrize("mined_later", [True, False])
def test_a_node_that_counts_a_nonce_too_early_releases_nothing(world, faulty, mined_later):
    world.hold_back()
    sender = world.sender(faulty.node)
    world.hire(sender)
    world.drop()
    faulty.faults = [on(COUNT, answers("0x1"))]
    sender.tick()
    faulty.faults = []
    world.sync()
    if mined_later:
        world.anvil.call(SEND, "0x" + world.attempts(world.operations()[0])[0].raw.hex())
        world.mine()
    assert (sender.tick(), world.law()) == ([], (0, 0, 60))


def test_racing_senders_share_the_nonces_and_the_budget(world):
    jobs = [
        world.sender().draft(world.march, world.offer(f"job {n}", amount="30")) for n in range(5)
    ]

    def race(order):
        with Book.open(world.url) as book:
            sender, hired = world.sender(book=book), {}
            for job in order:
                try:
                    hired[job.id] = sender.hire(world.budget, job, spender=world.boss).id
                except Denied:
                    continue
                sender.tick()
            return hired

    with ThreadPoolExecutor() as pool:
        one, other, third = pool.map(race, [jobs, jobs, jobs[::-1]])
    assert one == other == third
    world.conclude(world.sender())
    assert [(each.nonce, each.state) for each in world.operations()] == [
        (nonce, Stage.LOCKED) for nonce in range(3)
    ]
    assert (world.sent(), world.locked(), world.law()) == (3, 90, (0, 0, 90))


def test_the_store_holds_the_rules_against_raw_sql(world):
    sender = world.sender()
    job, _ = world.hire(sender)
    world.conclude(sender)

    def refused(sql):
        with pytest.raises(Refused, match="book refuses"), world.book.writing() as writer:
            writer.store.query(sql)

    later = "UPDATE operation SET latest = latest + 1,"
    refused(f"{later} state = 'sending'")
    refused(f"{later} state = 'locked'")
    refused(f"{later} state = 'void', due = NULL")
    refused(f"{later} state = 'settled'")
    refused(f"{later} state = 'settled', due = NULL, nonce = 9")
    copy = (
        "SELECT id + 1000, sender, {}, journal, intent, digest, NULL, NULL, 'sending', {}, latest"
    )
    refused(f"INSERT INTO operation {copy.format('nonce + 1', 'NULL')} FROM operation")
    refused(f"INSERT INTO operation {copy.format('nonce', 'due')} FROM operation")
    refused("UPDATE attempt SET spent = 0")
    refused("DELETE FROM operation")
    if "://" not in world.url:
        refused("INSERT OR REPLACE INTO operation SELECT * FROM operation")
    world.client("agent").give_up(job)
    world.conclude(sender)
    refused(f"{later} state = 'locked', due = 1")


@sqlite_only
def test_the_replay_finds_a_forged_transition(world):
    sender = world.sender()
    job, _ = world.hire(sender)
    world.conclude(sender)
    world.client("agent").give_up(job)
    world.conclude(sender)

    def forge(honest, forged, records):
        for record in records:
            if record.kind == operations.KIND:
                record.body = record.body.replace(honest, forged)
            yield record

    for honest, forged, finding in [
        (b'"to":"locked"', b'"to":"void"', "no lock of its job"),
        (b'"to":"locked"', b'"to":"void"', "evidence and cost"),
        (b'"events":[', b'"events":[1', "its own events"),
        (b'"events":[', b'"events":[1', "its job's settlement"),
        (b'"from":"locked"', b'"from":"sending"', "a legal one"),
        (b'"hold":', b'"hold":9', "a hold for its job"),
        (b'"nonce":0', b'"nonce":1', "nonce 0"),
        (b'"intent":"0x', b'"intent":"0y', "stored intent"),
    ]:
        assert any(finding in each for each in world.findings(partial(forge, honest, forged)))
