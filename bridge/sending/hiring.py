"""Hiring: the sender locks a job as a deposit's manager, and only what it has reserved first."""

from functools import partial

from claimbook.bridge.parties.agreements import SHORTEST_WINDOW, Agreement
from claimbook.bridge.parties.calls import Call
from claimbook.bridge.sending import booked, operations
from claimbook.bridge.sending.evidence import last_moment
from claimbook.bridge.sending.mandates import Mandate, mandate_of
from claimbook.bridge.sending.operations import PATIENCE, Operation
from claimbook.bridge.sending.outbox import Outbox
from claimbook.bridge.terms import funder_of
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.deciding import decide
from claimbook.ledger.budgets.decisions import Decision
from claimbook.ledger.budgets.requests import SENDER, Ask, Dispatch, Job, Reserve
from claimbook.ledger.errors import Refused
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer


def hired(outbox: Outbox, budget: int, job: Agreement, spender: str) -> Operation | None:
    """The operation that a job has already, whatever has happened since."""
    outbox.escrow.require_here(job.chain, job.escrow, "the call")
    with outbox.book.reading() as store:
        if not operations.select(store, "allocation = ?", job.id):
            return None
        _mandate(store, budget, spender)
        call = _lock(store, outbox.journal, job, spender)
    return outbox.durably(partial(_earlier, budget, call, job))


def hire(outbox: Outbox, budget: int, job: Agreement, spender: str, key: str | None) -> Operation:
    """Reserve a job's ceiling and send its lock, in one commit. One job is one operation."""
    with outbox.book.reading() as store:
        mandate = _mandate(store, budget, spender)
        call = _lock(store, outbox.journal, job, spender)
    if (job.chain, job.escrow, job.deposit) != (mandate.chain, mandate.escrow, mandate.deposit):
        raise Refused(f"budget {budget} hires out of deposit {mandate.deposit} alone")
    if job.token != outbox.escrow.deposit(job.deposit).token.address:
        raise Refused("the job names another token than its deposit holds")
    # With a moment's window and a silence that pays, a spender could get round the verifier.
    if min(job.windows.values()) < SHORTEST_WINDOW:
        raise Refused("a hire gives its verifier, and any dispute, an hour at least")
    # The sender spends the funder's money on the funder's word, not on the book's.
    mandate.require_signed(outbox.escrow.node)
    seconds = max(1, last_moment(job.terms, job.job) - min(job.drafted, outbox.escrow.now()))
    purpose = Job(job.id, job.verifier, seconds, job.arbiter)
    ask = Ask(spender, Reserve(budget, str(job.ceiling), seconds + PATIENCE, purpose), key)

    def reserve(writer: Writer) -> Decision:
        [decision] = decide(writer, [ask], outbox.now())
        if not decision.outcome.refused:
            decide(writer, [Ask(SENDER, Dispatch(decision.position))], decision.time)[0].accepted()
        return decision

    return outbox.send(call, spender, partial(_earlier, budget, call, job), reserve)


def _mandate(store: Store, budget: int, spender: str) -> Mandate:
    found = state.budget(store, budget)
    if found.spender != spender:
        raise Refused(f"there is no budget {budget}")
    if mandate := mandate_of(store, found.fund):
        return mandate
    raise Refused(f"budget {budget} is not a hiring budget")


def _lock(store: Store, journal: int, job: Agreement, spender: str) -> Call:
    if job.parent is None:
        return Call(job.chain, job.escrow, "lock", (job.terms, (job.job,)))
    if not (parent := booked.allocation(store, journal, job.parent)):
        raise Refused("the job's parent is not in the book: it may not be final yet")
    # The escrow would allow any parent that the sender manages, and it manages many funders'.
    above = booked.terms(store, parent)
    same_funder = funder_of(above.terms.deposit) == job.funder
    if not same_funder and parent.beneficiary not in (spender, job.funder):
        raise Refused("neither the spender nor the funder is a party to the job's parent")
    return Call(job.chain, job.escrow, "lockUnder", (above.terms, above.job, job.terms, (job.job,)))


def _earlier(budget: int, call: Call, job: Agreement, store: Store) -> Operation | None:
    for found in operations.select(store, "allocation = ?", job.id):
        same_budget = state.hold(store, found.hold or 0).budget == budget
        if not same_budget or found.digest != operations.digest_of(call):
            raise Refused(
                "that reference was hired on other terms or another budget: use a new one"
            )
        return found
    return None
