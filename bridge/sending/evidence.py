"""What became of operations, from finalized evidence alone. It takes no key, and nobody's word.

The book's events show what was executed. That something was not takes more: its nonce is used in a
block that is final, the book is complete through that block, and it holds no such event. Most
nodes drop a block's state before it is final, so the nonce is read while the block is the latest,
and that *sighting* counts once the block has turned out to be on the final chain.
"""

from collections.abc import Iterator
from typing import Any

from claimbook.bridge.events import Event, Settled, decode
from claimbook.bridge.nodes.finality import Finality
from claimbook.bridge.nodes.node import Node, Quantity
from claimbook.bridge.parties.calls import Call
from claimbook.bridge.parties.outcomes import does
from claimbook.bridge.parties.wallet import Receipt
from claimbook.bridge.sending import attempts, booked, nonces, operations
from claimbook.bridge.sending.attempts import Attempt
from claimbook.bridge.sending.nonces import Account
from claimbook.bridge.sending.operations import IN_FLIGHT, PATIENCE, Operation, Stage
from claimbook.bridge.syncing.cursor import read_cursor
from claimbook.bridge.terms import Job, Terms
from claimbook.ledger.book import Book
from claimbook.ledger.budgets.deciding import decide
from claimbook.ledger.budgets.requests import SENDER, Ask, Settle
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer

AT_ONCE = 500


class _Mined(Receipt, kw_only=True):
    block_number: Quantity


def conclude(book: Book, node: Node, sender: Account, journal: int, now: int) -> list[Operation]:
    """Move on each of a sender's operations on one escrow that the evidence allows."""
    _sight(book, node, sender)
    ours, keys = "sender = ? AND journal = ? AND", (sender.id, journal)
    with book.reading() as store:
        if read_cursor(store, journal).halted:
            return []
        flying = operations.select(
            store, f"{ours} {IN_FLIGHT} ORDER BY nonce LIMIT {AT_ONCE}", *keys
        )
        exposed = operations.select(store, f"{ours} state = 'exposed'", *keys)
    moved = []
    for operation in flying:
        if (used := _used_for_good(book, node, sender, operation)) is None:
            break  # nonces become final in order
        moved += _judge(book, sender, operation, used, now)
    for operation in exposed:
        with book.reading() as store:
            stage, _ = _finding(store, sender, operation)
        if stage is not Stage.EXPOSED:
            moved += _judge(book, sender, operation, {}, now)
    settled = (
        f"{ours} state = 'locked' AND EXISTS (SELECT 1 FROM allocation AS a"
        " WHERE a.id = operation.allocation AND a.journal = operation.journal"
        f" AND a.state = 'settled') LIMIT {AT_ONCE}"
    )
    with book.reading() as store:
        any_settled = operations.select(store, settled, *keys)
    if any_settled:
        with book.writing() as writer:
            hires = operations.select(writer.store, settled, *keys)
            moved += [_settle(writer, hire, now) for hire in hires]
    return moved


def mined(node: Node, tried: list[Attempt]) -> tuple[Attempt, _Mined] | None:
    """The one of these transactions that the node has a receipt for. That proves nothing final."""
    asked = [("eth_getTransactionReceipt", [each.hash]) for each in tried]
    receipts = node.batch(asked, into=_Mined | None)
    return next(((a, receipt) for a, receipt in zip(tried, receipts, strict=True) if receipt), None)


def last_moment(terms: Terms, job: Job) -> int:
    """When a job is due to settle if every party takes all its time."""
    return job.claim_by + terms.verdict_window + terms.dispute_window + terms.ruling_window


def _sight(book: Book, node: Node, sender: Account) -> None:
    unseen = (
        "SELECT id, nonce FROM operation JOIN envelope ON envelope.operation = id"
        f" WHERE sender = ? AND {IN_FLIGHT} AND seen_block IS NULL"
    )
    with book.reading() as store:
        waiting = store.query(unseen, sender.id)
    if not waiting or not (block := node.block("latest")):
        return
    count = nonces.used(node, sender.address, block)
    if seen := [operation for operation, nonce in waiting if nonce < count]:
        with book.writing() as writer:
            writer.store.query(
                "UPDATE envelope SET seen_block = ?, seen_hash = ?"
                " WHERE operation = ANY(?) AND seen_block IS NULL",
                *(block.number, block.hash, seen),
            )


