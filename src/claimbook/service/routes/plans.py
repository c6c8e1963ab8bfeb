"""From what a person typed to what a wallet sends or signs. Nothing here sends anything."""

import time
from collections.abc import Sequence
from dataclasses import replace

from fastapi import APIRouter

from claimbook.bridge import events
from claimbook.bridge.abi import checksummed, to_hex
from claimbook.bridge.parties import money, plans, sentences, signing
from claimbook.bridge.parties.agreements import Agreement, Lock
from claimbook.bridge.parties.calls import Call
from claimbook.bridge.parties.client import VALID_FOR
from claimbook.bridge.parties.outcomes import approvals, foresee, require_some, token_of
from claimbook.bridge.parties.times import parse_duration
from claimbook.bridge.reads import allocations
from claimbook.bridge.reads.lives import lock_of
from claimbook.bridge.sending.relaying import ANYONE_MAY, funder_behind
from claimbook.bridge.syncing.cursor import Source
from claimbook.bridge.terms import Consent, Role, funder_of
from claimbook.ledger.errors import BadInput, Refused
from claimbook.service import drafts, keeping
from claimbook.service.answers import Plan, Relayable, Transaction
from claimbook.service.callers import Caller, Noter, Reader, Served
from claimbook.service.forms import AppointForm, DepositForm, LockForm, StepForm, WithdrawForm
from claimbook.service.once import Once
from claimbook.service.parts import Service
from claimbook.service.problems import Trouble

router = APIRouter(prefix="/api/plans", tags=["plans"])

_SUMMARIES = {
    "claim": "Claim {amount}",
    "verdict": "Award {amount}",
    "rule": "Rule for {amount}",
    "giveUp": "Give the job up, and refund the funder",
    "dispute": "Take the verdict to the arbiter",
    "expire": "Move the job on, as its deadline has passed",
    "deposit": "Deposit {amount}",
    "withdraw": "Withdraw {amount}",
}


@router.post("/deposit")
def plan_deposit(form: DepositForm, caller: Reader, service: Served) -> Plan:
    """Put money in, with an approval first if the token needs one."""
    escrows = [
        each.escrow
        for (chain, address), each in service.followed.items()
        if form.chain in (None, chain) and form.escrow in (None, address)
    ]
    if len(escrows) != 1:
        raise BadInput("name one of this service's escrows, with `chain` and `escrow`")
    if not caller.viewer.reaches(escrows[0].chain):
        raise Trouble("forbidden", f"this wallet signed in on chain {caller.chain}, and no other")
    plan = plans.Plan(escrows[0], _wallet(caller))
    return _shown(service, plan, plan.deposit(form.token, form.amount, form.reference))


@router.post("/withdraw")
def plan_withdraw(form: WithdrawForm, caller: Reader, service: Served) -> Plan:
    """Take back what is free."""
    plan = _on_deposit(service, caller, form.deposit)
    return _shown(service, plan, plan.withdraw(form.deposit, form.amount))


@router.post("/appoint")
def plan_appoint(form: AppointForm, caller: Reader, service: Served) -> Plan:
    """Name, replace or remove the manager."""
    plan = _on_deposit(service, caller, form.deposit)
    return _shown(service, plan, plan.appoint(form.deposit, form.manager))


@router.post("/lock")
def plan_lock(form: LockForm, caller: Noter, service: Served, once: Once) -> Plan:
    """Draw up a job and keep its agreement. The same form again gives the same job."""
    plan = _on_deposit(service, caller, form.deposit)
    parent = parent_of(service, caller, form.parent)
    offered = drafts.Offered(plan.escrow, plan.find(form.deposit), form)
    under = (parent.terms, parent.job) if parent else ()
    function = "lockUnder" if parent else "lock"

    def locking(job: Agreement) -> Plan:
        call = Call(job.chain, job.escrow, function, (*under, job.terms, (job.job,)))  # type: ignore[arg-type]
        return _shown(service, plan, [call]).model_copy(update={"job": job})

    job = drafts.draft(service.book, offered, parent)
    shown = locking(job)  # first, so that nothing is kept of what would be refused
    kept = drafts.keep(once, caller, offered, job)
    return shown if kept == job else locking(kept)


