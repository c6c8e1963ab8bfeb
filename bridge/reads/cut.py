"""One cut of the book, the tails that go on from it, and what one viewer may see of them."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import msgspec

from claimbook.bridge import events as facts
from claimbook.bridge.abi import NOBODY
from claimbook.bridge.events import Event
from claimbook.bridge.parties import sentences
from claimbook.bridge.parties.money import Token
from claimbook.bridge.reads.shapes import AssetView, EventView
from claimbook.bridge.reads.tail import Tail
from claimbook.bridge.syncing.cursor import Source, sources
from claimbook.bridge.syncing.postings import KINDS
from claimbook.bridge.terms import funder_of
from claimbook.ledger import credentials
from claimbook.ledger.assets import Asset
from claimbook.ledger.book import Book
from claimbook.ledger.errors import BadInput, Refused
from claimbook.ledger.store import Row, Store

UNBOOKED = 2**52
"""Above every position. `Cut.stand_in` counts from here."""
END = 2 * UNBOOKED
"""Above every stand-in too, and so where a list that is newest first starts."""
BAD_PLACE = "that is not where a page of this list ended"

_OF_AN_ESCROW = "journal = (SELECT id FROM journal WHERE chain = ? AND address = ?)"


class Missing(Refused):
    """It does not exist, or the viewer may not see it. Nothing tells the two apart."""

    def __init__(self, what: str) -> None:
        super().__init__(f"there is no such {what}")


class Viewer(NamedTuple):
    """Who reads."""

    name: str
    operator: bool = False
    chain: int | None = None
    """The only one on which it has authority, if it is a contract wallet: at the same address on
    another chain, that may have other owners. A key is the same party on all of them."""

    def reaches(self, chain: int) -> bool:
        """Whether its authority holds on this chain."""
        return self.chain in (None, chain)


class Held(NamedTuple):
    """A deposit, in the book or not yet."""

    id: str
    fund: int | None
    source: Source
    asset: AssetView
    manager: str | None
    pending: Sequence[Event]

    def show(self, event: Event, *, final: bool) -> EventView:
        """One of its events."""
        token = Token.of(self.asset)
        return EventView(
            kind=KINDS[type(event.fact)],
            deposit=self.id,
            allocation=None if event.id == self.id else event.id,
            final=final,
            sequence=event.sequence,
            time=event.time,
            by=event.by,
            transaction=event.provenance.transaction,
            text=sentences.happened(event.fact, token),
        )


class Cut:
    """See the module. The tails must have been read before the cut was made."""

    def __init__(self, store: Store, tails: Sequence[Tail], viewer: Viewer) -> None:
        self.store, self.viewer = store, viewer
        tails = [tail for tail in tails if viewer.reaches(tail.source.chain)]
        self._order = sorted(tail.source for tail in tails)
        # A chain that mines on demand stands still, and a development chain may run ahead.
        self.now = max([int(time.time()), *(tail.time for tail in tails)])
        self._booked = {tail.source: self._sequence(tail.source) for tail in tails if tail.events}
        self.tails = [t for t in tails if t.events and self._goes_on(t)]
        """Those that go on from the book. A failover can leave the book short of one."""

    def is_final(self, source: Source, event: Event) -> bool:
        """Whether the book holds an event that came from it or from a tail."""
        return event.sequence <= self._booked.get(source, event.sequence)

    def stand_in(self, source: Source, event: Event) -> int:
        """In place of a position, for an event of a tail. No other escrow's has the same."""
        return UNBOOKED + event.sequence * len(self._order) + self._order.index(source)

    def resumed(self, position: int) -> int:
        """Where a page ended, now: the book may since have taken in a stand-in's event."""
        if not (self._order and UNBOOKED <= position < END):
            return position
        sequence, index = divmod(position - UNBOOKED, len(self._order))
        select = f"SELECT position FROM record WHERE {_OF_AN_ESCROW} AND sequence = ?"
        booked = self.store.query(select, *self._order[index], sequence)
        return booked[0][0] if booked else position

    def reads_for(self, funder: str, chain: int) -> bool:
        """Whether the viewer sees a funder's deposits on a chain."""
        viewer = self.viewer
        if not viewer.reaches(chain):
            return False
        if viewer.operator or viewer.name == funder:
            return True
        return bool(credentials.chains_read(self.store, viewer.name, funder) & {None, chain})

    def within(self, sees: Callable[[int], bool], journal: str = "journal") -> str:
        """A condition in SQL: that a row's `journal` is on a chain that is seen.

        A list must leave the others out before it is paged, or its `next` would tell of them. No
        index serves this condition, so it never draws a search away from the one that sorts it.
        """
        followed = sources(self.store)
        hidden = [str(key) for key, source in followed.items() if not sees(source.chain)]
        if len(hidden) == len(followed):
            return "FALSE"
        return f"{journal} NOT IN ({','.join(hidden)})" if hidden else "TRUE"

    def oversees(self, deposit: Held) -> bool:
        """Whether the viewer sees a deposit, and all that is locked on it."""
        chain = deposit.source.chain
        manages = self.viewer.name == deposit.manager and self.viewer.reaches(chain)
        return manages or self.reads_for(funder_of(deposit.id), chain)

    def deposit(self, name: str) -> Held:
        """A deposit that the viewer may see."""
        found = self.deposits([name]).get(name)
        if not found or not self.oversees(found):
            raise Missing("deposit")
        return found

    def deposits(self, ids: Iterable[str]) -> dict[str, Held]:
        """Those of these deposits that exist, whoever's they are."""
        if not (wanted := list(set(ids))):
            return {}
        found = {}
        for name, fund, manager, chain, escrow, *asset in self.store.query(
            "SELECT deposit.id, deposit.fund, manager, journal.chain, journal.address,"
            " token, symbol, decimals FROM deposit JOIN journal ON journal.id = deposit.journal"
            " JOIN fund ON fund.id = deposit.fund JOIN asset ON asset.id = fund.asset"
            " WHERE deposit.id = ANY(?)",
            wanted,
        ):
            view = asset_view(Asset(chain, *asset))
            found[name] = Held(name, fund, Source(chain, escrow), view, manager, ())
        for tail in self.tails:
            for name in tail.by_deposit.keys() & wanted:
                if name not in found:
                    view = asset_view(tail.assets[name])
                    found[name] = Held(name, None, tail.source, view, None, ())
                found[name] = self._with_pending(found[name], tail.by_deposit[name])
        return found

    def _goes_on(self, tail: Tail) -> bool:
        return tail.events[0].sequence <= self._booked[tail.source] + 1 <= tail.events[-1].sequence

    def _with_pending(self, deposit: Held, events: Sequence[Event]) -> Held:
        pending = [event for event in events if not self.is_final(deposit.source, event)]
        named = [each.fact.manager for each in pending if type(each.fact) is facts.Appointed]
        manager = named[-1] if named else deposit.manager
        return deposit._replace(pending=pending, manager=None if manager == NOBODY else manager)

    def _sequence(self, source: Source) -> int:
        select = f"SELECT max(sequence) FROM record WHERE {_OF_AN_ESCROW}"
        [(latest,)] = self.store.query(select, *source)
        return int(latest or 0)


