"""The steps of a job after its lock. Each takes any number of jobs, and batches them."""

import hashlib
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from claimbook.cli.options import JsonOption, RpcOption
from claimbook.cli.party import (
    JOBS,
    MAX_FEE,
    FolderOption,
    JobEscrow,
    JobNames,
    KeystoreOption,
    MaxFeeOption,
    Party,
    TimeoutOption,
    acting,
    connect,
    say_report,
)
from claimbook.ledger.errors import BadInput

AwardOption = Annotated[
    str, Option(metavar="all|none|AMOUNT", help="How much of each claim is to be paid.")
]


@acting
def claim(
    party: Party,
    names: JobNames,
    amount: Annotated[
        str | None, Option("--amount", metavar="AMOUNT", help="All of the job's, if left out.")
    ] = None,
    result: Annotated[
        Path | None, Option(metavar="FILE", help="The work. Only its SHA-256 goes on chain.")
    ] = None,
    escrow: JobEscrow = None,
) -> None:
    """As beneficiary, claim pay for work that is done."""
    digest = _sha256(result) if result else None
    party.step(names, escrow, lambda plan, jobs: plan.claim(jobs, amount, digest))


@acting
def give_up(party: Party, names: JobNames, escrow: JobEscrow = None) -> None:
    """As beneficiary, give a job up. The funder is refunded."""
    party.step(names, escrow, lambda plan, jobs: plan.give_up(jobs))


@acting
def verdict(party: Party, names: JobNames, award: AwardOption, escrow: JobEscrow = None) -> None:
    """As verifier, judge a claim."""
    party.step(names, escrow, lambda plan, jobs: plan.verdict(jobs, award))


@acting
def dispute(party: Party, names: JobNames, escrow: JobEscrow = None) -> None:
    """As funder or beneficiary, take a verdict to the arbiter."""
    party.step(names, escrow, lambda plan, jobs: plan.dispute(jobs))


@acting
def rule(party: Party, names: JobNames, award: AwardOption, escrow: JobEscrow = None) -> None:
    """As arbiter, rule on a dispute."""
    party.step(names, escrow, lambda plan, jobs: plan.rule(jobs, award))


@acting
def expire(party: Party, names: JobNames, escrow: JobEscrow = None) -> None:
    """Move on a job whose deadline has passed. Anyone may."""
    party.step(names, escrow, lambda plan, jobs: plan.expire(jobs))


@acting
def collect(party: Party, names: JobNames, escrow: JobEscrow = None) -> None:
    """Send its owner a share whose transfer failed. Anyone may."""
    party.step(names, escrow, lambda plan, jobs: plan.collect(jobs))


def relay(
    file: Annotated[Path, Argument(metavar="FILE", help="What --sign-only printed.")],
    rpc: RpcOption,
    keystore: KeystoreOption = None,
    max_fee: MaxFeeOption = MAX_FEE,
    timeout: TimeoutOption = "3m",
    folder: FolderOption = JOBS,
    as_json: JsonOption = False,
) -> None:
    """Send steps that someone else signed, and pay their gas."""
    from claimbook.bridge.parties.calls import read_calls
    from claimbook.bridge.parties.outcomes import Report

    report = Report(())
    if calls := read_calls(file):
        client = connect(rpc, calls[0].escrow, keystore, timeout, max_fee, folder)
        report = client.relay(calls)
    say_report(report, {}, as_json)


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
