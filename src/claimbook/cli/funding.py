"""The funder's commands."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from claimbook.cli import output
from claimbook.cli.party import EscrowAddress, Party, acting, job_named
from claimbook.ledger.errors import BadInput

DepositArgument = Annotated[
    str, Argument(metavar="DEPOSIT", help="Your reference for the deposit, or its id.")
]


@acting
def deposit(
    party: Party,
    amount: Annotated[str, Argument(metavar="AMOUNT", help="In whole tokens, such as 12.50.")],
    token: Annotated[str, Option(metavar="ADDRESS", help="The ERC-20 token.")],
    reference: Annotated[
        str, Option(metavar="NAME", help="Your name for it. One name is one deposit.")
    ],
    escrow: EscrowAddress,
) -> None:
    """Put tokens into the escrow, to lock for jobs."""
    party.finish(party.plan(escrow).deposit(token, amount, reference))


@acting
def withdraw(
    party: Party,
    deposit: DepositArgument,
    escrow: EscrowAddress,
    amount: Annotated[
        str | None, Argument(metavar="AMOUNT", help="All that is free, if left out.")
    ] = None,
) -> None:
    """Take back what is free in a deposit."""
    party.finish(party.plan(escrow).withdraw(deposit, amount))


@acting
def appoint(
    party: Party,
    deposit: DepositArgument,
    address: Annotated[str, Argument(metavar="ADDRESS", help="The manager, or `none`.")],
    escrow: EscrowAddress,
) -> None:
    """Name or remove a deposit's manager, who can spend all that is free in it."""
    from claimbook.bridge.parties.sentences import MANAGER_WARNING

    named = None if address == "none" else address
    if named and (party.safe or party.sign_only):  # otherwise the outcome says so
        output.note(f"{MANAGER_WARNING}.")
    party.finish(party.plan(escrow).appoint(deposit, named))


def _job(metavar: str, text: str, *names: str) -> object:
    return Option(*names, metavar=metavar, help=text, rich_help_panel="The job")


def _judging(metavar: str, text: str) -> object:
    return Option(metavar=metavar, help=text, rich_help_panel="How it is judged")


@acting
def lock(
    party: Party,
    deposit: DepositArgument,
    escrow: EscrowAddress,
    verifier: Annotated[str, _judging("ADDRESS", "Who judges the claim.")],
    silence: Annotated[
        Literal["pays", "refunds"],
        _judging("pays|refunds", "What becomes of a claim that the verifier never judges."),
    ],
    reference: Annotated[str | None, _job("NAME", "Your name for it. One name is one job.")] = None,
    beneficiary: Annotated[str | None, _job("ADDRESS", "Who does the work.")] = None,
    amount: Annotated[str | None, _job("AMOUNT", "The most that it pays.", "--amount")] = None,
    deadline: Annotated[str | None, _job("WHEN", "To claim by: 3d, or 2030-02-01.")] = None,
    task: Annotated[str, _job("TEXT", "What is to be done.")] = "",
    table: Annotated[
        Path | None,
        _job("CSV", "A job a row: reference, beneficiary, amount, deadline.", "--from"),
    ] = None,
    parent: Annotated[
        str | None, _job("JOB", "The file or id of the job that this is a part of.")
    ] = None,
    criteria: Annotated[str, _judging("TEXT", "What the verifier is to look for.")] = "",
    verifier_fee: Annotated[str, _judging("AMOUNT", "Earned by a verdict.")] = "0",
    verdict_window: Annotated[str, _judging("DURATION", "From the claim.")] = "3d",
    arbiter: Annotated[str | None, _judging("ADDRESS", "Who rules on a dispute.")] = None,
    dispute_fee: Annotated[str, _judging("AMOUNT", "Earned by a ruling.")] = "0",
    dispute_window: Annotated[str, _judging("DURATION", "From the verdict.")] = "3d",
    ruling_window: Annotated[str, _judging("DURATION", "From the dispute.")] = "7d",
    claim_optional: Annotated[
        bool, Option("--claim-optional", help="Let the verifier award it all without a claim.")
    ] = False,
    allow_short_windows: Annotated[
        bool, Option("--allow-short-windows", help="Accept a window of less than an hour.")
    ] = False,
) -> None:
    """Set money aside for a job, and write the job file that the other parties need."""
    from claimbook.bridge.parties.agreements import job_file
    from claimbook.bridge.parties.job_table import REQUIRED, read_offers
    from claimbook.bridge.parties.offers import Offer

    terms: dict[str, Any] = {
        "reference": reference,
        "beneficiary": beneficiary,
        "amount": amount,
        "deadline": deadline,
        "task": task,
        "criteria": criteria,
        "verifier": verifier,
        "verifier_fee": verifier_fee,
        "verdict_window": verdict_window,
        "silence": silence,
        "arbiter": arbiter,
        "dispute_fee": dispute_fee,
        "dispute_window": dispute_window,
        "ruling_window": ruling_window,
        "claim_optional": claim_optional,
        "allow_short_windows": allow_short_windows,
    }
    if table and reference:
        raise BadInput("with --from, each row has its own reference: leave --reference out")
    if not table and (missing := [f"--{name}" for name in REQUIRED if not terms[name]]):
        raise BadInput(f"a job needs {', '.join(missing)}, or a table of jobs with --from")
    offers = read_offers(table, terms) if table else [Offer(**terms)]
    plan = party.plan(escrow)
    jobs, calls = plan.lock(deposit, offers, job_named(plan.escrow, parent) if parent else None)
    labels = {
        each.id: {
            "reference": each.reference,
            "file": str(job_file(plan.folder, each.deposit, each.reference)),
        }
        for each in jobs
    }
    party.finish(calls, labels)
