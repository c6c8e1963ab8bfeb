"""The lines of a statement: the book's movements, each with what it was for and who caused it."""

from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from itertools import islice
from typing import NamedTuple, TypeVar

import msgspec

from claimbook.bridge import events as facts
from claimbook.bridge.events import Event, decode
from claimbook.bridge.syncing.cursor import Source, sources
from claimbook.bridge.terms import Cause, Role, funder_of
from claimbook.ledger.assets import Asset
from claimbook.ledger.errors import Broken
from claimbook.ledger.records import BOUNDARY, Movement
from claimbook.ledger.store import Store

PAGE = 512
_FIRST_PAGE = 64

_Item = TypeVar("_Item")

References = Callable[[str, str], str | None]
"""Gives a job's reference, if it is known, for an allocation's id and its agreement's hash."""


class Item(StrEnum):
    """What an entry is for."""

    DEPOSIT = "deposit"
    LOCK = "lock"
    AWARD = "award"
    """The accepted award, before any fee."""
    FEE_BORNE = "dispute_fee_borne"
    """What a beneficiary who disputed in vain gave up of its award. It is negative."""
    VERIFIER_FEE = "verifier_fee"
    DISPUTE_FEE = "dispute_fee"
    REFUND = "refund"
    WITHDRAWAL = "withdrawal"
    COLLECTION = "collection"
    """The transfer of a share that was accepted earlier, and was owed since."""


_SHARES = Item.AWARD, Item.VERIFIER_FEE, Item.DISPUTE_FEE, Item.REFUND
_ITEMS: dict[type, Item] = {
    facts.Deposited: Item.DEPOSIT,
    facts.Locked: Item.LOCK,
    facts.Withdrawn: Item.WITHDRAWAL,
    facts.Collected: Item.COLLECTION,
}


class Entry(msgspec.Struct, frozen=True, gc=False):
    """An amount that went from one of a deposit's accounts to another."""

    position: int
    time: int
    item: Item
    amount: int
    asset: Asset
    source: str
    target: str
    payee: str | None
    """Whose `paid` or `payable` account it reached."""
    deposit: str
    allocation: str | None
    reference: str | None
    cause: Cause | None
    actor: str
    """Who caused it. To a payee, the job's other payees are named by their roles alone."""
    escrow: Source
    sequence: int
    block: int
    transaction: str


class Posting(NamedTuple):
    """A record that moved money, as the book stores it."""

    time: int
    position: int
    journal: int
    subject: int | None
    asset: Asset
    body: bytes
    movements: list[Movement]


def postings(store: Store, positions: Iterator[int], start: int, end: int) -> Iterator[Posting]:
    """Those of these records that moved money from `start` until `end`."""
    for page in _in_pages(positions):
        rows = store.query(
            "SELECT time, position, journal, subject, fund, body FROM record"
            " WHERE position = ANY(?) AND time >= ? AND time < ? ORDER BY position",
            *(page, start, end),
        )
        if not rows:
            continue
        movements: dict[int, list[Movement]] = {}
        for position, source, target, amount in store.query(
            "SELECT position, source, target, amount FROM movement"
            " WHERE position = ANY(?) ORDER BY position, leg",
            [row[1] for row in rows],
        ):
            movements.setdefault(position, []).append((source, target, int(amount)))
        assets = _assets_of(store, {row[4] for row in rows})
        for time, position, journal, subject, fund, body in rows:
            if moved := movements.get(position):
                yield Posting(time, position, journal, subject, assets[fund], body, moved)


def _in_pages(items: Iterator[_Item]) -> Iterator[list[_Item]]:
    """Small ones at first, for a reader who soon stops."""
    size = min(_FIRST_PAGE, PAGE)
    while page := list(islice(items, size)):
        yield page
        size = min(2 * size, PAGE)


