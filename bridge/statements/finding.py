"""Finding a scope's postings: by its folios as far as they go, and from there in the history."""

import heapq
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice, takewhile

import msgspec

from claimbook.bridge.statements import folios
from claimbook.bridge.statements.entries import PAGE, Posting, postings
from claimbook.bridge.statements.scopes import Scope, journals
from claimbook.ledger.assets import Asset
from claimbook.ledger.book import Book
from claimbook.ledger.errors import ClaimbookError
from claimbook.ledger.store import Row, Store

_FOLIOS_A_PAGE = 16
_FEW_DEPOSITS = 16
"""So many are read one by one, by their index. For more, the escrow's events are searched."""
_decode = msgspec.json.Decoder(list[int]).decode

# It leaps from each asset to the next, where DISTINCT would read every folio.
_ASSETS = """
    WITH RECURSIVE held (id) AS (
        SELECT (SELECT asset FROM folio WHERE scope = ? AND journal = ? ORDER BY asset LIMIT 1)
        UNION ALL SELECT (
            SELECT asset FROM folio WHERE scope = ? AND journal = ? AND asset > held.id
            ORDER BY asset LIMIT 1
        ) FROM held WHERE id IS NOT NULL
    )
    SELECT id, (
        SELECT time FROM folio WHERE scope = ? AND journal = ? AND asset = held.id
        ORDER BY time DESC LIMIT 1
    ) FROM held WHERE id IS NOT NULL"""
_OF_A_PARTY = {
    "funder": "(SELECT substr(id, 1, 42) FROM deposit WHERE deposit.fund = record.fund) = ?",
    "payee": "kind IN ('settled', 'collected') AND (SELECT ? IN (beneficiary, verifier, arbiter)"
    " FROM allocation WHERE allocation.position = record.subject)",
}


def between(
    store: Store, scope: Scope, start: int, end: int, after: tuple[int, int], through: int
) -> Iterator[Posting]:
    """A scope's postings from `start` until `end`, by time. A payee's may include others'.

    They come `after` a time and position, and go no further than the position `through`.
    """
    start, streams = max(start, after[0]), []
    for journal in journals(store, scope):
        sequence, position = _last_by(store, journal, after)
        trail = _Trail(store, scope, journal, sequence).positions(start, end)
        streams.append(postings(store, _within(trail, position, through), start, end))
    # Positions follow time only within one escrow: another may join the book long after it began.
    return heapq.merge(*streams)


def until(store: Store, scope: Scope, start: int, end: int) -> Iterator[Posting]:
    """The same after all that came before `start`, most of which is one posting for each asset."""
    streams: list[Iterator[Posting]] = []
    for journal in journals(store, scope):
        trail = _Trail(store, scope, journal)
        streams += (
            trail.brought_forward(start),
            postings(store, trail.positions(start, end), 0, end),
        )
    return heapq.merge(*streams)


def prepare(book: Book, scope: Scope, start: int) -> None:
    """Carry a book forward if a scope's balances at `start` are a long sum, and else only read.

    To carry an event costs about twice as much as to add it up, and ten times a search past it.
    """
    with book.reading() as store:
        trails = (_Trail(store, scope, journal) for journal in journals(store, scope))
        earlier = chain.from_iterable(trail.unlisted(start) for trail in trails if start)
        long = any(islice(earlier, folios.EVENTS * folios.RUNS_A_COMMIT, None))
    if long:
        with suppress(ClaimbookError):  # a backup, a standby, a role that only reads
            folios.carry_forward(book)


def pages(store: Store, sql: str, *parameters: object, after: int = 0) -> Iterator[list[Row]]:
    """Page through a query in the order of its first column. Its last `?` is where to resume."""
    while page := store.query(f"{sql} LIMIT {PAGE}", *parameters, after):
        yield page
        if len(page) < PAGE:
            return
        after = page[-1][0]


def _last_by(store: Store, journal: int, place: tuple[int, int]) -> tuple[int, int]:
    """The sequence number and position of an escrow's last event up to a time and position."""

    def place_of(sequence: int) -> Row:
        select = "SELECT time, position FROM record WHERE journal = ? AND sequence = ?"
        return store.query(select, journal, sequence)[0]

    if place <= (0, 0):
        return 0, 0
    # No index is by time, but both rise with the sequence number.
    sequences = range(1, folios.last_sequence(store, journal) + 1)
    sequence = bisect_right(sequences, place, key=place_of)
    return sequence, sequence and place_of(sequence)[1]


def _within(positions: Iterator[int], after: int, through: int) -> Iterator[int]:
    return takewhile(lambda each: each <= through, dropwhile(lambda each: each <= after, positions))


