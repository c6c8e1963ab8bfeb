"""Folios: totals carried forward, so that no statement has to add up the history before it.

An escrow's events are cut into runs of `EVENTS`. For each scope that a run touches, and each asset,
a folio lists the scope's records in that run, and all that had moved for it by the run's end. They
follow from the history alone, so it does not matter who writes them, or when. A statement reads
what lies past the last of them from the history itself: without them it is slower, and the same.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

import msgspec

from claimbook.bridge.statements.scopes import Scope
from claimbook.bridge.syncing.cursor import sources
from claimbook.bridge.terms import funder_of
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Broken, ClaimbookError
from claimbook.ledger.store import Row, Store

EVENTS = 256
"""The length of a run. It is part of the book's format."""
RUNS_A_COMMIT = 16
PAUSE_SECONDS = 1
COLUMNS = "journal", "through", "scope", "asset", "time", "positions", "carried"

Key = tuple[str, int]
"""A scope's name, and an asset's id."""

_KEYS_A_QUERY = 256
# An award that the arbiter's fee took whole is an entry of the beneficiary's, and yet no movement.
_RECORDS = (
    "SELECT position, time, fund, CASE kind WHEN 'settled' THEN (SELECT beneficiary FROM allocation"
    " WHERE allocation.position = record.subject AND arbiter = record.actor) END"
    " FROM record WHERE journal = ? AND sequence > ? AND sequence <= ? ORDER BY sequence"
)


class Carried(msgspec.Struct, array_like=True, gc=False):
    """All that has moved for a scope in one asset."""

    first: tuple[int, int] | None = None
    """The time and position of the first movement, by which a statement orders its assets."""
    moved: dict[str, str] = {}
    """The amount that went from one kind of account to another, by `SOURCE TARGET`."""


_decode = msgspec.json.Decoder(Carried).decode
_encode = msgspec.json.Encoder().encode


class _Part(msgspec.Struct, gc=False):
    """What one run did for one scope in one asset."""

    positions: list[int] = []
    first: int | None = None
    """The position of its first movement."""
    moved: dict[str, int] = {}


def carry_forward(book: Book, *, until: Callable[[], bool] = bool) -> None:
    """Write the folios that a book lacks, `until` that says to stop. Safe to repeat, race and kill.

    Each batch is worked out on a cut, so other writers wait only while it is stored.
    """
    with book.reading() as store:
        journals = list(sources(store))
    for journal in journals:
        while not until():
            with book.reading() as store:
                if store.dialect == "postgresql":  # it keeps plans that were made for no folios
                    store.query("SET LOCAL enable_seqscan = off")
                after = carried_through(store, journal)
                rows = folios_after(store, journal, after)
            if not rows:
                break
            with book.writing() as writer:
                if carried_through(writer.store, journal) == after:
                    writer.store.insert("folio", COLUMNS, rows)


def keep_carrying(book: Book, stop: threading.Event, busy: Callable[[], bool]) -> None:
    """Carry a book forward as it grows, until told to stop. It gives way while `busy`."""
    while not stop.wait(PAUSE_SECONDS):
        with suppress(ClaimbookError):  # readiness and reconciliation show it
            carry_forward(book, until=lambda: stop.is_set() or busy())


def carried_through(store: Store, journal: int) -> int:
    """The sequence number at which an escrow's folios end."""
    rows = store.query(
        "SELECT through FROM folio WHERE journal = ? ORDER BY through DESC LIMIT 1", journal
    )
    return rows[0][0] if rows else 0


def last_sequence(store: Store, journal: int) -> int:
    """The sequence number at which its events end."""
    return store.query("SELECT max(sequence) FROM record WHERE journal = ?", journal)[0][0] or 0


