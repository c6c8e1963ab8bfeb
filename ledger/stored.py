"""Holding what the book stores against what its history leads to, and putting it right."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec

from claimbook.ledger.assets import Asset
from claimbook.ledger.findings import Findings
from claimbook.ledger.records import BOUNDARY
from claimbook.ledger.replay import HISTORY, Replay, amount_of
from claimbook.ledger.store import Row, Store, pages

BALANCES = "balances"
"""The check that each stored balance is the sum of its entries."""
STATES = "states"
"""The check that each stored state is the one that the history leads to."""

Expect = Callable[[Row], None]
Repair = tuple[str, Row]
"""A statement and its parameters."""

_PAGE = 512
_MOST_STRAYS = 4096
_BITS = 1024


class Stored:
    """What a cut of the book stores besides its history. An export has no store to check."""

    def __init__(self, replay: Replay, store: Store | None) -> None:
        self.repairs: list[Repair] = []
        """What would make the store agree with the history. Nothing here runs them."""
        self._replay, self.store = replay, store
        self._tables: list[_Table] = []

    def table(
        self,
        table: str,
        columns: Sequence[str],
        name: Callable[[Row], str],
        keys: Container[object] | None = None,
    ) -> Expect:
        """Return the function by which a model says each row that a table must hold, once.

        The first column is the key: a position, unless the model remembers the `keys` itself.
        `name` gives a row's name in a finding.
        """
        if self.store is None:
            return lambda _row: None
        findings, repairs = self._replay.findings, self.repairs
        self._tables.append(_Table(self.store, table, columns, keys, name, findings, repairs))
        return self._tables[-1].expect

    def finish(self) -> dict[int, Mapping[str, int]]:
        """Compare all that is left. Returns the stored balances of each fund where they differ."""
        replay, store = self._replay, self.store
        if store is None:
            return {}
        expect = self.table("asset", ("id", *Asset.__struct_fields__), lambda r: f"token {r[2]}")
        for key, asset in replay.assets.items():
            expect((key, *msgspec.structs.astuple(asset)))
        expect = self.table("fund", ("id", "asset"), lambda row: replay.name_of(row[0]))
        for key, fund in replay.funds.walk():
            expect((key, fund.asset))
        for table in self._tables:
            table.finish()
        _find_stray_movements(store, replay)

        differing: dict[int, Mapping[str, int]] = {}
        for key, summed, stored in _balances(store, replay):
            replay.findings.cases[BALANCES] += len(stored)
            if stored != summed:
                differing[key] = {str(name): sum_ or 0 for name, sum_ in stored.items()}
                for account in sorted(stored.keys() | summed.keys(), key=str):
                    self._compare_balance(key, account, summed.get(account), stored.get(account))
        return differing

    def _compare_balance(self, fund: int, account: str, due: int | None, found: int | None) -> None:
        if due is not None and due == found:
            return
        replay = self._replay
        due, found = (_signed(account, balance) for balance in (due, found))
        replay.findings.add(BALANCES, replay.name_of(fund), f"balance of {account}", due, found)
        self.repairs.append(("DELETE FROM account WHERE fund = ? AND name = ?", (fund, account)))
        if due is not None:
            row = (fund, account, str(due), replay.head.position * 256 + 255)
            self.repairs.append(("INSERT INTO account VALUES (?, ?, ?, ?)", row))


class _Positions:
    """A set of positions: a bit for each, `_BITS` to a word."""

    def __init__(self) -> None:
        self._words: defaultdict[int, int] = defaultdict(int)

    def add(self, position: int) -> None:
        self._words[position // _BITS] |= 1 << position % _BITS

    def __contains__(self, position: object) -> bool:
        if type(position) is not int:
            return False
        return bool(self._words.get(position // _BITS, 0) >> position % _BITS & 1)


class _Table:
    """Compares a table with the rows that are expected, a page at a time as they come."""

    def __init__(
        self,
        store: Store,
        table: str,
        columns: Sequence[str],
        keys: Container[object] | None,
        name: Callable[[Row], str],
        findings: Findings,
        repairs: list[Repair],
    ) -> None:
        self._store, self._findings, self._repairs = store, findings, repairs
        self._table, self._columns, self._name = table, columns, name
        self._select = f"SELECT {','.join(columns)} FROM {table}"
        self._keys = _Positions() if keys is None else keys
        self._waiting: dict[Any, Row] = {}
        self._matched = 0

    def expect(self, row: Row) -> None:
        self._waiting[row[0]] = row
        if len(self._waiting) >= _PAGE:
            self._compare()

    def finish(self) -> None:
        self._compare()
        if self._store.query(f"SELECT count(*) FROM {self._table}") == [(self._matched,)]:
            return
        for rows in pages(self._store, self._table, self._columns):
            for row in rows:
                if row[0] not in self._keys:
                    self._unexpected(row)

    def _compare(self) -> None:
        waiting, self._waiting = self._waiting, {}
        if not waiting:
            return
        self._findings.cases[STATES] += len(waiting)
        if isinstance(self._keys, _Positions):
            for position in waiting:
                self._keys.add(position)
        query = f"{self._select} WHERE {self._columns[0]} = ANY(?)"
        for found in self._store.query(query, list(waiting)):
            if row := waiting.pop(found[0], None):
                self._matched += 1
                if row != found:
                    self._different(row, found)
        for row in waiting.values():
            self._missing(row)

    def _different(self, row: Row, found: Row) -> None:
        names = (f"stored {column}" for column in self._columns)
        self._findings.compare(STATES, self._name(row), names, row, found)
        changes = ", ".join(f"{column} = ?" for column in self._columns)
        statement = f"UPDATE {self._table} SET {changes} WHERE {self._columns[0]} = ?"
        self._repairs.append((statement, (*row, row[0])))

    def _missing(self, row: Row) -> None:
        self._findings.add(STATES, self._name(row), f"{self._table} row", "one", "none")
        columns, marks = ",".join(self._columns), ",".join("?" * len(row))
        self._repairs.append((f"INSERT INTO {self._table} ({columns}) VALUES ({marks})", row))

    def _unexpected(self, row: Row) -> None:
        self._findings.add(STATES, self._name(row), f"{self._table} row", "none", "one")
        # It goes first, as it may hold a unique name that a right row needs.
        self._repairs.insert(
            0, (f"DELETE FROM {self._table} WHERE {self._columns[0]} = ?", row[:1])
        )


def _find_stray_movements(store: Store, replay: Replay) -> None:
    """The history is read by its records, so it would not show a movement that belongs to none."""
    for position, fund in store.query(
        "SELECT movement.position, movement.fund FROM movement"
        " LEFT JOIN record ON record.position = movement.position"
        f" WHERE record.fund IS NULL OR record.fund <> movement.fund LIMIT {_MOST_STRAYS}"
    ):
        subject = replay.name_of(fund)
        replay.findings.add(HISTORY, subject, "record of a movement", "one", "none", position)


def _balances(
    store: Store, replay: Replay
) -> Iterator[tuple[int, dict[str, int], dict[str, int | None]]]:
    """Each fund, the sums of its entries, and its stored balances: None where one is no amount."""
    funds, met = replay.funds.walk(), 0
    while page := dict(islice(funds, _PAGE)):
        stored: dict[int, dict[str, int | None]] = {key: {} for key in page}
        for key, account, digits in store.query(
            "SELECT fund, name, balance FROM account WHERE fund = ANY(?)", list(page)
        ):
            stored[key][account] = _signed(account, amount_of(digits))
            met += 1
        yield from ((key, fund.balances, stored[key]) for key, fund in page.items())
    if store.query("SELECT count(*) FROM account") == [(met,)]:
        return
    for (key,) in store.query("SELECT DISTINCT fund FROM account ORDER BY fund"):
        if replay.funds.peek(key) is None:
            rows = store.query("SELECT name, balance FROM account WHERE fund = ?", key)
            yield key, {}, {name: _signed(name, amount_of(digits)) for name, digits in rows}


def _signed(account: str, balance: int | None) -> int | None:
    """From a sum of entries to a stored balance, or back."""
    return -balance if balance and account == BOUNDARY else balance
