"""Statements: in pages, and whole as files."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from claimbook.bridge.parties.documents import Address, Hash
from claimbook.bridge.reads.cut import Cut, Missing, place
from claimbook.bridge.statements import paging
from claimbook.bridge.statements import statement as statements
from claimbook.bridge.statements.formats import as_json
from claimbook.bridge.statements.periods import Period
from claimbook.bridge.statements.references import from_notes
from claimbook.bridge.statements.scopes import Scope
from claimbook.bridge.syncing.cursor import sources
from claimbook.ledger.errors import Unavailable
from claimbook.ledger.store import Store
from claimbook.service.answers import StatementPage
from claimbook.service.callers import Caller, Reader, Served
from claimbook.service.parts import Service
from claimbook.service.problems import Trouble
from claimbook.service.routes.parameters import PAGE, After, Limit

router = APIRouter(prefix="/api", tags=["statements"])

MOST_ENTRIES = 100_000
"""A file is made in memory, so that a slow client holds no cut of the book open."""
_TURNS = threading.Semaphore(2)  # a statement may take long, and must not hold up other reads
_STRANGERS_TURN = threading.Semaphore(1)  # so that they can never take both
_MEDIA = {"csv": "text/csv", "json": "application/json", "beancount": "text/plain"}

Day = Annotated[str | None, Query(max_length=10, description="Such as 2027-01-31.")]


@dataclass(frozen=True)
class _Asked:
    """Who asks for whose statement, and of which days."""

    service: Service
    caller: Caller
    scope: Scope
    period: Period

    @contextmanager
    def reading(self) -> Iterator[Store]:
        """A cut of the book, in the caller's turn, if it may see the statement."""
        known = self.caller.is_known(self.service, self.caller.name)
        first_turn = nullcontext() if known else _turn(_STRANGERS_TURN)
        with first_turn, _turn(_TURNS), self.service.cut(self.caller.viewer) as cut:
            _require_sight(cut, self.scope)
            yield cut.store


def _asked(
    caller: Reader,
    service: Served,
    deposit: Hash | None = None,
    funder: Address | None = None,
    payee: Address | None = None,
    month: Annotated[str | None, Query(max_length=7, description="Such as 2027-01.")] = None,
    first: Day = None,
    last: Day = None,
    tz: Annotated[str, Query(pattern="^[A-Za-z0-9_+/-]{1,64}$")] = "UTC",
) -> _Asked:
    scope = Scope.parse(deposit=deposit, funder=funder, payee=payee)
    return _Asked(service, caller, scope, Period.parse(first, last, month=month, zone=tz))


Asked = Annotated[_Asked, Depends(_asked)]


@router.get("/statement")
def statement(asked: Asked, after: After = None, limit: Limit = PAGE) -> StatementPage:
    """For a deposit, a funder or a payee. With none of them, the whole book, for an operator.

    Every page is of the book as it was at the first.
    """
    scope, period, summary = asked.scope, asked.period, None
    with asked.reading() as store:
        if after is None:
            start = paging.beginning(store, scope)
            summary = as_json.balance_values(statements.balances(store, scope, period))
        else:
            start = paging.Bookmark(*place(after, *paging.Bookmark(0)))
        entries, more = paging.page(store, scope, period, start, limit, from_notes(store))
    items = [as_json.entry_values(entry, period) for entry in entries]
    return StatementPage.model_validate(
        {"summary": summary, "items": items, "next": more and "-".join(map(str, more))}
    )


@router.get(
    "/statement/file",
    response_class=Response,
    responses={200: {"content": {media: {} for media in _MEDIA.values()}}},
)
def statement_file(
    asked: Asked,
    form: Annotated[Literal["csv", "json", "beancount"], Query(alias="format")] = "csv",
) -> Response:
    """The same whole, with its totals, as `claimbook statement` writes it."""
    writer = import_module(f"claimbook.bridge.statements.formats.as_{form}")
    with asked.reading() as store:
        found = statements.statement(store, asked.scope, asked.period, most=MOST_ENTRIES)
        entries = statements.entries(store, asked.scope, asked.period, from_notes(store))
        text = "".join(f"{line}\n" for line in writer.statement(found, entries))
    return Response(text, media_type=_MEDIA[form])


@contextmanager
def _turn(turns: threading.Semaphore) -> Iterator[None]:
    if not turns.acquire(timeout=0.25):
        raise Unavailable("other statements are being made: try again")
    try:
        yield
    finally:
        turns.release()


def _require_sight(cut: Cut, scope: Scope) -> None:
    viewer, chains = cut.viewer, {source.chain for source in sources(cut.store).values()}
    match scope:
        case "deposit", str(name):
            seen = cut.deposit(name).fund is not None
        case _ if not all(map(viewer.reaches, chains)):
            raise Trouble(
                "forbidden",
                f"a contract wallet has authority on chain {viewer.chain} alone, and that"
                " statement covers others: ask for a deposit's, or use a token",
            )
        case "funder", str(address):
            seen = all(cut.reads_for(address, chain) for chain in chains)
        case _:
            seen = viewer.operator or scope.id == viewer.name
    if not seen:
        raise Missing("statement")