def _assets_of(store: Store, funds: Iterable[int]) -> dict[int, Asset]:
    """The asset of each of these funds."""
    rows = store.query(
        "SELECT fund.id, chain, token, symbol, decimals FROM fund"
        " JOIN asset ON asset.id = fund.asset WHERE fund.id = ANY(?)",
        list(funds),
    )
    return {fund: Asset(*fields) for fund, *fields in rows}


def account_of(name: str) -> str:
    """A stored account's name in a statement, which leaves out whose it is."""
    return "deposited" if name == BOUNDARY else name.partition(":")[0]


def explain(
    store: Store,
    posted: Iterator[Posting],
    payee: str | None = None,
    references: References | None = None,
) -> Iterator[Entry]:
    """The entries of these postings; with a payee, those that reach its accounts and no other."""
    escrows = sources(store)
    for page in _in_pages(posted):
        subjects = list({posting.subject for posting in page if posting.subject})
        locks = {
            position: fact
            for position, body in store.query(
                "SELECT position, body FROM record WHERE position = ANY(?)", subjects or [0]
            )
            if type(fact := _observed(position, body).fact) is facts.Locked
        }
        for posting in page:
            lock = locks.get(posting.subject)
            yield from _entries(posting, lock, escrows[posting.journal], payee, references)


def _observed(position: int, body: bytes) -> Event:
    """The event that a record holds."""
    try:
        return decode(body)
    except ValueError:
        raise _damaged(position) from None


def _entries(
    posting: Posting,
    lock: facts.Locked | None,
    escrow: Source,
    reader: str | None,
    references: References | None,
) -> Iterator[Entry]:
    event = _observed(posting.position, posting.body)
    block, _, transaction, _ = event.provenance
    cause = Cause(event.fact.cause) if type(event.fact) is facts.Settled else None
    actor = _actor_for(reader, event.by, lock) if reader and lock else event.by
    for item, (source, target, amount) in _itemised(posting, event.fact, lock):
        payee = target.partition(":")[2] or None
        if reader in (None, payee):
            yield Entry(
                position=posting.position,
                time=posting.time,
                item=item,
                amount=amount,
                asset=posting.asset,
                source=account_of(source),
                target=account_of(target),
                payee=payee,
                deposit=lock.terms.deposit if lock else event.id,
                allocation=event.id if lock else None,
                reference=references(event.id, lock.job.agreement) if references and lock else None,
                cause=cause,
                actor=actor,
                escrow=escrow,
                sequence=event.sequence,
                block=block,
                transaction=transaction,
            )


def _itemised(
    posting: Posting, fact: facts.Fact, lock: facts.Locked | None
) -> list[tuple[Item, Movement]]:
    """Say what each movement was for. A net award becomes the award and the fee that it bore."""
    if type(fact) in _ITEMS:
        return [(_ITEMS[type(fact)], movement) for movement in posting.movements]
    if type(fact) is not facts.Settled or lock is None:
        raise _damaged(posting.position)
    shares = {item: share for item, share in zip(_SHARES, fact.shares, strict=True) if share}
    if list(shares.values()) != [amount for *_, amount in posting.movements]:
        raise _damaged(posting.position)
    items = dict(zip(shares, posting.movements, strict=True))
    if not (borne := fact.award - fact.to_beneficiary):
        return list(items.items())
    # Where the fee took the whole award, nothing moved, and the two entries cancel out.
    source, target, _ = items.pop(Item.AWARD, ("locked", f"paid:{lock.job.beneficiary}", 0))
    award = (Item.AWARD, (source, target, fact.award)), (Item.FEE_BORNE, (source, target, -borne))
    return [*award, *items.items()]


def _actor_for(reader: str, actor: str, lock: facts.Locked) -> str:
    payees = lock.job.beneficiary, lock.terms.verifier, lock.terms.arbiter
    if actor in payees and actor not in (reader, funder_of(lock.terms.deposit)):
        return Role(payees.index(actor)).name.lower()
    return actor


def _damaged(position: int) -> Broken:
    return Broken(f"record {position} does not match its event: run `claimbook reconcile`")
