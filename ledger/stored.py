"""Holding what the book stores against what its history leads to."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec

from claimbook.ledger.assets import Asset
from claimbook.ledger.records import BOUNDARY
from claimbook.ledger.replay import Replay
from claimbook.ledger.store import Row, Store

BALANCES = "balances"
"""The check that each stored balance is the sum of its entries."""
STATES = "states"
"""The check that each stored state is the one that the history leads to."""

_PAGE = 4096


class StoredTable:
    """Compares a table with the rows that a replay expects, a page at a time as they come.

    The first column is the key, and is a position.
    """

    def __init__(
        self,
        store: Store,
        replay: Replay,
        table: str,
        columns: Sequence[str],
        name: Callable[[Row], str],
    ) -> None:
        self._store, self._findings = store, replay.findings
        self._table, self._columns, self._name = table, columns, name
        self._waiting: dict[int, Row] = {}
        self._matched = 0
        self._seen = bytearray()

    def expect(self, row: Row) -> None:
        """Say that the table must hold this row."""
        self._waiting[row[0]] = row
        if len(self._waiting) >= _PAGE:
            self._compare()

    def finish(self) -> None:
        """Say that the table must hold no other rows."""
        self._compare()
        [(count,)] = self._store.query(f"SELECT count(*) FROM {self._table}")
        if count == self._matched:
            return
        for row in _pages(self._store, self._table, self._columns):
            byte, bit = divmod(row[0], 8)
            if not (0 <= byte < len(self._seen) and self._seen[byte] >> bit & 1):
                self._findings.add(STATES, self._name(row), f"{self._table} row", "none", "one")

    def _compare(self) -> None:
        waiting, self._waiting = self._waiting, {}
        if not waiting:
            return
        self._findings.cases[STATES] += len(waiting)
        self._seen += bytes(max(0, max(waiting) // 8 + 1 - len(self._seen)))
        select = f"SELECT {','.join(self._columns)} FROM {self._table}"
        for found in self._store.query(
            f"{select} WHERE {self._columns[0]} = ANY(?)", list(waiting)
        ):
            row = waiting.pop(key := found[0])
            self._matched += 1
            self._seen[key // 8] |= 1 << key % 8
            if row != found:
                names = (f"stored {column}" for column in self._columns)
                self._findings.compare(STATES, self._name(row), names, row, found)
        for row in waiting.values():
            self._findings.add(STATES, self._name(row), f"{self._table} row", "one", "none")


def compare_rows(
    store: Store,
    replay: Replay,
    table: str,
    columns: Sequence[str],
    name: Callable[[Row], str],
    rows: Iterator[Row],
) -> None:
    """Check that a table holds these rows and no others."""
    stored = StoredTable(store, replay, table, columns, name)
    for row in rows:
        stored.expect(row)
    stored.finish()


def compare_ledger(store: Store, replay: Replay) -> dict[int, Mapping[str, int]]:
    """Check the assets, funds and balances. Returns the stored balances wherever they differ."""
    assets = ((key, *msgspec.structs.astuple(asset)) for key, asset in replay.assets.items())
    columns = ("id", *Asset.__struct_fields__)
    compare_rows(store, replay, "asset", columns, lambda row: f"token {row[2]}", assets)
    funds = ((key, fund.asset) for key, fund in replay.funds.items())
    compare_rows(store, replay, "fund", ("id", "asset"), lambda row: replay.name_of(row[0]), funds)
    _compare_movements(store, replay)

    differing: dict[int, Mapping[str, int]] = {}
    for key, stored in _balances(store, replay):
        summed = replay.funds[key].balances if key in replay.funds else {}
        replay.findings.cases[BALANCES] += len(stored)
        if stored != summed:
            differing[key] = stored
            for account in sorted(stored.keys() | summed.keys()):
                sign = -1 if account == BOUNDARY else 1
                due, found = (sign * side.get(account, 0) for side in (summed, stored))
                if due != found:
                    subject = replay.name_of(key)
                    replay.findings.add(BALANCES, subject, f"balance of {account}", due, found)
    return differing


def _compare_movements(store: Store, replay: Replay) -> None:
    """The history is read by its records, so it would not show a movement that belongs to none."""
    for position, fund in store.query(
        "SELECT movement.position, movement.fund FROM movement"
        " LEFT JOIN record ON record.position = movement.position"
        f" WHERE record.fund IS NULL OR record.fund <> movement.fund LIMIT {_PAGE}"
    ):
        subject = replay.name_of(fund)
        replay.findings.add(BALANCES, subject, "record of a movement", "one", "none", position)


def _balances(store: Store, replay: Replay) -> Iterator[tuple[int, dict[str, int]]]:
    """Each fund's stored balances, signed as entries sum. A fund with none comes too."""
    funds = sorted(
        replay.funds.keys() | {f for (f,) in store.query("SELECT DISTINCT fund FROM account")}
    )
    for start in range(0, len(funds), _PAGE):
        page: dict[int, dict[str, int]] = {fund: {} for fund in funds[start : start + _PAGE]}
        for fund, account, balance in store.query(
            "SELECT fund, name, balance FROM account WHERE fund = ANY(?)", list(page)
        ):
            try:
                page[fund][account] = -int(balance) if account == BOUNDARY else int(balance)
            except ValueError:
                what = f"balance of {account}"
                replay.findings.add(BALANCES, replay.name_of(fund), what, "an integer", balance)
        yield from page.items()


def _pages(store: Store, table: str, columns: Sequence[str]) -> Iterator[Row]:
    after = -(2**63)
    while rows := store.query(
        f"SELECT {','.join(columns)} FROM {table} WHERE {columns[0]} > ? ORDER BY 1 LIMIT {_PAGE}",
        after,
    ):
        yield from rows
        after = rows[-1][0]
