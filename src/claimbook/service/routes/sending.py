"""What the sender does for callers: relaying their signed steps, and hiring out of a budget."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends

from claimbook.bridge.parties.calls import Call
from claimbook.bridge.reads import allocations
from claimbook.bridge.reads.cut import Missing
from claimbook.bridge.sending import operations
from claimbook.bridge.sending.mandates import mandate_of
from claimbook.bridge.sending.operations import Operation
from claimbook.bridge.sending.relaying import ANYONE_MAY
from claimbook.bridge.sending.sender import Sender
from claimbook.bridge.syncing.cursor import Source, sources
from claimbook.ledger.errors import Refused
from claimbook.service import drafts
from claimbook.service.answers import Hire, OperationView
from claimbook.service.callers import Caller, Needs, Reader, Served
from claimbook.service.forms import OfferForm, RelayForm
from claimbook.service.once import Once
from claimbook.service.routes.budgets import line_for
from claimbook.service.routes.parameters import Position
from claimbook.service.routes.plans import parent_of

router = APIRouter(prefix="/api", tags=["hiring and relaying"])


@router.post("/relay")
def relay(
    form: RelayForm, caller: Annotated[Caller, Depends(Needs("relay"))], service: Served, once: Once
) -> OperationView:
    """Send a signed step, a timeout or a collection. Ask again to see whether it is mined."""
    call = Call.from_json(form.call.model_dump())
    sender = service.sender(Source(call.chain, call.escrow))
    if call.function in ANYONE_MAY and caller.kind == "wallet":
        # Or a stranger could pad a due row with made-up ones, whose gas the operator pays.
        with service.cut(caller.viewer) as cut:
            for allocation in call.subjects(caller.name):
                allocations.find(cut, allocation)
    once.remember(caller)  # the call itself is what makes it safe to repeat
    return _shown(sender, sender.relay(call))


@router.post("/budgets/{budget}/hires")
def hire(
    budget: Position,
    form: OfferForm,
    caller: Annotated[Caller, Depends(Needs("hire"))],
    service: Served,
    once: Once,
) -> Hire:
    """As a hiring budget's spender, lock a job. The same offer again is the same hire."""
    with service.book.reading() as store:
        line = line_for(store, caller, budget, "budget")
        mandate = mandate_of(store, line[0].id)
    if mandate is None or line[-1].spender != caller.name:
        raise Refused("only the spender of a hiring budget can hire")
    source = Source(mandate.chain, mandate.escrow)
    sender, escrow, budgets = service.sender(source), service.escrow(source), service.budgets
    offered = drafts.Offered(escrow, escrow.deposit(mandate.deposit), form)
    job = drafts.hired(service.book, offered) or drafts.draft(
        service.book, offered, parent_of(service, caller, form.parent)
    )
    # The agreement is durable before its lock is sent, or its salt could be lost for good.
    job = drafts.keep(once, caller, offered, job)
    key = caller.own(once.key)
    operation, receipts = budgets.hire(sender, budget, job, spender=caller.name, key=key)
    return Hire(
        job=job,
        hold=operation.hold or 0,
        operation=_shown(sender, operation),
        receipts=msgspec.json.decode(msgspec.json.encode(receipts)),
    )


@router.get("/operations/{operation}")
def show_operation(operation: Position, caller: Reader, service: Served) -> OperationView:
    """Where the caller's own hire or signed step stands."""
    with service.book.reading() as store:
        found = operations.select(store, "id = ?", operation)
        asked_by = store.query("SELECT actor FROM record WHERE position = ?", operation)
        if not found or not (caller.kind == "operator" or asked_by == [(caller.name,)]):
            raise Missing("operation")
        source = sources(store)[found[0].journal]
    if not caller.viewer.reaches(source.chain):
        raise Missing("operation")
    return _shown(service.sender(source), found[0])


def _shown(sender: Sender, operation: Operation) -> OperationView:
    transaction = sender.transaction(operation.id)
    return OperationView(id=operation.id, state=operation.state, transaction=transaction)
