"""Health, metrics, and the review list with its ways out."""

import asyncio
import time
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from claimbook.bridge.reads.cut import Missing
from claimbook.bridge.reads.shapes import Page
from claimbook.bridge.sending import nonces, strays
from claimbook.bridge.sending import review as listed
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.keys import release_message
from claimbook.ledger.budgets.requests import Commit, Release
from claimbook.ledger.errors import BadInput
from claimbook.service.answers import Done, Readiness, ReviewItem, Status
from claimbook.service.callers import Caller, Needs, Served
from claimbook.service.duties import Duties
from claimbook.service.forms import ReviewForm
from claimbook.service.once import Once, owner
from claimbook.service.parts import Service
from claimbook.service.routes.parameters import PAGE, After, Limit

router = APIRouter(tags=["operators"])


async def _duties(request: Request) -> Duties:
    duties: Duties = request.app.state.duties
    return duties


OnDuty = Annotated[Duties, Depends(_duties)]
Reviewer = Annotated[Caller, Depends(Needs("review"))]


@router.get("/health", responses={503: {"model": Readiness}})
async def health(duties: OnDuty, response: Response) -> Readiness:
    """Whether the process works. It does while a node or the database is away."""
    return _verdict(duties.dead(), response)


@router.get("/ready", responses={503: {"model": Readiness}})
async def ready(duties: OnDuty, response: Response) -> Readiness:
    """False when the book is behind, stopped on a fault, out of reach, or `finalized` is stale."""
    return _verdict(await asyncio.to_thread(duties.unready), response)


@router.get("/metrics", response_class=Response, openapi_extra={"security": [{"bearer": []}, {}]})
async def metrics(request: Request, service: Served) -> Response:
    """For Prometheus. A service with a public URL asks for the scope `metrics`."""
    forwarded = "x-forwarded-for" in request.headers or "forwarded" in request.headers
    if service.public_url or forwarded:
        await request.app.state.door.admit(request, "metrics")
    text = await asyncio.to_thread(request.app.state.metrics.text)
    return Response(text, media_type=CONTENT_TYPE_LATEST)


@router.get("/api/status", dependencies=[Depends(Needs("metrics"))])
def status(duties: OnDuty) -> Status:
    """Lag, the last verdict, the oldest item for review, and the sender's ether."""
    return duties.status()


@router.get("/api/review")
def review(
    _caller: Reviewer, service: Served, after: After = None, limit: Limit = PAGE
) -> Page[ReviewItem]:
    """What is past its deadline or unexplained, oldest first, each with its ways out."""
    page = listed.review(service.book, time.time(), after=after, limit=limit)
    items = [msgspec.to_builtins(item) for item in page.items]
    with service.book.reading() as store:
        for item in items:
            if "release" in item["ways"]:
                keys, hold = state.founded(state.keyring(store)), state.hold(store, int(item["id"]))
                item["release_message"] = release_message(keys, hold)
    return Page[ReviewItem](items=list(map(ReviewItem.model_validate, items)), next=page.next)


@router.post("/api/review")
def take_way(form: ReviewForm, caller: Reviewer, service: Served, once: Once) -> Done:
    """Take one of an item's ways out. To commit or release, the caller is an operator's address."""
    first = once.first(owner(caller.name, caller.chain))
    return first or once.remember(caller, _take(service, form, caller.name, once.key))


def _take(service: Service, form: ReviewForm, actor: str, key: str | None) -> bool:
    book = service.book
    match form.way:
        case "look":
            moved = [listed.look_again(book, node, time.time()) for node in service.nodes.values()]
            return any(moved)
        case "expire" | "collect":
            service.sender(listed.escrow_of(book, form.id)).nudge(form.id, actor)
        case "cancel":
            service.sender(listed.escrow_of(book, _number(form))).cancel(_number(form), actor)
        case "commit" | "release":
            hold, signed = _number(form), tuple(each.lower() for each in form.signatures)
            request = Commit(hold) if form.way == "commit" else Release(hold, signed)
            service.budgets.decide(request, by=actor, key=key)
        case "recheck":
            named = [each for each in service.bridges if each.source.address == form.id.lower()]
            if not named:
                raise Missing("escrow")
            for bridge in named:
                bridge.recheck(book)
        case "resume":
            _resume(service, _number(form), actor)
        case "acknowledge":
            strays.acknowledge(book, _number(form), actor)
    return True


def _verdict(reasons: list[str], response: Response) -> Readiness:
    response.status_code = 503 if reasons else 200
    return Readiness(ready=not reasons, reasons=reasons)


def _number(form: ReviewForm) -> int:
    if not (form.id.isascii() and form.id.isdecimal() and len(form.id) < 16):
        raise BadInput(f"`{form.way}` takes a number as its id")
    return int(form.id)


def _resume(service: Service, sender: int, actor: str) -> None:
    with service.book.reading() as store:
        found = nonces.accounts(store, "id = ?", sender)
    if not found or found[0].chain not in service.nodes:
        raise Missing("sender")
    nonces.resume(service.book, service.nodes[found[0].chain], sender, actor)
