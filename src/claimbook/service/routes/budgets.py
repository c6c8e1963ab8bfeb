"""Budgets and holds. A request's body is what the book records, and its answer is a receipt."""

import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from claimbook.bridge.parties.times import parse_deadline
from claimbook.bridge.reads import allocations
from claimbook.bridge.reads.cut import Missing, asset_view, place
from claimbook.bridge.reads.shapes import Page
from claimbook.bridge.sending.mandates import Mandate, hiring_grant, mandate_of, repeated_grant
from claimbook.bridge.sending.metering import metering_grant
from claimbook.bridge.terms import funder_of
from claimbook.ledger.assets import Asset
from claimbook.ledger.budgets import requests, state
from claimbook.ledger.budgets.receipts import Receipt
from claimbook.ledger.budgets.requests import LONGEST_KEY, SENDER, Ask
from claimbook.ledger.budgets.state import Budget
from claimbook.ledger.errors import BadInput
from claimbook.ledger.store import Store
from claimbook.service.answers import BudgetView, HoldView
from claimbook.service.callers import Caller, Needs, Reader, Served
from claimbook.service.forms import MeteringForm
from claimbook.service.once import KeyHeader, Once
from claimbook.service.parts import Service
from claimbook.service.problems import Trouble
from claimbook.service.routes.parameters import PAGE, After, Id, Limit, Position

router = APIRouter(prefix="/api", tags=["budgets and holds"])

HoldRequest = (
    requests.Reserve | requests.Dispatch | requests.Reverse | requests.Retain | requests.Reconcile
)
BudgetRequest = requests.Grant | requests.Share | requests.Narrow | requests.Revoke | requests.Close
Budgeter = Annotated[Caller, Depends(Needs("budget"))]

(_HOLD, _BUDGET, _RECEIPT), COMPONENTS = msgspec.json.schema_components(
    [HoldRequest, BudgetRequest, Receipt], ref_template="#/components/schemas/{name}"
)
_decode_hold = msgspec.json.Decoder(HoldRequest).decode
_decode_budget = msgspec.json.Decoder(BudgetRequest).decode
_encode = msgspec.json.Encoder().encode
_KEY = {"type": "string", "pattern": f"^[ -~]{{1,{LONGEST_KEY}}}$"}
_SUBJECT = "budget, hold or asset"
_DECIDED: dict[int | str, dict[str, Any]] = {
    200: {"description": "Accepted", "content": {"application/json": {"schema": _RECEIPT}}}
}


def _taking(schema: dict[str, Any]) -> dict[str, Any]:
    """What FastAPI cannot see of a route that reads its own request."""
    return {
        "requestBody": {"required": True, "content": {"application/json": {"schema": schema}}},
        "parameters": [{"name": "Idempotency-Key", "in": "header", "schema": _KEY}],
        "security": [{"bearer": []}],
    }