@contextmanager
def cut_of(book: Book, tails: Sequence[Tail], viewer: Viewer) -> Iterator[Cut]:
    """Read for one viewer, while writers go on."""
    with book.reading() as store:
        yield Cut(store, tails, viewer)


def asset_view(asset: Asset) -> AssetView:
    """An asset as it is shown."""
    return AssetView(**msgspec.structs.asdict(asset))


def newest(
    store: Store,
    select: str,
    column: str,
    value: object,
    before: int,
    limit: int,
    only: str = "TRUE",
) -> list[Row]:
    """One value's rows before a position, newest first, by an index on (column, position).

    Given `column = ?`, PostgreSQL may walk a whole table in search of a common value. Given a
    pair, SQLite seeks by its first part alone where the second is the row's id.
    """
    where, values = f"{column} = ? AND position < ?", [value]
    if store.dialect == "postgresql":
        where, values = f"{column} >= ? AND ({column}, position) < (?, ?)", [value, value]
    order = f"ORDER BY {column} DESC, position DESC LIMIT ?"
    return store.query(f"{select} WHERE {where} AND {only} {order}", *values, before, limit)


def place(after: str | None, *start: int) -> tuple[int, ...]:
    """The numbers in a page's `next`, or with none, where the list starts."""
    if after is None:
        return start
    if not re.fullmatch("-".join(["[0-9]{1,18}"] * len(start)), after):
        raise BadInput(BAD_PLACE)
    return tuple(map(int, after.split("-")))
