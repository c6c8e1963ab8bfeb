"""The tools for jobs. The escrow, the tokens and the folder are the operator's choice."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from claimbook.bridge.parties import views
from claimbook.bridge.parties.agreements import Agreement
from claimbook.bridge.parties.client import Client
from claimbook.bridge.parties.escrow import ID, Standing
from claimbook.bridge.parties.outcomes import Report
from claimbook.bridge.parties.times import format_time
from claimbook.bridge.reads.cut import Missing, place
from claimbook.bridge.reads.shapes import AllocationView, Page
from claimbook.bridge.terms import Role, State
from claimbook.ledger.amounts import format_amount
from claimbook.ledger.errors import BadInput, ClaimbookError, Refused
from claimbook.mcp import folder
from claimbook.mcp.shapes import (
    Checked,
    Claimed,
    ClaimForm,
    Details,
    JobForm,
    Labels,
    PageForm,
    Stepped,
    Summary,
)
from claimbook.meter import PAUSES
from claimbook.service.client import Remote
from claimbook.service.forms import ResultForm

PAGE = 25


@dataclass(frozen=True)
class Agent:
    """One key on one escrow, with the tokens that it takes and the verifiers that it trusts."""

    client: Client
    tokens: Sequence[str]
    verifiers: Sequence[str] | None
    reads: Remote | None = None
    """A service that lists its work and has its job files."""
    notes: Remote | None = None
    """A service that keeps its results and job files for the other parties."""

    @cached_property
    def files(self) -> folder.JobFiles:
        """Its job files."""
        return folder.JobFiles(self.client.plan.folder, self.client.escrow)

    def job(self, name: str) -> Agreement:
        """The job with this id, or in this file."""
        escrow, jobs = self.client.escrow, self.client.plan.folder
        if not ID.fullmatch(name):
            return Agreement.read(folder.file_in(jobs, name))
        found = []
        # Several files can state one id, but only one can be what is locked.
        for job in self.files.with_id(name.lower()):
            if escrow.standing(job).state:
                return job
            found.append(job)
        if self.reads:
            with suppress(Missing):
                return self.reads.agreement(name)
        if not found:
            raise Refused("no job file has that id: ask the funder for it")
        return found[0]

    def share(self, keep: Callable[[Remote], None]) -> bool:
        """Have the service keep a note of a step. The step stands even if that fails."""
        if self.notes is None:
            return False
        with suppress(ClaimbookError):
            for pause in 0, *PAUSES:
                time.sleep(pause)
                with suppress(Missing):  # it may not have seen the lock yet
                    keep(self.notes)
                    return True
        return False


def list_work(agent: Agent, form: PageForm) -> Page[Summary]:
    """List your jobs that are open, or have a share to collect, soonest deadline first."""
    escrow = agent.client.escrow
    if agent.reads:
        page = agent.reads.get("/api/work", Page[AllocationView], after=form.after, limit=PAGE)
        here = escrow.chain, escrow.address
        views_here = [each for each in page.items if (each.asset.chain, each.escrow) == here]
        return Page[Summary](items=list(map(_listed, views_here)), next=page.next)
    awaiting = {
        (standing.deadline or 0, int(standing.id[-12:], 16)): (name, standing)
        for name, standing in agent.files.open_for(agent.client.address).items()
    }
    start = place(form.after, 0, 0)
    later = sorted(key for key in awaiting if key > start)
    shown = (
        (agent.files.read(name), standing)
        for name, standing in map(awaiting.__getitem__, later[:PAGE])
    )
    return Page[Summary](
        items=[summary(agent, job, it) for job, it in shown if job and job.job == it.job],
        next="{}-{}".format(*later[PAGE - 1]) if len(later) > PAGE else None,
    )


def show_job(agent: Agent, form: JobForm) -> Details:
    """Read a job's task and terms, where it stands, and its award."""
    return _details(agent, agent.job(form.job))


def check_job(agent: Agent, form: JobForm) -> Checked:
    """Before you work, find out whether a job is funded and final, for you, in the escrow and a
    token that your operator accepts. It gives the task too."""
    job = agent.job(form.job)
    found = agent.client.check(job, tokens=agent.tokens, judges=agent.verifiers)
    return Checked(
        ok=bool(found),
        problems=list(found.problems),
        funder_judges=found.funder_judges,
        job=_details(agent, job),
    )