class _Trail:
    """One scope in one escrow. It begins at the run that goes on `after` a sequence number."""

    def __init__(self, store: Store, scope: Scope, journal: int, after: int = 0) -> None:
        self._store, self._scope, self._journal, self._after = store, scope, journal, after
        self._last_folio: dict[int, int] = dict(store.query(_ASSETS, *(scope.name, journal) * 3))
        """Its time, for each asset."""

    def brought_forward(self, start: int) -> Iterator[Posting]:
        """What its folios before `start` come to, dated when each asset first moved."""
        keys = [(self._scope.name, asset) for asset in self._last_folio]
        if not (start and (found := folios.latest(self._store, self._journal, keys, (start, 0)))):
            return iter(())
        rows = self._store.query(
            "SELECT id, chain, token, symbol, decimals FROM asset WHERE id = ANY(?)",
            list(self._last_folio),
        )
        assets = {asset: Asset(*fields) for asset, *fields in rows}
        whose = f":{self._scope.payee}" if self._scope.payee else ""
        summed = []
        for (_, asset), carried in found.items():
            if carried.first:
                ways = ((*way.partition(" "), amount) for way, amount in carried.moved.items())
                moved = [(source, target + whose, int(n)) for source, _, target, n in ways]
                summed.append(
                    Posting(*carried.first, self._journal, None, assets[asset], b"", moved)
                )
        return iter(sorted(summed))

    def positions(self, start: int, end: int) -> Iterator[int]:
        """Its records until `end` at least, in order, but for those that are brought forward."""
        listed = [
            self._listed(asset, start, end)
            for asset, time in self._last_folio.items()
            if time >= start
        ]
        return chain(heapq.merge(*listed), self.unlisted(end))

    def unlisted(self, end: int) -> Iterator[int]:
        """Its records past the last folio and before `end`, in order."""
        after = max(self._after, folios.carried_through(self._store, self._journal))
        if (funds := self._few_funds()) is None:
            records: Iterator[Row] = chain.from_iterable(self._by_sequence(after))
        else:
            records = self._by_funds(funds, after)
        return (position for position, _ in takewhile(lambda record: record[1] < end, records))

    def _listed(self, asset: int, start: int, end: int) -> Iterator[int]:
        after = start, self._after
        while True:
            page = self._store.query(
                "SELECT time, through, positions FROM folio"
                " WHERE scope = ? AND journal = ? AND asset = ? AND (time, through) > (?, ?)"
                f" ORDER BY time, through LIMIT {_FOLIOS_A_PAGE}",
                *(self._scope.name, self._journal, asset, *after),
            )
            for time, _, positions in page:
                yield from _decode(positions)
                if time >= end:
                    return
            if len(page) < _FOLIOS_A_PAGE:
                return
            after = page[-1][:2]

    def _few_funds(self) -> list[int] | None:
        kind, name = self._scope
        if kind == "deposit":
            sql = "SELECT fund FROM deposit WHERE id = ? AND journal = ?"
            return [fund for (fund,) in self._store.query(sql, name, self._journal)]
        if kind != "funder":
            return None
        # A deposit's id begins with its funder's address, and no hex digit comes after `g`.
        rows = self._store.query(
            "SELECT fund, journal FROM deposit WHERE id >= ? AND id < ? ORDER BY id LIMIT ?",
            *(name, f"{name}g", _FEW_DEPOSITS + 1),
        )
        if len(rows) > _FEW_DEPOSITS:
            return None
        return [fund for fund, journal in rows if journal == self._journal]

    def _by_funds(self, funds: list[int], after: int) -> Iterator[Row]:
        [(position,)] = self._store.query(
            "SELECT position FROM record WHERE journal = ? AND sequence = ?", self._journal, after
        ) or [(0,)]
        # With `fund = ?`, PostgreSQL could walk the whole history for a fund that is common.
        sql = "SELECT position, time FROM record WHERE fund = ANY(?) AND position > ?"
        sql += " ORDER BY fund, position"
        each = (pages(self._store, sql, [fund], after=position) for fund in funds)
        return heapq.merge(*map(chain.from_iterable, each))

    def _by_sequence(self, after: int) -> Iterator[list[Row]]:
        # With a LIMIT in place of a range, PostgreSQL could test all that is left for each page.
        kind, party = self._scope
        for start in range(after, folios.last_sequence(self._store, self._journal), PAGE):
            yield self._store.query(
                "SELECT position, time FROM record WHERE journal = ? AND sequence > ?"
                f" AND sequence <= ? AND {_OF_A_PARTY.get(kind, 'true')} ORDER BY sequence",
                *(self._journal, start, start + PAGE, *filter(None, [party])),
            )