def latest(
    store: Store, journal: int, keys: Sequence[Key], before: tuple[int, int]
) -> dict[Key, Carried]:
    """What each key carries out of its last folio before a time and sequence number."""
    found = {}
    for start in range(0, len(keys), _KEYS_A_QUERY):
        some = keys[start : start + _KEYS_A_QUERY]
        for scope, asset, carried in store.query(
            f"WITH wanted (scope, asset) AS (VALUES {','.join(['(?, ?)'] * len(some))})"
            " SELECT scope, asset, (SELECT carried FROM folio WHERE scope = wanted.scope"
            " AND journal = ? AND asset = wanted.asset AND (time, through) < (?, ?)"
            " ORDER BY time DESC, through DESC LIMIT 1) FROM wanted",
            *chain.from_iterable(some),
            *(journal, *before),
        ):
            if carried is not None:
                found[scope, asset] = _decode(carried)
    return found


def folios_after(store: Store, journal: int, after: int) -> list[Row]:
    """The folios of the next few whole runs, from their records and from the folios before them."""
    if (count := min(RUNS_A_COMMIT, (last_sequence(store, journal) - after) // EVENTS)) <= 0:
        return []
    records = store.query(_RECORDS, journal, after, after + count * EVENTS)
    try:
        return _folios(store, journal, after, records)
    except (ValueError, TypeError, LookupError):
        raise Broken("the book cannot be carried forward: run `claimbook reconcile`") from None


def _folios(store: Store, journal: int, after: int, records: list[Row]) -> list[Row]:
    times = {position: time for position, time, _, _ in records}
    runs = list(_runs(store, records))
    keys = list(dict.fromkeys(chain.from_iterable(runs)))
    totals = defaultdict(Carried, latest(store, journal, keys, (records[0][1], after + 1)))
    rows = []
    for number, parts in enumerate(runs, 1):
        for key, part in parts.items():
            carried, positions = totals[key], sorted(set(part.positions))
            if part.first and not carried.first:
                carried.first = times[part.first], part.first
            for way, amount in part.moved.items():
                carried.moved[way] = str(int(carried.moved.get(way, 0)) + amount)
            texts = _encode(positions).decode(), _encode(carried).decode()
            rows.append((journal, after + number * EVENTS, *key, times[positions[-1]], *texts))
    return rows


def _runs(store: Store, records: list[Row]) -> Iterator[dict[Key, _Part]]:
    """What each run of these records did, for each scope and asset."""
    keys = _keys(store, {fund for _, _, fund, _ in records})
    for start in range(0, len(records), EVENTS):
        run = records[start : start + EVENTS]
        parts: defaultdict[Key, _Part] = defaultdict(_Part)
        for (fund, source, target), moves in _movements(store, run).items():
            positions, amounts = zip(*moves, strict=True)
            (kind, _, payee), amount = target.partition(":"), sum(map(int, amounts))
            way, own = f"{source.partition(':')[0]} {kind}", keys[fund]
            for key in (*own, (Scope("payee", payee).name, own[0][1])) if payee else own:
                part = parts[key]
                part.positions += positions
                part.first = part.first or positions[0]
                part.moved[way] = part.moved.get(way, 0) + amount
        for position, _, fund, ruled_on in run:
            if ruled_on:
                parts[Scope("payee", ruled_on).name, keys[fund][0][1]].positions.append(position)
        # The whole book lists a run's last record, so that one which moved nothing has a folio too.
        parts[keys[run[-1][2]][0]].positions.append(run[-1][0])
        yield parts


def _keys(store: Store, funds: set[int]) -> dict[int, list[Key]]:
    """For each fund: the whole book, its funder and its deposit, each with its asset."""
    return {
        fund: [
            (scope.name, asset)
            for scope in (Scope(), Scope("funder", funder_of(deposit)), Scope("deposit", deposit))
        ]
        for fund, deposit, asset in store.query(
            "SELECT fund, id, (SELECT asset FROM fund WHERE fund.id = deposit.fund) FROM deposit"
            " WHERE fund = ANY(?)",
            list(funds),
        )
    }


def _movements(store: Store, run: list[Row]) -> dict[Row, list[tuple[int, str]]]:
    """A run's positions and amounts, by fund, source and target, in the order that they came."""
    grouped = defaultdict(list)
    for fund, source, target, position, amount in store.query(
        "SELECT fund, source, target, position, amount FROM movement"
        " WHERE position = ANY(?) ORDER BY position, leg",
        [record[0] for record in run],
    ):
        grouped[fund, source, target].append((position, amount))
    return grouped
