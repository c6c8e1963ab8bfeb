"""The tools that pay others: out of a funder's mandate, or out of one chosen deposit."""

from contextlib import suppress
from pathlib import Path

from claimbook.bridge.parties.agreements import Agreement, job_file
from claimbook.bridge.parties.documents import create
from claimbook.bridge.parties.offers import Offer
from claimbook.bridge.sending.operations import Stage
from claimbook.ledger.errors import BadInput, Refused
from claimbook.mcp.folder import file_in
from claimbook.mcp.jobs import Agent, stepped
from claimbook.mcp.shapes import Hired, HireForm, Locked
from claimbook.service.client import Remote
from claimbook.service.forms import OfferForm


def hire(service: Remote, folder: Path, form: HireForm) -> Hired:
    """Lock pay for someone else's work, out of a budget. You cannot take it back. One reference is
    one job, so after an error call again with the same reference, never a new one."""
    hired = service.hire(form.budget, OfferForm(**form.model_dump(exclude={"budget"})))
    if hired.operation.state is Stage.VOID:
        raise Refused("that hire was never locked, and now cannot be: use a new reference")
    return Hired.model_validate(
        {
            "id": hired.job.id,
            "state": hired.operation.state.value,
            "transaction": hired.operation.transaction,
            "hold": hired.hold,
            "file": _filed(folder, hired.job),
        }
    )


def hire_from_deposit(agent: Agent, deposit: str, form: OfferForm) -> Locked:
    """Lock pay for someone else's work, out of the deposit that your operator chose. You cannot
    take it back. One reference is one job, so after an error call again with the same reference,
    never a new one."""
    offer = Offer(**form.model_dump(exclude={"parent"}))
    parent = agent.job(form.parent) if form.parent else None
    (job,), report = agent.client.lock_many(deposit, [offer], parent=parent)
    return Locked(
        **dict(stepped(agent, job, report)),
        file=job_file(agent.client.plan.folder, deposit, job.reference).name,
        shared=agent.share(lambda to: to.keep_agreement(job)),
    )


def _filed(folder: Path, job: Agreement) -> str | None:
    """The name of a job's file. The hire stands even if that cannot be written."""
    path = job_file(folder, job.deposit, job.reference)
    with suppress(BadInput):
        if not path.exists():
            create({path: job.model_dump(mode="json")})
        if Agreement.read(file_in(folder, path.name)) == job:
            return path.name
    return None
