"""The commands that read a deposit or a job from the chain. They need no key."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from claimbook.cli import output
from claimbook.cli.options import JsonOption, RpcOption
from claimbook.cli.party import KeystoreOption, load_key
from claimbook.ledger.errors import BadInput

if TYPE_CHECKING:
    from claimbook.bridge.agreements import Agreement
    from claimbook.bridge.escrow import Deposit
    from claimbook.bridge.money import Token

AddressOption = Annotated[
    str | None, Option("--as", metavar="ADDRESS", help="Your address, in place of your key.")
]


def show(
    what: Annotated[
        str,
        Argument(metavar="JOB_FILE|DEPOSIT", help="A job file, or a deposit's reference or id."),
    ],
    rpc: RpcOption,
    escrow: Annotated[
        str | None, Option(metavar="ADDRESS", help="The escrow, for a deposit.")
    ] = None,
    address: AddressOption = None,
    keystore: KeystoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say where a job or a deposit stands."""
    from claimbook.bridge import views
    from claimbook.bridge.agreements import Agreement
    from claimbook.bridge.escrow import ID, Escrow
    from claimbook.bridge.node import Node
    from claimbook.bridge.plans import Plan

    if what.endswith(".json") or os.path.isfile(what):  # noqa: PTH113 (it bears any text)
        job = Agreement.read(what)
        place = Escrow(Node(rpc), job.escrow)
        shown = views.job_as_json(place, job)
        lines = _standing(shown, place.token(job.token)) | _terms(job, place.token(job.token))
    elif escrow:
        place = Escrow(Node(rpc), escrow)
        if ID.fullmatch(what):
            funds = place.deposit(what)
        else:
            funds = Plan(place, _own(address, keystore)).find(what)
        shown, lines = views.as_json(funds), _deposit(funds)
    else:
        raise BadInput(f"there is no job file {what}; for a deposit, give --escrow")
    if as_json:
        output.say_json(shown)
    else:
        _say(lines)


def check(
    file: Annotated[Path, Argument(metavar="JOB_FILE")],
    rpc: RpcOption,
    escrow: Annotated[str, Option(metavar="ADDRESS", help="The escrow that you trust.")],
    accept: Annotated[
        list[str], Option(metavar="ADDRESS", help="A token that you take. Repeat it for more.")
    ],
    trust: Annotated[
        list[str] | None, Option(metavar="ADDRESS", help="A verifier that you take. Else any.")
    ] = None,
    address: AddressOption = None,
    keystore: KeystoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """As beneficiary, find out whether it is safe to start on a job."""
    from claimbook.bridge import views
    from claimbook.bridge.agreements import Agreement
    from claimbook.bridge.escrow import Escrow
    from claimbook.bridge.node import Node

    job = Agreement.read(file)
    # Not the job file's escrow: a forged deployment can pair the true code with false deposits.
    place, me = Escrow(Node(rpc), escrow), _own(address, keystore)
    found = place.check(job, beneficiary=me, tokens=accept, verifiers=trust or None)
    if as_json:
        output.say_json({"ok": bool(found)} | views.as_json(found))
    else:
        for problem in found.problems:
            output.say(f"Do not start: {problem}.")
        if found:
            output.say("Funded and final, as the job file says, in a token that you accept.")
        if found.funder_judges:
            output.say("The verifier is on the funder's side, and gains by awarding nothing.")
        _say(_terms(job, place.token(job.token)))
    if not found:
        raise Exit(1)


def _own(address: str | None, keystore: Path | None) -> str:
    from claimbook.bridge.abi import parse_address

    return parse_address(address) if address else load_key(keystore).address


def _deposit(funds: "Deposit") -> dict[str, str | None]:
    from claimbook.bridge.abi import checksummed

    counters = "deposited", "paid", "refunded", "locked", "free"
    return {
        "deposit": funds.id,
        "funder": checksummed(funds.funder),
        "manager": funds.manager
        and f"{checksummed(funds.manager)}, who can spend all that is free",
        "token": checksummed(funds.token.address),
    } | {name: funds.token.show(getattr(funds, name)) for name in counters}


def _standing(shown: dict[str, Any], token: "Token") -> dict[str, str | None]:
    from claimbook.bridge.times import format_time

    absent = "locked on other terms than this file's" if shown["conflict"] else "not locked"
    owed = [f"{token.show(int(units))} to the {role}" for role, units in shown["owed"].items()]
    return {
        "job": shown["id"],
        "state": absent if shown["state"] == "none" else shown["state"],
        "last step": shown["text"],
        "next step by": shown["deadline"] and format_time(shown["deadline"]),
        "award": shown["award"] and token.show(int(shown["award"])),
        "result": shown["result"],
        "to collect": ", ".join(owed),
    }


def _terms(job: "Agreement", token: "Token") -> dict[str, str | None]:
    from claimbook.bridge.abi import checksummed
    from claimbook.bridge.sentences import SILENCE
    from claimbook.bridge.times import format_duration, format_time

    def judge(address: str, window: int, fee: int) -> str:
        return f"{checksummed(address)}, within {format_duration(window)}, for {token.show(fee)}"

    return {
        "reference": job.reference,
        "task": " ".join(job.task.split()),
        "criteria": " ".join(job.criteria.split()),
        "amount": f"{token.show(job.amount)} (token {checksummed(job.token)})",
        "claim by": format_time(job.claim_by) + (", or be awarded unasked" * job.claim_optional),
        "funder": checksummed(job.funder),
        "beneficiary": checksummed(job.beneficiary),
        "verifier": judge(job.verifier, job.verdict_window, job.verifier_fee),
        "silence": SILENCE[job.silence],
        "dispute": job.arbiter and f"within {format_duration(job.dispute_window)} of the verdict",
        "arbiter": judge(job.arbiter, job.ruling_window, job.dispute_fee)
        if job.arbiter
        else "none: the verdict is final",
        "parent": job.parent,
    }


def _say(lines: dict[str, str | None]) -> None:
    for name, text in lines.items():
        if text:
            output.say(f"{name:<13}{text}")
