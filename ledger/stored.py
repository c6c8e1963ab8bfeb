"""Holding what the book stores against what its history leads to."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec

from claimbook.ledger.assets import Asset
from claimbook.ledger.findings import Findings
from claimbook.ledger.records import BOUNDARY
from claimbook.ledger.replay import Replay
from claimbook.ledger.store import Row, Store

BALANCES = "balances"
"""The check that each stored balance is the sum of its entries."""
STATES = "states"
"""The check that each stored state is the one that the history leads to."""

Expect = Callable[[Row], None]

_PAGE = 4096


class Stored:
    """What a cut of the book stores besides its history. An export has no store to check."""

    def __init__(self, replay: Replay, store: Store | None) -> None:
        self._replay, self._store = replay, store
        self._tables: list[_Table] = []

    def table(self, table: str, columns: Sequence[str], name: Callable[[Row], str]) -> Expect:
        """Return the function by which a model says each row that a table must hold, once.

        The first column is the key, and is a position. `name` gives a row's name in a finding.
        """
        if self._store is None:
            return lambda _row: None
        self._tables.append(_Table(self._store, self._replay.findings, table, columns, name))
        return self._tables[-1].expect

    def finish(self) -> dict[int, Mapping[str, int]]:
        """Compare all that is left. Returns the stored balances of each fund where they differ."""
        replay = self._replay
        expect = self.table("asset", ("id", *Asset.__struct_fields__), lambda r: f"token {r[2]}")
        for key, asset in replay.assets.items():
            expect((key, *msgspec.structs.astuple(asset)))
        expect = self.table("fund", ("id", "asset"), lambda row: replay.name_of(row[0]))
        for key, fund in replay.funds.items():
            expect((key, fund.asset))
        for table in self._tables:
            table.finish()
        if self._store is None:
            return {}
        _compare_movements(self._store, replay)
        return _compare_balances(self._store, replay)


class _Table:
    """Compares a table with the rows that are expected, a page at a time as they come."""

    def __init__(
        self,
        store: Store,
        findings: Findings,
        table: str,
        columns: Sequence[str],
        name: Callable[[Row], str],
    ) -> None:
        self._store, self._findings = store, findings
        self._table, self._columns, self._name = table, columns, name
        self._select = f"SELECT {','.join(columns)} FROM {table} WHERE {columns[0]}"
        self._waiting: dict[int, Row] = {}
        self._matched = 0
        self._seen = bytearray()  # a bit for each position

    def expect(self, row: Row) -> None:
        self._waiting[row[0]] = row
        if len(self._waiting) >= _PAGE:
            self._compare()

    def finish(self) -> None:
        self._compare()
        if self._store.query(f"SELECT count(*) FROM {self._table}") == [(self._matched,)]:
            return
        after = -(2**63)
        while rows := self._store.query(f"{self._select} > ? ORDER BY 1 LIMIT {_PAGE}", after):
            for row in rows:
                byte, bit = divmod(after := row[0], 8)
                if not (0 <= byte < len(self._seen) and self._seen[byte] >> bit & 1):
                    self._findings.add(STATES, self._name(row), f"{self._table} row", "none", "one")

    def _compare(self) -> None:
        waiting, self._waiting = self._waiting, {}
        if not waiting:
            return
        self._findings.cases[STATES] += len(waiting)
        self._seen += bytes(max(0, max(waiting) // 8 + 1 - len(self._seen)))
        for found in self._store.query(f"{self._select} = ANY(?)", list(waiting)):
            row = waiting.pop(key := found[0])
            self._matched += 1
            self._seen[key // 8] |= 1 << key % 8
            if row != found:
                names = (f"stored {column}" for column in self._columns)
                self._findings.compare(STATES, self._name(row), names, row, found)
        for row in waiting.values():
            self._findings.add(STATES, self._name(row), f"{self._table} row", "one", "none")


def _compare_balances(store: Store, replay: Replay) -> dict[int, Mapping[str, int]]:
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