class _Direct(APIRoute):
    """A route whose function takes the request and gives the response, with nothing between."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


async def decide_hold(request: Request) -> Response:
    """Reserve a hold, or take one of its steps. A refusal is a problem that holds its receipt."""
    # Every metered call comes here three times, so this route resolves no dependencies.
    caller: Caller = await request.app.state.door.admit(request, "hold")
    desk, ask = request.app.state.service.budgets.desk, await _ask(request, caller, _decode_hold)
    if getattr(ask.request, "job", None):
        raise BadInput("a job is hired through /api/budgets/{budget}/hires")
    await _require_budgets(request.app.state.service, caller, ask)
    return _answer(await desk.decide_async(ask))


router.add_api_route(
    "/holds",
    decide_hold,
    methods=["POST"],
    responses=_DECIDED,
    openapi_extra=_taking(_HOLD),
    route_class_override=_Direct,
)


@router.post("/budgets", responses=_DECIDED, openapi_extra=_taking(_BUDGET))
async def decide_budget(request: Request, service: Served) -> Response:
    """Share, narrow, revoke or close a budget. An operator can also grant an unbound one."""
    caller: Caller = await request.app.state.door.admit(request, "budget")
    budgets, ask = service.budgets, await _ask(request, caller, _decode_budget)
    if isinstance(ask.request, requests.Grant):
        if caller.kind != "operator":  # a meter would take it for money that is there
            raise Trouble("forbidden", "only an operator grants a budget that is bound to nothing")
        if ask.request.binding:
            raise BadInput("a bound budget comes from /api/mandates, or an allocation's /budgets")
    await _require_budgets(service, caller, ask)
    receipt = await budgets.desk.decide_async(ask)
    if isinstance(ask.request, requests.Revoke) and not receipt.outcome.refused:
        await run_in_threadpool(_revoke_below, service, caller, ask.request.budget)
    return _answer(receipt)


@router.post("/allocations/{allocation}/budgets", responses=_DECIDED)
def bind_budget(
    allocation: Id, form: MeteringForm, caller: Budgeter, service: Served, once: Once
) -> Response:
    """Grant a budget on a job whose lock is final. Its beneficiary is the meter."""
    desk = service.budgets.desk
    with service.cut(caller.viewer) as cut:
        deposit = allocations.find(cut, allocation).deposit
    _require_known(service, caller, deposit.id)
    ask = metering_grant(
        *(service.book, deposit.source, allocation),
        grantor=caller.name,
        spender=form.spender,
        ceiling=form.ceiling,
        expires=None if form.expires is None else parse_deadline(form.expires, once.began(caller)),
        calls=form.calls,
        key=caller.own(once.key),
    )
    return _answer(desk.decide(ask))


@router.post("/mandates", responses=_DECIDED)
def grant_mandate(
    mandate: Mandate, caller: Budgeter, service: Served, key: KeyHeader = None
) -> Response:
    """Grant the hiring budget that a funder has signed for. Its spender may bring it too."""
    desk = service.budgets.desk
    is_party = caller.name in (mandate.spender, funder_of(mandate.deposit))
    if not (caller.kind == "operator" or (is_party and caller.viewer.reaches(mandate.chain))):
        raise Trouble("forbidden", "a mandate is brought by its funder or its spender")
    if mandate.chain not in service.nodes:
        raise BadInput(f"this service follows nothing on chain {mandate.chain}")
    # The grant is made in the funder's name, whose own keys a spender must not be able to use up.
    own_key = key and service.hashed(f"{caller.name} {caller.own(key)}".encode())
    if repeat := repeated_grant(service.book, mandate, own_key):
        return _answer(desk.decide(repeat))
    node = service.nodes[mandate.chain]
    mandate.require_signed(node)  # first, so that no other refusal tells a stranger anything
    _require_known(service, caller, mandate.deposit)
    return _answer(desk.decide(hiring_grant(service.book, node, mandate, own_key)))


@router.get("/budgets")
def list_budgets(
    caller: Reader, service: Served, after: After = None, limit: Limit = PAGE
) -> Page[BudgetView]:
    """The budgets that the caller spends, meters or granted, by id. An operator sees all."""
    (start,), page = place(after, 0), "id > ? ORDER BY id LIMIT ?"
    with service.book.reading() as store:
        if caller.kind == "operator":
            return _page(store, state.budgets(store, page, start, limit + 1), limit)
        found = {
            budget.id: budget
            for part in ("spender", "meter", "grantor")
            for budget in state.budgets(
                store,
                f"{part} = ? AND {_reached(caller)} AND {page}",
                caller.name,
                start,
                limit + 1,
            )
        }
        return _page(store, [found[key] for key in sorted(found)], limit)


@router.get("/budgets/{budget}")
def show_budget(budget: Position, caller: Reader, service: Served) -> BudgetView:
    """One budget."""
    with service.book.reading() as store:
        return _page(store, line_for(store, caller, budget, "budget")[-1:], 1).items[0]


@router.get("/budgets/{budget}/children")
def list_children(
    budget: Position, caller: Reader, service: Served, after: After = None, limit: Limit = PAGE
) -> Page[BudgetView]:
    """Its shares, by id."""
    with service.book.reading() as store:
        line_for(store, caller, budget, "budget")
        return _page(store, state.page(store, budget, place(after, 0)[0], limit + 1), limit)


@router.get("/holds/{hold}")
def show_hold(hold: Position, caller: Reader, service: Served) -> HoldView:
    """One hold."""
    with service.book.reading() as store:
        for found in state.holds(store, "id = ?", hold):
            line_for(store, caller, found.budget, "hold")
            return HoldView.model_validate(found, from_attributes=True)
    raise Missing("hold")


def line_for(store: Store, caller: Caller, budget: int, what: str) -> list[Budget]:
    """A budget after all those above it, if the caller has a part in any of them."""
    for found in state.budgets(store, f"id = ? AND {_reached(caller)}", budget):
        line = state.line(store, found)
        parts = {name for each in line for name in (each.grantor, each.spender, each.meter)}
        if caller.kind == "operator" or caller.name in parts:
            return line
    raise Missing(what)


def _reached(caller: Caller) -> str:
    """A condition in SQL: that a budget is on a chain where the caller has authority."""
    if caller.chain is None:
        return "TRUE"
    return f"(SELECT chain FROM asset WHERE asset.id = budget.asset) = {caller.chain:d}"


async def _ask(request: Request, caller: Caller, decode: Any) -> Ask:
    try:
        asked = decode(await request.body())
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"the request is malformed: {error}") from None
    return Ask(caller.name, asked, caller.own(request.headers.get("idempotency-key")))


async def _require_budgets(service: Service, caller: Caller, ask: Ask) -> None:
    """A refusal is a record for good, and anyone can sign in: so a stranger is not heard at all."""
    if caller.kind != "operator" and caller.name not in service.budgeted:
        if not await run_in_threadpool(service.has_budgets, caller.name):
            raise Missing(_SUBJECT)
        service.budgeted.add(caller.name)
    if caller.chain is not None:
        await run_in_threadpool(_require_reach, service, caller, ask)


def _require_reach(service: Service, caller: Caller, ask: Ask) -> None:
    """The desk goes by names alone, and knows nothing of where a contract wallet lives."""
    with service.book.reading() as store:
        if isinstance(ask.request, requests.Step):
            budgets = [hold.budget for hold in state.holds(store, "id = ?", ask.request.hold)]
        else:
            budgets = [getattr(ask.request, "budget", 0)]
        line_for(store, caller, next(iter(budgets), 0), _SUBJECT)


def _require_known(service: Service, caller: Caller, deposit: str) -> None:
    """Whoever has a budget can add records without end."""
    if not caller.is_known(service, funder_of(deposit)):
        raise Trouble(
            "forbidden",
            "this service does not serve that funder, so a budget takes a token from its operator",
        )


def _answer(receipt: Receipt) -> Response:
    if receipt.outcome.refused == "unknown":
        raise Missing(_SUBJECT)
    return Response(_encode(receipt.accepted()), media_type="application/json")


def _revoke_below(service: Service, caller: Caller, budget: int) -> None:
    with service.book.reading() as store:
        live = any(not each.revoked for each in state.descendants(store, budget))
    if live:
        service.budgets.revoke(budget, by=caller.name)


def _page(store: Store, found: Sequence[Budget], limit: int) -> Page[BudgetView]:
    shown, keys = found[:limit], state.keyring(store)
    select = "SELECT id, chain, token, symbol, decimals FROM asset WHERE id = ANY(?)"
    rows = store.query(select, [each.asset for each in shown] or [0])
    registry = {key: asset_view(Asset(*fields)) for key, *fields in rows}
    now = max(int(time.time()), keys.time if keys else 0)
    otherwise = "frozen" if keys and keys.frozen else "active"
    views = []
    for each in shown:
        line = state.line(store, each)
        mandate = mandate_of(store, line[0].id) if each.meter == SENDER else None
        more = {
            "asset": registry[each.asset],
            "asset_id": each.asset,
            "status": state.stopped(line, now) or otherwise,
            "verifiers": mandate and list(mandate.verifiers),
            "longest_job": mandate and mandate.longest_job,
        }
        views.append(BudgetView.model_validate(msgspec.structs.asdict(each) | more))
    return Page[BudgetView](items=views, next=str(shown[-1].id) if len(found) > limit else None)