@router.post("/step")
def plan_step(form: StepForm, caller: Reader, service: Served, once: Once) -> Plan:
    """Take one of an allocation's steps. Keeping a result takes the scope `note` too."""
    with service.cut(caller.viewer) as cut:
        found = allocations.find(cut, form.allocation)
    source = found.deposit.source
    plan = plans.Plan(service.escrow(source), _wallet(caller))
    job, amount, result = _lock(found), form.amount, form.result
    if result and form.step != "claim":
        raise BadInput("only a claim has a result")
    if result and "note" not in caller.scopes:
        raise Trouble("forbidden", "that takes the scope `note`")
    if form.step == "claim":
        calls = plan.claim([job], amount, result.digest if result else None)
    elif form.step in ("verdict", "rule"):
        if amount is None:
            raise BadInput("say what to award: an amount, `all` or `none`")
        calls = getattr(plan, form.step)([job], amount)
    elif amount is None:
        calls = getattr(plan, form.step)([job])
    else:
        raise BadInput(f"`{form.step}` takes no amount")
    shown = _shown(service, plan, calls)
    if result:
        once.write(
            caller,
            lambda w, now: keeping.keep_result(w.store, source, job.id, result, caller.name, now),
            funder_of(found.deposit.id),
        )
    return shown


def parent_of(service: Service, caller: Caller, allocation: str | None) -> Lock | None:
    """The allocation that a new job is to be a part of."""
    if allocation is None:
        return None
    with service.cut(caller.viewer) as cut:
        return _lock(allocations.find(cut, allocation))


def _lock(found: allocations.Found) -> Lock:
    locked = lock_of(found.life)
    return Lock(*found.deposit.source, locked.terms, locked.job, found.life[0].time)


def _wallet(caller: Caller) -> str:
    if not (caller.name.startswith("0x") and len(caller.name) == 42):
        raise Trouble("forbidden", "a plan is for a wallet, and this token stands for no address")
    return caller.name


def _on_deposit(service: Service, caller: Caller, deposit: str) -> plans.Plan:
    with service.cut(caller.viewer) as cut:
        source = cut.deposit(deposit).source
    return plans.Plan(service.escrow(source), _wallet(caller))


def _shown(service: Service, plan: plans.Plan, calls: Sequence[Call]) -> Plan:
    """Raises `Refused`, in the escrow's own terms, if none of the calls would work."""
    if not calls:
        raise Refused("there is nothing to take")
    escrow, party = plan.escrow, plan.party
    needed = approvals(escrow, calls[0], party)
    foreseen = [None if needed else foresee(escrow, call, party)[0] for call in calls]
    require_some(foreseen)
    due = [call for call, row in zip(calls, foreseen, strict=True) if row is None]
    summaries = [_summary(plan, call) for call in due]
    approve = "Let the escrow take the amount"
    return Plan(
        chain=escrow.chain,
        subject=calls[0].subjects(party)[0],
        summary=". ".join(summaries or [f"Nothing to do: {row.text}" for row in foreseen if row]),
        transactions=[
            *(
                Transaction(to=calls[0].named["token"], data=to_hex(d), purpose=approve)
                for d in needed
            ),
            *(
                Transaction(to=call.escrow, data=to_hex(call.data), purpose=summary)
                for call, summary in zip(due, summaries, strict=True)
            ),
        ],
        relayable=[each for call in due for each in _relayable(service, plan, call, bool(needed))],
    )


def _summary(plan: plans.Plan, call: Call) -> str:
    named, token = call.named, token_of(plan.escrow, call)
    if call.function == "collect":
        return f"Send the {Role(named['role']).name.lower()} the share that it is owed"
    if call.function == "appoint":
        manager = checksummed(named["manager"])
        warning = f"Name {manager} as manager. {sentences.MANAGER_WARNING}"
        return warning if int(manager, 16) else "Remove the manager"
    if "jobs" in named:
        locked = sentences.happened(events.Locked(named["terms"], named["jobs"][0]), token)
        silence = sentences.SILENCE["pays" if named["terms"].silence_pays else "refunds"]
        return f"Lock{locked.removeprefix('locked')}; {silence}"
    amount = named["moves"][0].amount if "moves" in named else named["amount"]
    return _SUMMARIES[call.function].format(amount=token.show(amount))


def _relayable(service: Service, plan: plans.Plan, call: Call, unapproved: bool) -> list[Relayable]:
    escrow, party = plan.escrow, plan.party
    expiry = max(escrow.now(), int(time.time())) + parse_duration(VALID_FOR)
    unsigned = replace(call, consent=Consent(party, expiry))
    sender = service.senders.get(Source(escrow.chain, escrow.address))
    if sender is None or not sender.serves(funder_behind(unsigned)):
        return []
    if call.function in ANYONE_MAY:
        return [Relayable(call=call.to_json(), typed_data=None)]
    if not unapproved:
        typed = signing.typed_data(call, party, expiry)
    elif domain := money.authorization_domain(escrow.node, call.named["token"]):
        unsigned = replace(unsigned, function="depositWithAuthorization")
        typed = signing.authorization(unsigned, party, expiry, domain)
    else:
        return []
    return [Relayable(call=unsigned.to_json(), typed_data=typed)]
