"""A job whose file is lost. Its `Locked` event has all the terms, and that is all a step takes."""

from collections.abc import Iterator
from contextlib import suppress

from claimbook.bridge.events import Event, Locked
from claimbook.bridge.journal import previous_block
from claimbook.bridge.parties.agreements import Lock
from claimbook.bridge.parties.escrow import ID, Escrow
from claimbook.bridge.parties.trails import events_of, last_steps, logged_by
from claimbook.bridge.syncing.ranges import Ranges
from claimbook.bridge.terms import allocation_id
from claimbook.ledger.errors import BadInput, Refused, Unavailable

MOST_HOPS = 2_000
"""How many of the journal's blocks are read, one by one, on a node that will not search."""


def names_a_lock(name: str) -> bool:
    """Whether this is `ID`, `TRANSACTION` or `ID@TRANSACTION`."""
    return all(map(ID.fullmatch, name.split("@", 1)))


def recover(escrow: Escrow, name: str) -> Lock:
    """What is locked under a job's id, in a transaction's hash, or as `ID@TRANSACTION`."""
    if not names_a_lock(name):
        raise BadInput("a job's id, like a transaction's hash, is 0x and 64 hex digits")
    subject, _, transaction = name.lower().partition("@")
    since = escrow.since(subject)
    if not since and not transaction:
        subject = _only_lock_in(escrow, transaction := subject)
    elif not since:
        raise Refused(f"this escrow has no job {subject}")
    events = logged_by(escrow, transaction) if transaction else _search(escrow, subject, since)
    for event in events:
        if isinstance(fact := event.fact, Locked) and _id_of(fact) == subject:
            lock = Lock(escrow.chain, escrow.address, fact.terms, fact.job, event.time)
            if escrow.standing(lock).state:  # the escrow's own seal vouches for the log
                return lock
    if transaction:
        raise Refused(f"transaction {transaction} did not lock job {subject}")
    raise Unavailable(
        f"{escrow.node.name} does not show where job {subject} was locked: "
        "try another node, or name the lock's transaction too, as ID@TRANSACTION"
    )


def _only_lock_in(escrow: Escrow, transaction: str) -> str:
    ids = [each.id for each in logged_by(escrow, transaction) if isinstance(each.fact, Locked)]
    if not ids:
        raise Refused(f"{transaction} is no job of this escrow, nor a transaction that locked one")
    if len(ids) > 1:
        raise BadInput(
            f"that transaction locked {len(ids)} jobs: name one, such as {ids[0]}@{transaction}"
        )
    return ids[0]


def _search(escrow: Escrow, subject: str, since: int) -> Iterator[Event]:
    """Events among which the lock should be: by one search, or else back along the journal."""
    (last,) = last_steps(escrow, [(subject, since)])
    if last is None:
        return
    yield last
    block = last.provenance.block
    with suppress(Unavailable):
        yield from events_of(escrow, subject, 0, block, retry=False)
    ranges = Ranges(escrow.node, escrow.address)
    for _ in range(MOST_HOPS):
        events = [seen.decoded() for seen in next(ranges.scan(block, block)).events]
        yield from events
        if not events or not 0 < previous_block(events[0]) < block:
            return
        block = previous_block(events[0])


def _id_of(fact: Locked) -> str:
    return allocation_id(fact.terms.deposit, fact.job.ref)
