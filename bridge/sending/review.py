"""Everything that is past its deadline or unexplained, oldest first, each with its ways out."""

import re
from collections.abc import Callable, Iterator
from enum import StrEnum
from heapq import nsmallest
from typing import NamedTuple

import msgspec

from claimbook.bridge.nodes.node import Node
from claimbook.bridge.parties.money import Token
from claimbook.bridge.sending import booked, evidence, nonces, operations, strays
from claimbook.bridge.sending.operations import Operation, Stage
from claimbook.bridge.syncing.cursor import Source, sources
from claimbook.bridge.syncing.sync import sync
from claimbook.ledger import assets
from claimbook.ledger.book import Book
from claimbook.ledger.budgets import state
from claimbook.ledger.errors import BadInput, Refused
from claimbook.ledger.store import Store

LARGEST_PAGE = 1000


class Way(StrEnum):
    """A way out. Each is a subcommand of `claimbook review`."""

    LOOK = "look"
    EXPIRE = "expire"
    COLLECT = "collect"
    CANCEL = "cancel"
    COMMIT = "commit"
    RELEASE = "release"
    RECHECK = "recheck"
    RESUME = "resume"
    ACKNOWLEDGE = "acknowledge"


class Item(msgspec.Struct, frozen=True):
    """One thing that waits for a person."""

    since: int
    position: int
    """The record that it goes back to. With `since`, it orders the list."""
    kind: str
    id: str
    """What its ways out take."""
    what: str
    ways: tuple[Way, ...]


class Page(NamedTuple):
    """Some items, and what to pass as `after` for the next ones, if there are any."""

    items: list[Item]
    next: str | None


class _Window(NamedTuple):
    now: int
    after: tuple[int, int]
    limit: int


def review(book: Book, now: float, *, after: str | None = None, limit: int = 100) -> Page:
    """One page of the list. Each kind of item is read through an index, a page at most."""
    if not 0 < limit <= LARGEST_PAGE:
        raise BadInput(f"a page has 1 to {LARGEST_PAGE} items, not {limit}")
    window = _Window(int(now), _place(after), limit + 1)
    with book.reading() as store:
        found = [item for read in _READERS for item in read(store, window)]
    items = nsmallest(window.limit, (i for i in found if _order(i) > window.after), key=_order)
    more = len(items) > limit
    return Page(items[:limit], "{}-{}".format(*_order(items[limit - 1])) if more else None)


def look_again(book: Book, node: Node, now: float) -> list[Operation]:
    """Sync the escrows on a node's chain, and move on what the evidence allows. It needs no key."""
    with book.reading() as store:
        followed, senders = sources(store), nonces.accounts(store, "chain = ?", node.chain_id)
    moved = []
    for journal, source in followed.items():
        if source.chain == node.chain_id:
            sync(book, node, source.address)
            for sender in senders:
                moved += evidence.conclude(book, node, sender, journal, int(now))
    return moved


def escrow_of(book: Book, subject: int | str) -> Source:
    """The escrow of an operation, given by its number, or of an allocation, given by its id."""
    with book.reading() as store:
        if isinstance(subject, int):
            return sources(store)[operations.find(store, subject).journal]
        is_id = re.fullmatch("0x[0-9a-f]{64}", name := subject.lower())
        for allocation in booked.allocations(store, "id = ?", name) if is_id else ():
            return sources(store)[allocation.journal]
    raise Refused("the book has no allocation with that id")


def _allocations(store: Store, window: _Window) -> Iterator[Item]:
    # By the finalized block's time: until then, a step may have come in time that the book lacks.
    for journal, final_time in store.query("SELECT journal, final_time FROM cursor"):
        where = (
            "journal = ? AND due < ? AND (due, position) > (?, ?) ORDER BY due, position LIMIT ?"
        )
        for each in booked.allocations(
            store, where, journal, final_time, *window.after, window.limit
        ):
            place = each.due or 0, each.position
            if each.unpaid:
                yield Item(*place, "payout", each.id, "a transfer failed", (Way.COLLECT,))
            else:
                what = f"{each.state}, and past its deadline"
                yield Item(*place, "allocation", each.id, what, (Way.EXPIRE,))


