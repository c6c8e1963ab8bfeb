"""The front: shared commits, receipts, and races between processes."""

import asyncio
import json
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from hashlib import sha256

import msgspec
import pytest
from eth_account import Account
from eth_account.messages import encode_defunct
from msgspec.structs import replace

from claimbook import BadInput, Broken, Receipt, Refused, Unavailable
from claimbook.ledger import gaps
from claimbook.ledger.budgets import desk as front
from claimbook.ledger.budgets.decisions import Outcome
from claimbook.ledger.budgets.desk import Desk
from claimbook.ledger.budgets.requests import (
    SENDER,
    Ask,
    Confirm,
    Dispatch,
    Freeze,
    Reserve,
    Reverse,
    Share,
)
from claimbook.ledger.signatures import Signer

RACER = """
import sys
import msgspec
from claimbook.ledger.book import Book
from claimbook.ledger.budgets.desk import Desk
from claimbook.ledger.budgets.requests import Ask
from claimbook.ledger.signatures import Signer

with Book.open(sys.argv[1]) as book, Desk(book, Signer(bytes([1]) * 32)) as desk:
    print("ready", flush=True)
    for line in sys.stdin:
        print(desk.decide(msgspec.json.decode(line, type=Ask)).to_json(), flush=True)
"""


def reserve(budget, amount=1, key=None):
    return Ask("meter", Reserve(budget, str(amount), 60), key)


def desk_of(office):
    return Desk(office.book, office.key.signer, lambda: office.now)


@contextmanager
def stalled(office):
    """A desk that takes up no call until the block ends."""
    go = threading.Event()
    with Desk(office.book, office.key.signer, lambda: go.wait() and office.now) as desk:
        try:
            yield desk
        finally:
            go.set()


def test_callers_who_wait_together_share_one_signature(office):
    budget = office.grant(5)
    with stalled(office) as desk:
        answers = [desk.submit([reserve(budget)]) for _ in range(7)]
    receipts = [answer.result()[0] for answer in answers]
    assert [r.outcome.refused for r in receipts] == [None] * 5 + ["insufficient"] * 2
    assert len({receipt.signature for receipt in receipts}) == 1
    hashes = office.sql("SELECT hash FROM record WHERE position > ? ORDER BY position", budget)
    assert [r.hash for r in receipts] == [digest.hex() for (digest,) in hashes]


def test_a_call_that_the_store_rejects_fails_alone(office):
    sound, forged = office.grant(), office.grant()
    office.sql("UPDATE budget SET available = '999' WHERE id = ?", forged)
    with stalled(office) as desk:
        asks = reserve(sound, 40), reserve(forged, 500), reserve(sound, 40)
        before, bad, after = (desk.submit([ask]) for ask in asks)
    assert isinstance(bad.exception(), Refused)
    assert [each.result()[0].outcome.refused for each in (before, after)] == [None, None]
    assert office.totals(sound)["outstanding"] == 80


def test_the_queue_is_bounded_and_takes_only_callers(local, monkeypatch):
    monkeypatch.setattr(front, "MOST_WAITING", 3)
    budget = local.grant()
    with stalled(local) as desk:
        desk.submit([reserve(budget)] * 3)
        with pytest.raises(Unavailable, match="waiting already"):
            desk.submit([reserve(budget)])
        for asks in [], [Ask(SENDER, Dispatch(1))], [reserve(budget)] * 5000:
            with pytest.raises(BadInput):
                desk.submit(asks)
    assert local.totals(budget)["reserved"] == 3
    with pytest.raises(Unavailable, match="closed"):
        desk.submit([reserve(budget)])


def test_no_receipt_is_signed_for_a_commit_that_failed(local, monkeypatch):
    budget, writing, signed = local.grant(), local.book.writing, []

    @contextmanager
    def failing():
        with writing() as writer:
            yield writer
            raise Unavailable("the disk is full")

    monkeypatch.setattr(local.book, "writing", failing)
    monkeypatch.setattr(Signer, "sign", lambda _, message: signed.append(message))
    with desk_of(local) as desk, pytest.raises(Unavailable, match="disk"):
        desk.decide(reserve(budget))
    assert not signed


def test_a_desk_with_another_key_decides_nothing(local):
    budget, head = local.grant(), local.book.head()
    with Desk(local.book, Signer()) as desk, pytest.raises(Refused, match="the book's key is"):
        desk.decide(reserve(budget))
    assert local.book.head() == head


def test_a_desk_applies_deadlines_as_it_goes(local):
    budget = local.grant()
    local.hold(budget, 100)
    local.now += 61
    with desk_of(local) as desk:
        desk.decide(reserve(budget, 100)).accepted()