def _used_for_good(
    book: Book, node: Node, sender: Account, operation: Operation
) -> dict[str, Any] | None:
    """The proof that a nonce is used, in a block through which the book is complete."""
    with book.reading() as store:
        tried = attempts.of(store, operation.id)
        hashes = {each.hash for each in tried}
        for _, event in _events(store, sender, operation):
            if (seen := event.provenance).transaction in hashes:
                return {"block": seen.block, "hash": seen.block_hash}
        complete = read_cursor(store, operation.journal).final_block
        [(number, digest)] = store.query(
            "SELECT seen_block, seen_hash FROM envelope WHERE operation = ?", operation.id
        )
    if number is None or number > complete:
        return None
    witness = node.each()[0]  # one that is behind could still hold an orphan to be canonical
    final = Finality(witness).read().block
    if not final or final.number < number or not (block := witness.block(number)):
        return None
    found = mined(node, tried)
    # The sighting was one answer of one node. It falls if anything since speaks against it.
    if (
        block.hash != digest
        or (found and int(found[1].block_number, 16) > number)
        or nonces.used(node, sender.address, "latest") <= operation.nonce
    ):
        with book.writing() as writer:
            writer.store.query(
                "UPDATE envelope SET seen_block = NULL, seen_hash = NULL"
                " WHERE operation = ? AND seen_hash = ?",
                *(operation.id, digest),
            )
        return None
    return {"block": number, "hash": digest}


def _judge(
    book: Book, sender: Account, operation: Operation, used: dict[str, Any], now: int
) -> list[Operation]:
    """End the flight, or the exposure, of an operation whose nonce is used for good."""
    with book.writing() as writer:
        store = writer.store
        if operations.find(store, operation.id) != operation:
            return []  # another process got here first
        stage, evidence = _finding(store, sender, operation)
        call, due = operations.call_of(store, operation), None
        if stage is Stage.LOCKED:
            due = last_moment(call.named["terms"], call.jobs[0]) + PATIENCE
        elif stage is Stage.EXPOSED:
            due = call.consent.expiry + PATIENCE
        moved = operations.move(writer, operation, stage, used | evidence, now, due=due)
        if stage is Stage.VOID and moved.hold:
            decide(writer, [Ask(SENDER, Settle(moved.hold, "0", moved.latest))], now)[0].accepted()
    return [moved]


def _finding(store: Store, sender: Account, operation: Operation) -> tuple[Stage, dict[str, Any]]:
    if positions := [position for position, _ in _events(store, sender, operation)]:
        return Stage.LOCKED if operation.hold else Stage.EXECUTED, {"events": positions}
    place = read_cursor(store, operation.journal)
    call = operations.call_of(store, operation)
    # Where blocks share a second, one at the very second of the expiry may still follow.
    alive = call.signed and place.final_time <= call.consent.expiry
    evidence = {"through": place.final_block, "time": place.final_time}
    return Stage.EXPOSED if alive else Stage.VOID, evidence


def _events(store: Store, sender: Account, operation: Operation) -> list[tuple[int, Event]]:
    """The events in the book that do what an operation asks, whoever sent them.

    They must be its party's. A lock by the funder's own wallet is its own spending, not a hire.
    """
    call = operations.call_of(store, operation)
    party = call.consent.signer if call.signed else sender.address
    rows = {subject: row for row, subject in enumerate(call.subjects(party))}
    events = ((p, decode(body)) for p, body in _candidates(store, operation, call, list(rows)))
    return [(p, e) for p, e in events if e.by == party and does(call, rows[e.id], e)]


def _candidates(
    store: Store, operation: Operation, call: Call, subjects: list[str]
) -> Iterator[tuple[Any, ...]]:
    select, journal = "SELECT position, body FROM record WHERE", operation.journal
    if call.jobs:
        where = "id = ANY(?) AND journal = ? AND latest > ?"
        if found := booked.allocations(store, where, subjects, journal, operation.id):
            first = max(operation.id, min(each.position for each in found))
            yield from store.query(
                f"{select} fund = ? AND position BETWEEN ? AND ? AND subject = ANY(?)"
                " ORDER BY position",
                *(found[0].fund, first, max(each.latest for each in found)),
                [each.position for each in found],
            )
    elif (fund := booked.fund(store, journal, subjects[0])) and "ref" in call.named:
        yield from store.query(f"{select} position = ?", fund)
    elif fund:  # a withdrawal or an appointment, which the deposit's nonce counts
        yield from store.query(
            f"{select} fund = ? AND kind IN ('withdrawn', 'appointed')"
            " ORDER BY position LIMIT 1 OFFSET ?",
            *(fund, call.nonce),
        )


def _settle(writer: Writer, hire: Operation, now: int) -> Operation:
    """Commit what the payees got or are owed. The rest of the hold went back to the funder."""
    allocation = booked.allocation(writer.store, hire.journal, hire.allocation or "")
    assert allocation
    [(position, body)] = writer.store.query(
        "SELECT position, body FROM record WHERE fund = ? AND position <= ? AND subject = ?"
        " AND kind = 'settled' ORDER BY position DESC LIMIT 1",
        *(allocation.fund, allocation.latest, allocation.position),
    )
    fact = decode(body).fact
    assert isinstance(fact, Settled)
    assert hire.hold
    moved = operations.move(writer, hire, Stage.SETTLED, {"events": [position]}, now)
    paid = str(sum(fact.shares) - fact.to_funder)
    decide(writer, [Ask(SENDER, Settle(hire.hold, paid, position))], now)[0].accepted()
    return moved
