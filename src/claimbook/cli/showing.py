"""The commands that read a deposit or a job from the chain. They need no key."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from claimbook.cli import output
from claimbook.cli.options import JsonOption, RpcOption
from claimbook.cli.party import JobEscrow, KeystoreOption, escrow_for, job_named, load_key
from claimbook.ledger.errors import BadInput

if TYPE_CHECKING:
    from claimbook.bridge.parties.agreements import AnyJob
    from claimbook.bridge.parties.escrow import Deposit
    from claimbook.bridge.parties.money import Token

AddressOption = Annotated[
    str | None, Option("--as", metavar="ADDRESS", help="Your address, in place of your key.")
]


def show(
    what: Annotated[
        str,
        Argument(
            metavar="JOB|DEPOSIT",
            help="A job's file or id, its lock's transaction, or a deposit's reference or id.",
        ),
    ],
    rpc: RpcOption,
    job: Annotated[
        str | None, Option(metavar="NAME", help="Show the deposit's job of this reference.")
    ] = None,
    escrow: JobEscrow = None,
    address: AddressOption = None,
    keystore: KeystoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say where a job or a deposit stands."""
    from claimbook.bridge.nodes.node import Node
    from claimbook.bridge.parties import views
    from claimbook.bridge.parties.agreements import hash_reference
    from claimbook.bridge.parties.escrow import ID, Escrow
    from claimbook.bridge.parties.plans import Plan
    from claimbook.bridge.parties.recovery import names_a_lock
    from claimbook.bridge.terms import allocation_id

    is_file = what.endswith(".json") or os.path.isfile(what)  # noqa: PTH113 (it bears any text)
    if not (is_file or escrow):
        raise BadInput(f"there is no job file {what}; for a deposit or an id, give --escrow")
    place = Escrow(Node(rpc), escrow_for(what, escrow))
    funds = place.find_deposit(what) if ID.fullmatch(what) else None
    if not (is_file or names_a_lock(what)):
        funds = Plan(place, _own(address, keystore)).find(what)
    if funds and not job:
        shown, lines = views.as_json(funds), _deposit(funds)
    else:
        found = job_named(
            place, allocation_id(funds.id, hash_reference(job)) if funds and job else what
        )
        shown, token = views.job_as_json(place, found), place.token_of(found)
        lines = _standing(shown, token) | _terms(found, token)
        if not escrow:
            lines["escrow"] = f"{lines['escrow']}, on the job file's word: `check` before you work"
    if as_json:
        output.say_json(shown)
    else:
        _say(lines)


def check(
    file: Annotated[Path, Argument(metavar="JOB_FILE", help="As the funder sent it.")],
    rpc: RpcOption,
    escrow: Annotated[str, Option(metavar="ADDRESS", help="The escrow that you trust.")],
    accept: Annotated[
        list[str], Option(metavar="ADDRESS", help="A token that you take. Repeat it for more.")
    ],
    trust: Annotated[
        list[str] | None,
        Option(metavar="ADDRESS", help="A verifier or arbiter that you take. Else any."),
    ] = None,
    allow_short_windows: Annotated[
        bool, Option("--allow-short-windows", help="Accept a window of less than an hour.")
    ] = False,
    address: AddressOption = None,
    keystore: KeystoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """As beneficiary, find out whether it is safe to start on a job."""
    from claimbook.bridge.nodes.node import Node
    from claimbook.bridge.parties import views
    from claimbook.bridge.parties.agreements import Agreement
    from claimbook.bridge.parties.escrow import Escrow

    job = Agreement.read(file)
    # Not the job file's escrow: a forged deployment can pair the true code with false deposits.
    place, me = Escrow(Node(rpc), escrow), _own(address, keystore)
    found = place.check(
        job,
        beneficiary=me,
        tokens=accept,
        judges=trust or None,
        allow_short_windows=allow_short_windows,
    )
    if as_json:
        output.say_json({"ok": bool(found)} | views.as_json(found))
    else:
        for problem in found.problems:
            output.say(f"Do not start: {problem}.")
        if found:
            output.say("Funded and final, as the job file says, in a token that you accept.")
        if found.funder_judges:
            output.say("A judge is on the funder's side, and gains by awarding nothing.")
        _say(_terms(job, place.token_of(job)))
    if not found:
        raise Exit(1)


def _own(address: str | None, keystore: Path | None) -> str:
    from claimbook.bridge.abi import parse_address
    from claimbook.bridge.parties.keys import KEY_VARIABLE

    if not (address or keystore or os.environ.get(KEY_VARIABLE)):
        raise BadInput(f"say who you are: give --as ADDRESS, a --keystore, or {KEY_VARIABLE}")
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
    from claimbook.bridge.parties.times import format_time

    absent = "locked on other terms than this file's" if shown["conflict"] else "not locked"
    owed = [f"{token.show(int(units))} to the {role}" for role, units in shown["owed"].items()]
    return {
        "job": shown["id"],
        "state": absent if shown["state"] == "none" or shown["conflict"] else shown["state"],
        "last step": shown["text"],
        "next step by": shown["deadline"] and format_time(shown["deadline"]),
        "award": shown["award"] and token.show(int(shown["award"])),
        "result": shown["result"],
        "to collect": ", ".join(owed),
    }


def _terms(of: "AnyJob", token: "Token") -> dict[str, str | None]:
    from claimbook.bridge.abi import NOBODY, NOTHING, checksummed
    from claimbook.bridge.parties.agreements import Agreement
    from claimbook.bridge.parties.sentences import SILENCE
    from claimbook.bridge.parties.times import format_duration, format_time
    from claimbook.bridge.terms import funder_of

    def judge(address: str, window: int, fee: int) -> str:
        return f"{checksummed(address)}, within {format_duration(window)}, for {token.show(fee)}"

    terms, job, disputable = of.terms, of.job, of.terms.arbiter != NOBODY
    words = {"agreement": f"not at hand: the chain has only its hash, {job.agreement}"}
    if isinstance(of, Agreement):
        texts = {"reference": of.reference, "task": of.task, "criteria": of.criteria}
        words = {name: " ".join(text.split()) for name, text in texts.items()}
    to_dispute = f"within {format_duration(terms.dispute_window)} of the verdict"
    return {
        **words,
        "amount": f"{token.show(job.amount)} (token {checksummed(token.address)})",
        "claim by": format_time(job.claim_by) + (", or be awarded unasked" * terms.claim_optional),
        "escrow": checksummed(of.escrow),
        "funder": checksummed(funder_of(terms.deposit)),
        "beneficiary": checksummed(job.beneficiary),
        "verifier": judge(terms.verifier, terms.verdict_window, terms.verifier_fee),
        "silence": SILENCE["pays" if terms.silence_pays else "refunds"],
        "dispute": to_dispute if disputable else None,
        "arbiter": judge(terms.arbiter, terms.ruling_window, terms.dispute_fee)
        if disputable
        else "none: the verdict is final",
        "parent": None if terms.parent == NOTHING else terms.parent,
    }


def _say(lines: dict[str, str | None]) -> None:
    for name, text in lines.items():
        if text:
            output.say(f"{name:<13}{text}")