def test_tasks_never_overspend(office):
    budget = office.grant(100)

    async def spend(desk):
        return await asyncio.gather(*(desk.decide_async(reserve(budget, 3)) for _ in range(50)))

    with desk_of(office) as desk:
        refusals = Counter(receipt.outcome.refused for receipt in asyncio.run(spend(desk)))
    assert refusals == {None: 33, "insufficient": 17}


def test_every_receipt_checks_as_the_manual_says_with_a_wallet_library(local):
    budget = local.grant(1000)
    with desk_of(local) as desk:
        batches = [desk.submit([reserve(budget)] * size).result() for size in (1, 2, 3, 6, 13)]
    for receipt in (receipt for batch in batches for receipt in batch):
        line = receipt.to_json()
        assert Receipt.from_json(line) == receipt
        receipt.check(local.key.address)
        *decision, book, proof, signature = json.loads(line).values()
        node = sha256(json.dumps(decision, separators=(",", ":")).encode()).hexdigest()
        for sibling in proof:
            node = sha256("".join(sorted([node, sibling])).encode()).hexdigest()
        message = encode_defunct(text=f"Claimbook receipts\nBook: {book}\nRoot: {node}")
        assert Account.recover_message(message, signature=signature).lower() == local.key.address


def test_a_receipt_leaves_zeros_out_and_checks_whichever_parser_read_it(local):
    hold = local.hold(local.grant(), 5)
    with desk_of(local) as desk:
        fields = json.loads(desk.decide(Ask("meter", Reverse(hold))).to_json())
    assert fields["outcome"] == {"released": "5"}
    msgspec.convert(fields, Receipt).check(local.key.address)


def test_a_receipt_shows_its_lineage_and_cannot_be_altered(local):
    parent = local.grant()
    child = local.do("agent", Share(parent, "10", "child")).position
    hold = local.hold(child, 5)
    with desk_of(local) as desk:
        receipt, other = desk.submit([Ask("meter", Dispatch(hold)), reserve(child)]).result()
    assert (receipt.budgets, receipt.steps) == ((parent, child), (hold, receipt.position))
    changes = {name: getattr(other, name) for name in ("position", "hash", "request", "proof")}
    changes |= {"time": 0, "actor": "agent", "outcome": Outcome("late"), "budgets": (child,)}
    changes |= {"steps": (), "book": "0x", "signature": "0xzz"}
    for name, value in changes.items():
        with pytest.raises(Broken, match="not signed by"):
            replace(receipt, **{name: value}).check(local.key.address)
    deep = '{"request":{"budget":' + "[" * 60_000
    for line in "", "{}", b"\xff", deep, receipt.to_json() + " " * 70_000:
        with pytest.raises(BadInput, match="not a receipt"):
            Receipt.from_json(line)


def test_processes_that_race_never_overspend(office):
    def race(*asks):
        for racer, ask in zip(racers, asks, strict=True):
            print(msgspec.json.encode(ask).decode(), file=racer.stdin, flush=True)
        return [Receipt.from_json(racer.stdout.readline()) for racer in racers]

    def winners(*asks):
        return sum(not receipt.outcome.refused for receipt in race(*asks))

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        command = [sys.executable, "-c", RACER, office.url]
        racers = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(3)]
        assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * 3
        for _ in range(25):
            budget = office.grant(100)
            assert winners(*[reserve(budget, 60)] * 3) == 1

            parent = office.grant(100)
            sharing = Ask("agent", Share(parent, "60", "child"))
            assert winners(sharing, reserve(parent, 60), sharing) == 1
            assert office.totals(parent)["available"] == 40

            twins = race(*[reserve(budget, 1, f"once {budget}")] * 3)
            assert len({receipt.accepted().position for receipt in twins}) == 1


def test_the_freeze_of_a_restore_is_not_lifted_in_passing(local, budgets):
    budget = local.grant()
    with local.book.writing() as writer:
        gaps.freeze(writer, local.now)
        restore = gaps.record(writer, gaps.Gap(budget), local.now)
    with pytest.raises(Refused, match="claimbook book confirm"):
        budgets.decide(Confirm())
    with stalled(local) as desk:
        asks = Ask(local.key.address, Confirm()), reserve(budget)
        lifting, other = (desk.submit([ask]) for ask in asks)
    assert isinstance(lifting.exception(), Refused)
    assert other.result()[0].outcome.refused == "frozen"

    gaps.confirm(local.book, restore, gaps.pending(local.book, [], 0).losses, local.key.address)
    budgets.decide(Freeze())
    budgets.decide(Confirm())  # this freeze hides no gap