_STUCK = {
    Stage.SENDING: ("its transaction is not final", (Way.LOOK, Way.CANCEL)),
    Stage.CANCELLING: ("its cancellation is not final", (Way.LOOK,)),
    Stage.EXPOSED: ("the book has not seen its signature expire", (Way.LOOK,)),
    Stage.LOCKED: ("the job that it hired is not settled", (Way.LOOK,)),
}


def _operations(store: Store, window: _Window) -> Iterator[Item]:
    where = "due < ? AND (due, id) > (?, ?) ORDER BY due, id LIMIT ?"
    for each in operations.select(store, where, window.now, *window.after, window.limit):
        yield Item(each.due or 0, each.id, "operation", str(each.id), *_STUCK[each.state])


def _holds(store: Store, window: _Window) -> Iterator[Item]:
    # A hire's hold is listed as its operation: no person can close it.
    page = (
        "AND ended IS NULL AND NOT EXISTS (SELECT 1 FROM operation WHERE operation.hold = hold.id)"
        " AND (deadline, id) > (?, ?) ORDER BY deadline, id LIMIT ?"
    )
    bounds = *window.after, window.limit
    unswept = "retained IS NULL AND deadline < ? AND dispatched IS NOT NULL"
    holds = state.holds(store, f"retained IS NOT NULL {page}", *bounds)
    holds += state.holds(store, f"{unswept} {page}", window.now, *bounds)
    budgets = {b.id: b for b in state.budgets(store, "id = ANY(?)", [h.budget for h in holds])}
    registry = assets.registry(store) if holds else {}
    for hold in holds:
        asset = registry[budgets[hold.budget].asset]
        amount = Token.of(asset).show(int(hold.amount))
        what = f"{amount} of budget {hold.budget} is held, and its cost is unknown"
        yield Item(hold.deadline, hold.id, "hold", str(hold.id), what, (Way.COMMIT, Way.RELEASE))


def _halts(store: Store, _window: _Window) -> Iterator[Item]:
    for since, journal, address, why in store.query(
        "SELECT final_time, id, address, halted FROM cursor JOIN journal ON id = cursor.journal"
        " WHERE halted IS NOT NULL"
    ):
        yield Item(since, journal, "sync", address, f"halted: {why}", (Way.RECHECK,))


def _senders(store: Store, window: _Window) -> Iterator[Item]:
    unexplained = store.query(
        "SELECT position, time FROM stray WHERE acknowledged IS NULL AND (time, position) > (?, ?)"
        " ORDER BY time, position LIMIT ?",
        *(*window.after, window.limit),
    )
    for sender in nonces.accounts(store):
        unexplained += strays.unfiled(store, sender)
        if sender.frozen:
            [(since,)] = store.query("SELECT time FROM record WHERE position = ?", sender.frozen)
            what = f"{sender.address} is frozen, as the book may have lost what it sent"
            yield Item(since, sender.frozen, "sender", str(sender.id), what, (Way.RESUME,))
    for position, since in unexplained:
        what = f"the sender's key locked {booked.event(store, position).id} with no hold"
        yield Item(since, position, "event", str(position), what, (Way.ACKNOWLEDGE,))


_READERS: tuple[Callable[[Store, _Window], Iterator[Item]], ...] = (
    *(_allocations, _operations, _holds, _halts, _senders),
)


def _order(item: Item) -> tuple[int, int]:
    return item.since, item.position


def _place(after: str | None) -> tuple[int, int]:
    if after is None:
        return -1, 0
    if not (found := re.fullmatch("([0-9]{1,18})-([0-9]{1,18})", after)):
        raise BadInput("that is not where a page of the review list ended")
    return int(found[1]), int(found[2])
