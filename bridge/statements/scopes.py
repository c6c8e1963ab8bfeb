"""Whose statement it is, and which records can bear on it. They are found a page at a time."""

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Literal, NamedTuple, Self

from claimbook.bridge.abi import parse_address
from claimbook.bridge.statements.periods import NEVER
from claimbook.bridge.syncing.cursor import sources
from claimbook.ledger.errors import BadInput
from claimbook.ledger.store import Row, Store

PAGE = 512
PAYOUT_COLUMNS = "position, fund, latest, (SELECT kind FROM record WHERE position = latest)"

_PAYING = (
    "AND kind IN ('settled', 'collected') AND (SELECT ? IN (beneficiary, verifier, arbiter)"
    " FROM allocation WHERE allocation.position = record.subject)"
)


class Scope(NamedTuple):
    """The whole book, one deposit, all of a funder's, or what one payee earned in any role."""

    kind: Literal["book", "deposit", "funder", "payee"] = "book"
    id: str | None = None

    @classmethod
    def parse(
        cls, *, deposit: str | None = None, funder: str | None = None, payee: str | None = None
    ) -> Self:
        """Read at most one of these. With none, it is the whole book."""
        if sum(given is not None for given in (deposit, funder, payee)) > 1:
            raise BadInput("a statement is for a deposit, a funder or a payee: give only one")
        if deposit is not None:
            return cls("deposit", parse_id(deposit, "a deposit"))
        if funder is not None:
            return cls("funder", parse_address(funder))
        return cls() if payee is None else cls("payee", parse_address(payee))

    @property
    def payee(self) -> str | None:
        """The payee, if it is a payee's."""
        return self.id if self.kind == "payee" else None


def parse_id(text: str, what: str) -> str:
    """Read the id of a deposit or an allocation."""
    text = text.strip().lower()
    if len(text) != 66 or text[:2] != "0x" or text[2:].strip("0123456789abcdef"):
        raise BadInput(f"that is not the id of {what}: expected 0x and 64 hex digits")
    return text


def journals(store: Store, scope: Scope) -> list[int]:
    """The escrows that could add to a scope. Anyone may yet pay or be paid through any of them."""
    if scope.kind != "deposit":
        return list(sources(store))
    rows = store.query("SELECT journal FROM deposit WHERE id = ?", scope.id)
    if not rows:
        raise BadInput(f"the book has no deposit {shortened(scope.id)}: is it final, and synced?")
    return [journal for (journal,) in rows]


def shortened(unknown: str | None) -> str:
    """Enough of an unknown id to know it by. It could be a key, pasted in the wrong place."""
    return f"{unknown!s:.10}…"


def positions(store: Store, scope: Scope, journal: int) -> Iterator[int]:
    """The scope's records from one escrow, in the book's order, which is that of their times."""
    if scope.kind == "book":
        sql = "SELECT sequence, position FROM record WHERE journal = ? AND sequence > ? ORDER BY 1"
        return (position for page in pages(store, sql, journal) for _, position in page)
    if scope.payee:
        paying = _paying(store, scope.payee, journal)
        return _interleaved(_runs(store, paying, _PAYING, scope.payee))
    # A deposit's id begins with its funder's address, and no hex digit comes after `g`.
    funds = store.query(
        "SELECT fund, journal FROM deposit WHERE id >= ? AND id < ?", scope.id, f"{scope.id}g"
    )
    return _interleaved(_runs(store, sorted(fund for fund, where in funds if where == journal)))


def payouts(store: Store, allocations: list[Row]) -> dict[int, list[int]]:
    """Each allocation's settlement and collections, for rows that begin with `PAYOUT_COLUMNS`."""
    found: dict[int, list[int]] = {}
    collected: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for allocation, fund, latest, kind, *_ in allocations:
        found[allocation] = [latest] if kind == "settled" else []
        if kind == "collected":
            collected[fund][allocation] = latest
    # Only after a collection is the settlement not the latest record, and has to be looked for.
    for fund, ends in collected.items():
        for subject, position in store.query(
            "SELECT subject, position FROM record WHERE fund = ? AND position BETWEEN ? AND ?"
            " AND subject = ANY(?) AND kind IN ('settled', 'collected') ORDER BY position",
            *(fund, min(ends), max(ends.values()), list(ends)),
        ):
            found[subject].append(position)
    return found


def pages(store: Store, sql: str, *parameters: object, after: int = 0) -> Iterator[list[Row]]:
    """Page through a query in the order of its first column. Its last `?` is where to resume."""
    while page := store.query(f"{sql} LIMIT {PAGE}", *parameters, after):
        yield page
        if len(page) < PAGE:
            return
        after = page[-1][0]


def _paying(store: Store, payee: str, journal: int) -> list[int]:
    """The funds of the deposits that can have an entry for a payee."""
    # An award that a dispute fee took whole is an entry, and yet opens no account.
    rows = store.query(
        "SELECT fund, (SELECT journal FROM deposit WHERE deposit.fund = paying.fund) FROM ("
        " SELECT fund FROM account WHERE name IN (?, ?)"
        " UNION SELECT fund FROM allocation WHERE beneficiary = ?) AS paying",
        *(f"paid:{payee}", f"payable:{payee}", payee),
    )
    return sorted(fund for fund, where in rows if where == journal)


def _runs(
    store: Store, funds: list[int], only: str = "", *parameters: str
) -> Iterator[tuple[int, Iterator[int]]]:
    """Each of these funds with its records, in order. Short ones share a page."""
    # With `fund = ?`, PostgreSQL could walk the whole history in search of a fund that is common.
    sql = (
        f"SELECT position, fund FROM record WHERE fund = ANY(?) {only} AND position > ?"
        " ORDER BY fund, position"
    )
    done = 0
    while some := funds[done : done + PAGE]:
        page = store.query(f"{sql} LIMIT {PAGE}", some, *parameters, 0)
        after, cut_short = page[-1] if len(page) == PAGE else (0, None)
        for fund, rows in groupby(page, itemgetter(1)):
            rest = pages(store, sql, [fund], *parameters, after=after) if fund == cut_short else ()
            yield fund, map(itemgetter(0), chain(list(rows), chain.from_iterable(rest)))
        done = bisect_right(funds, cut_short or some[-1])


def _interleaved(runs: Iterable[tuple[int, Iterator[int]]]) -> Iterator[int]:
    """Merge rising runs, each given with its floor, and in that order.

    A run is begun only when its floor is reached, so memory follows what is open at one time.
    """
    begun: list[tuple[int, Iterator[int]]] = []

    def advance(run: Iterator[int]) -> None:
        if position := next(run, None):
            heapq.heappush(begun, (position, run))

    for floor, run in chain(runs, [(NEVER, iter(()))]):
        while begun and begun[0][0] < floor:
            position, its_run = heapq.heappop(begun)
            yield position
            advance(its_run)
        advance(run)
