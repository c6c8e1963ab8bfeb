"""Statements: in pages, and whole as files."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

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
from claimbook.service.forms import Form
from claimbook.service.parts import Service
from claimbook.service.problems import Trouble
from claimbook.service.routes.parameters import PAGE, After, Limit

router = APIRouter(prefix="/api", tags=["statements"])

MOST_ENTRIES = 100_000
"""A file is made in memory, so that a slow client holds no cut of the book open."""
_TURNS = threading.Semaphore(2)  # a statement may take long, and must not hold up other reads
_STRANGERS_TURN = threading.Semaphore(1)  # so that they can never take both
_MEDIA = {"csv": "text/csv", "json": "application/json", "beancount": "text/plain"}

Day = Annotated[str | None, Field(max_length=10, description="Such as 2027-01-31.")]


class _Asked(Form):
    """Whose statement, and of which days. A misspelt name is refused, lest the figures mislead."""

    deposit: Hash | None = None
    funder: Address | None = None
    payee: Address | None = None
    month: str | None = Field(None, max_length=7, description="Such as 2027-01.")
    first: Day = Field(None, alias="from")
    last: Day = Field(None, alias="to")
    tz: str = Field("UTC", pattern="^[A-Za-z0-9_+/-]{1,64}$")

    def parsed(self) -> tuple[Scope, Period]:
        scope = Scope.parse(deposit=self.deposit, funder=self.funder, payee=self.payee)
        return scope, Period.parse(self.first, self.last, month=self.month, zone=self.tz)


class _PageAsked(_Asked):
    after: After = None
    limit: Limit = PAGE


class _FileAsked(_Asked):
    format: Literal["csv", "json", "beancount"] = "csv"


@router.get("/statement")
def statement(
    asked: Annotated[_PageAsked, Query()], caller: Reader, service: Served
) -> StatementPage:
    """For a deposit, a funder or a payee. With none of them, the whole book, for an operator.

    Every page is of the book as it was at the first.
    """
    (scope, period), summary = asked.parsed(), None
    with _reading(service, caller, scope) as store:
        if asked.after is None:
            start = paging.beginning(store, scope)
            summary = as_json.balance_values(statements.balances(store, scope, period))
        else:
            start = paging.Bookmark(*place(asked.after, *paging.Bookmark(0)))
        entries, more = paging.page(store, scope, period, start, asked.limit, from_notes(store))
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
    asked: Annotated[_FileAsked, Query()], caller: Reader, service: Served
) -> Response:
    """The same whole, with its totals, as `claimbook statement` writes it."""
    writer = import_module(f"claimbook.bridge.statements.formats.as_{asked.format}")
    scope, period = asked.parsed()
    with _reading(service, caller, scope) as store:
        found = statements.statement(store, scope, period, most=MOST_ENTRIES)
        entries = statements.entries(store, scope, period, from_notes(store))
        text = "".join(f"{line}\n" for line in writer.statement(found, entries))
    return Response(text, media_type=_MEDIA[asked.format])


@contextmanager
def _reading(service: Service, caller: Caller, scope: Scope) -> Iterator[Store]:
    """A cut of the book, in the caller's turn, if it may see the statement."""
    first_turn = nullcontext() if caller.is_known(service, caller.name) else _turn(_STRANGERS_TURN)
    with first_turn, _turn(_TURNS), service.cut(caller.viewer) as cut:
        _require_sight(cut, scope)
        yield cut.store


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
        case "book", _ if not viewer.operator:
            raise Trouble(
                "forbidden", "the whole book is for operators: name a deposit, a funder or a payee"
            )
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