def claim(agent: Agent, form: ClaimForm) -> Claimed:
    """Claim pay for work that is done. A job has one claim, which cannot be changed, and what you
    do not claim is refunded. Only the result's hash goes on chain. An award is sent to you as soon
    as it is accepted."""
    if None not in (form.result_file, form.result_sha256):
        raise BadInput("give only one of result_file and result_sha256")
    job, digest = agent.job(form.job), form.result_sha256
    if form.result_file is not None:
        digest = folder.sha256_of(agent.client.plan.folder, form.result_file)
    result = form.result.encode() if form.result and digest is None else digest
    step = stepped(agent, job, agent.client.claim(job, form.amount, result=result))
    if not form.result:
        return Claimed(**dict(step), shared=False)
    note = ResultForm(reference=form.result, hash=digest and f"0x{digest[-64:]}")
    return Claimed(**dict(step), shared=agent.share(lambda to: to.keep_result(job.id, note)))


def give_up(agent: Agent, form: JobForm) -> Stepped:
    """Give up a job that you have not claimed, for good. The funder is refunded."""
    job = agent.job(form.job)
    return stepped(agent, job, agent.client.give_up(job))


def dispute(agent: Agent, form: JobForm) -> Stepped:
    """Take a verdict to the arbiter. If you gain nothing, your award bears the dispute fee."""
    job = agent.job(form.job)
    return stepped(agent, job, agent.client.dispute(job))


def expire(agent: Agent, form: JobForm) -> Stepped:
    """Move on a job whose deadline has passed, as its terms say. This is how a claim that was never
    judged, or a verdict that nobody disputed, gets paid. An unclaimed job is refunded."""
    job = agent.job(form.job)
    return stepped(agent, job, agent.client.expire(job))


def collect(agent: Agent, form: JobForm) -> Stepped:
    """Send each share that a job still owes to its owner. Needed only when a transfer failed."""
    job = agent.job(form.job)
    return stepped(agent, job, agent.client.collect(job))


def stepped(agent: Agent, job: Agreement, report: Report) -> Stepped:
    """What became of a step, and where it left the job."""
    row = next((row for row in report.rows if row.status != "refused"), None)
    return Stepped(
        status="nothing_to_do" if row is None else "done" if row.status == "done" else "repeated",
        transaction=row.event.provenance.transaction if row and row.event else None,
        job=summary(agent, job, agent.client.escrow.standing(job)),
    )


def summary(agent: Agent, job: Agreement, standing: Standing) -> Summary:
    """A job in brief."""
    token = agent.client.escrow.token_of(job)
    return Summary.model_validate(
        {
            "id": job.id,
            "state": "not_locked" if standing.state is State.NONE else standing.state.name.lower(),
            "roles": _roles(agent, job),
            "token": token.address,
            "amount": format_amount(job.amount, token.decimals),
            "deadline": standing.deadline and format_time(standing.deadline),
            "owed": {
                role.name.lower(): format_amount(share, token.decimals)
                for role, share in standing.owed.items()
            },
            "untrusted": {"reference": job.reference, "symbol": token.symbol},
        }
    )


def _listed(view: AllocationView) -> Summary:
    decimals = view.asset.decimals
    return Summary(
        id=view.id,
        state=view.state,
        roles=view.roles,
        token=view.asset.token,
        amount=format_amount(view.amount, decimals),
        deadline=format_time(view.deadline) if view.deadline else None,
        owed={role: format_amount(share, decimals) for role, share in view.owed.items()},
        untrusted=Labels(reference=view.reference, symbol=view.asset.symbol),
    )


def _details(agent: Agent, job: Agreement) -> Details:
    escrow, decimals = agent.client.escrow, agent.client.escrow.token_of(job).decimals
    brief, shown = summary(agent, job, escrow.standing(job)), views.job_as_json(escrow, job)
    return Details.model_validate(
        job.model_dump(include=set(Details.model_fields))
        | brief.model_dump()
        | {
            "untrusted": brief.untrusted.model_dump()
            | {"task": job.task, "criteria": job.criteria},
            "dispute_fee": format_amount(job.dispute_fee, decimals),
            "award": shown["award"] and format_amount(int(shown["award"]), decimals),
            "result_sha256": shown["result"],
        }
    )


def _roles(agent: Agent, job: Agreement) -> list[str]:
    names = (role.name.lower() for role in Role)
    return [name for name in names if getattr(job, name) == agent.client.address]
