"""Statements, in each of their formats."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from claimbook.bridge.parties.documents import Address, Hash
from claimbook.bridge.reads.cut import Cut, Missing
from claimbook.bridge.statements import statement as statements
from claimbook.bridge.statements.periods import Period
from claimbook.bridge.statements.references import from_notes
from claimbook.bridge.statements.scopes import Scope
from claimbook.bridge.syncing.cursor import sources
from claimbook.ledger.errors import Unavailable
from claimbook.service.callers import Reader, Served

router = APIRouter(prefix="/api", tags=["statements"])

MOST_ENTRIES = 100_000
"""A statement is one answer, from one cut. A longer one is for `claimbook statement`."""
_TURNS = threading.Semaphore(2)  # a statement may take long, and must not hold up other reads
_STRANGERS_TURN = threading.Semaphore(1)  # so that they can never take both
_MEDIA = {"json": "application/json", "csv": "text/csv", "beancount": "text/plain"}

Day = Annotated[str | None, Query(max_length=10, description="Such as 2027-01-31.")]


@router.get(
    "/statement",
    response_class=Response,
    responses={200: {"content": {media: {} for media in _MEDIA.values()}}},
)
def statement(
    caller: Reader,
    service: Served,
    deposit: Hash | None = None,
    funder: Address | None = None,
    payee: Address | None = None,
    month: Annotated[str | None, Query(max_length=7, description="Such as 2027-01.")] = None,
    first: Day = None,
    last: Day = None,
    tz: Annotated[str, Query(pattern="^[A-Za-z0-9_+/-]{1,64}$")] = "UTC",
    form: Annotated[Literal["json", "csv", "beancount"], Query(alias="format")] = "json",
) -> Response:
    """For a deposit, a funder or a payee. With none of them, the whole book, for an operator."""
    scope = Scope.parse(deposit=deposit, funder=funder, payee=payee)
    period = Period.parse(first, last, month=month, zone=tz)
    first_turn = nullcontext() if caller.is_known(service, caller.name) else _turn(_STRANGERS_TURN)
    with first_turn, _turn(_TURNS), service.cut(caller.viewer) as cut:
        if not _may_see(cut, scope):
            raise Missing("statement")
        found = statements.statement(cut.store, scope, period, most=MOST_ENTRIES)
        entries = statements.entries(cut.store, scope, period, from_notes(cut.store))
        writer = import_module(f"claimbook.bridge.statements.formats.as_{form}")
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


def _may_see(cut: Cut, scope: Scope) -> bool:
    match scope:
        case "deposit", str(name):
            return cut.deposit(name).fund is not None
        case "funder", str(address):
            return all(cut.reads_for(address, each.chain) for each in sources(cut.store).values())
    return cut.viewer.operator or scope.id == cut.viewer.name
