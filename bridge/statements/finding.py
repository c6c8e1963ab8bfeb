"""Finding a scope's postings: by its folios as far as they go, and from there in the history."""

import heapq
from collections.abc import Iterator
from itertools import chain

import msgspec

from claimbook.bridge.statements import folios
from claimbook.bridge.statements.entries import PAGE, Posting, postings
from claimbook.bridge.statements.scopes import Scope, journals
from claimbook.ledger.assets import Asset
from claimbook.ledger.store import Row, Store

_FOLIOS_A_PAGE = 16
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


def between(store: Store, scope: Scope, start: int, end: int) -> Iterator[Posting]:
    """A scope's postings from `start` until `end`, by time. A payee's may include others'."""
    # Positions follow time only within one escrow: another may join the book long after it began.
    return heapq.merge(
        *(
            postings(store, _Trail(store, scope, journal).positions(start, end), start, end)
            for journal in journals(store, scope)
        )
    )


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


def pages(store: Store, sql: str, *parameters: object, after: int = 0) -> Iterator[list[Row]]:
    """Page through a query in the order of its first column. Its last `?` is where to resume."""
    while page := store.query(f"{sql} LIMIT {PAGE}", *parameters, after):
        yield page
        if len(page) < PAGE:
            return
        after = page[-1][0]


class _Trail:
    """One scope in one escrow."""

    def __init__(self, store: Store, scope: Scope, journal: int) -> None:
        self._store, self._scope, self._journal = store, scope, journal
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
        return chain(heapq.merge(*listed), self._unlisted(end))

    def _listed(self, asset: int, start: int, end: int) -> Iterator[int]:
        after = start, 0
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

    def _unlisted(self, end: int) -> Iterator[int]:
        after = folios.carried_through(self._store, self._journal)
        read = self._by_fund if self._scope.kind == "deposit" else self._by_sequence
        for position, time in chain.from_iterable(read(after)):
            if time >= end:
                return
            yield position

    def _by_fund(self, after: int) -> Iterator[list[Row]]:
        [(fund, position)] = self._store.query(
            "SELECT fund, coalesce((SELECT position FROM record"
            " WHERE record.journal = deposit.journal AND sequence = ?), 0)"
            " FROM deposit WHERE journal = ? AND id = ?",
            *(after, self._journal, self._scope.id),
        )
        # With `fund = ?`, PostgreSQL could walk the whole history for a fund that is common.
        sql = "SELECT position, time FROM record WHERE fund = ANY(?) AND position > ?"
        return pages(self._store, f"{sql} ORDER BY fund, position", [fund], after=position)

    def _by_sequence(self, after: int) -> Iterator[list[Row]]:
        # With a LIMIT in place of a range, PostgreSQL could test all that is left for each page.
        kind, party = self._scope
        for start in range(after, folios.last_sequence(self._store, self._journal), PAGE):
            yield self._store.query(
                "SELECT position, time FROM record WHERE journal = ? AND sequence > ?"
                f" AND sequence <= ? AND {_OF_A_PARTY.get(kind, 'true')} ORDER BY sequence",
                *(self._journal, start, start + PAGE, *filter(None, [party])),
            )
