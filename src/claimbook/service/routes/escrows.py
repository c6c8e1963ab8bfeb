"""Deposits, allocations, work, and the notes that are kept of an allocation."""

from typing import Annotated

from fastapi import APIRouter, Query

from claimbook.bridge.parties.agreements import Agreement
from claimbook.bridge.parties.documents import Address, Hash
from claimbook.bridge.reads import allocations, deposits
from claimbook.bridge.reads import work as awaited
from claimbook.bridge.reads.cut import Missing
from claimbook.bridge.reads.lives import lock_of
from claimbook.bridge.reads.shapes import AllocationView, DepositView, EventView, Moment, Page
from claimbook.bridge.terms import funder_of
from claimbook.ledger import notes
from claimbook.ledger.errors import BadInput, Refused
from claimbook.ledger.store import Store
from claimbook.service import keeping
from claimbook.service.answers import Done, ResultView
from claimbook.service.callers import Noter, Reader, Served
from claimbook.service.forms import ResultForm
from claimbook.service.once import Once
from claimbook.service.routes.parameters import PAGE, After, Id, Limit

router = APIRouter(prefix="/api", tags=["deposits and allocations"])


@router.get("/deposits")
def list_deposits(
    caller: Reader,
    service: Served,
    funder: Annotated[Address | None, Query(description="One who lets the caller read.")] = None,
    after: After = None,
    limit: Limit = PAGE,
) -> Page[DepositView]:
    """The deposits that the caller funds or manages, newest first. An operator sees all."""
    with service.cut(caller.viewer) as cut:
        return deposits.deposits(cut, funder, after, limit)


@router.get("/deposits/{deposit}")
def show_deposit(deposit: Id, caller: Reader, service: Served) -> DepositView:
    """One deposit."""
    with service.cut(caller.viewer) as cut:
        return deposits.deposit(cut, deposit)


@router.get("/deposits/{deposit}/history")
def deposit_history(
    deposit: Id, caller: Reader, service: Served, after: After = None, limit: Limit = PAGE
) -> Page[Moment]:
    """Its final events, newest first, each with the totals that it left."""
    with service.cut(caller.viewer) as cut:
        return deposits.history(cut, deposit, after, limit)


@router.get("/deposits/{deposit}/allocations")
def deposit_allocations(
    deposit: Id, caller: Reader, service: Served, after: After = None, limit: Limit = PAGE
) -> Page[AllocationView]:
    """All that was ever locked on it, newest first."""
    with service.cut(caller.viewer) as cut:
        return allocations.of_deposit(cut, deposit, after, limit)


@router.get("/deposits/{deposit}/open")
def open_allocations(
    deposit: Id, caller: Reader, service: Served, after: After = None, limit: Limit = PAGE
) -> Page[AllocationView]:
    """What is open on it, by deadline."""
    with service.cut(caller.viewer) as cut:
        return allocations.open_on(cut, deposit, after, limit)


@router.get("/allocations")
def list_allocations(
    caller: Reader, service: Served, after: After = None, limit: Limit = PAGE
) -> Page[AllocationView]:
    """All that was ever locked for the caller as beneficiary, newest first."""
    with service.cut(caller.viewer) as cut:
        return allocations.of_beneficiary(cut, after, limit)


@router.get("/allocations/{allocation}")
def show_allocation(allocation: Id, caller: Reader, service: Served) -> AllocationView:
    """One allocation, with the steps that are open to the caller."""
    with service.cut(caller.viewer) as cut:
        return allocations.allocation(cut, allocation)


@router.get("/work")
def work(
    caller: Reader,
    service: Served,
    address: Annotated[Address | None, Query(description="For an operator: whose.")] = None,
    after: After = None,
    limit: Limit = PAGE,
) -> Page[AllocationView]:
    """What awaits the caller in any role, by deadline."""
    with service.cut(caller.viewer) as cut:
        return awaited.page(cut, address or caller.name, after, limit)


@router.get("/pending")
def pending(
    caller: Reader,
    service: Served,
    deposit: Annotated[Hash | None, Query(description="Only its events, and its jobs'.")] = None,
    after: After = None,
    limit: Limit = PAGE,
) -> Page[EventView]:
    """The events that are mined but not final and that the caller has a part in, newest first."""
    with service.cut(caller.viewer) as cut:
        return allocations.pending(cut, deposit, after, limit)


@router.get("/allocations/{allocation}/agreement")
def show_agreement(allocation: Id, caller: Reader, service: Served) -> Agreement:
    """The job file, if it is kept."""
    with service.cut(caller.viewer) as cut:
        digest = lock_of(allocations.find(cut, allocation).life).job.agreement
        return Agreement.model_validate_json(_note(cut.store, allocation, "agreement", digest))


@router.put("/allocations/{allocation}/agreement")
def keep_agreement(
    allocation: Id, job: Agreement, caller: Noter, service: Served, once: Once
) -> Done:
    """Keep the job file of a lock that was made elsewhere, for its parties to read."""
    with service.cut(caller.viewer) as cut:
        found = allocations.find(cut, allocation)
    # The hash alone is not enough: whoever locks can put any file's hash beside any terms.
    lock, stated = lock_of(found.life), (job.terms, job.job, job.token, (job.chain, job.escrow))
    if stated != (lock.terms, lock.job, found.deposit.asset.token, found.deposit.source):
        raise BadInput("that job file is not the one that was locked")
    return once.write(
        caller, lambda w, now: keeping.keep_agreement(w.store, job, caller.name, now), job.funder
    )


@router.get("/allocations/{allocation}/result")
def show_result(allocation: Id, caller: Reader, service: Served) -> ResultView:
    """What the beneficiary said of the work that it claimed, if that is kept."""
    with service.cut(caller.viewer) as cut:
        digest = allocations.allocation(cut, allocation).result or ""
        text = _note(cut.store, allocation, "result", digest).decode()
    return ResultView(reference=text, hash=digest)


@router.put("/allocations/{allocation}/result")
def keep_result(
    allocation: Id, form: ResultForm, caller: Noter, service: Served, once: Once
) -> Done:
    """As beneficiary, say where the work is. It is shown once its hash has been claimed."""
    with service.cut(caller.viewer) as cut:
        life, deposit = allocations.find(cut, allocation)
    if lock_of(life).job.beneficiary != caller.name:
        raise Refused("only the beneficiary has a result")
    return once.write(
        caller,
        lambda w, now: keeping.keep_result(
            w.store, deposit.source, allocation, form, caller.name, now
        ),
        funder_of(deposit.id),
    )


@router.delete("/allocations/{allocation}/notes")
def erase_notes(allocation: Id, caller: Noter, once: Once) -> Done:
    """Erase the agreements and results that the caller had kept. An operator erases everyone's."""
    author = None if caller.kind == "operator" else caller.name
    return once.write(
        caller, lambda w, _now: notes.erase(w.store, allocation, author, caller.chain)
    )


def _note(store: Store, allocation: str, kind: notes.Kind, digest: str) -> bytes:
    if kept := notes.find(store, kind, {allocation: digest}):
        return kept[allocation]
    raise Missing(kind)
