"""From a job as a person states it to its agreement, and the job file that makes retries safe."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from claimbook.bridge.abi import checksummed
from claimbook.bridge.parties.agreements import (
    LONGEST_WAIT,
    SHORTEST_WINDOW,
    Agreement,
    AnyJob,
    Silence,
    canonical,
    job_file,
)
from claimbook.bridge.parties.documents import create
from claimbook.bridge.parties.escrow import Deposit, Escrow
from claimbook.bridge.parties.money import Amount
from claimbook.bridge.parties.times import (
    format_duration,
    format_time,
    parse_deadline,
    parse_duration,
)
from claimbook.bridge.terms import State
from claimbook.ledger.errors import BadInput, Refused


@dataclass(frozen=True, kw_only=True)
class Offer:
    """A job to lock, with amounts such as `"12.50"` and durations such as `"3d"`."""

    reference: str
    """Your name for the job. One reference is one job, however often it is locked."""
    beneficiary: str
    amount: Amount
    deadline: str | timedelta | datetime
    verifier: str
    silence: Silence
    task: str = ""
    criteria: str = ""
    verifier_fee: Amount = "0"
    verdict_window: str | timedelta = "3d"
    arbiter: str | None = None
    dispute_fee: Amount = "0"
    dispute_window: str | timedelta = "3d"
    ruling_window: str | timedelta = "7d"
    claim_optional: bool = False
    allow_short_windows: bool = False
    source: str = ""
    """Where it was read, for errors to name."""


def agree(
    escrow: Escrow,
    deposit: Deposit,
    offers: Sequence[Offer],
    folder: Path,
    parent: AnyJob | None,
) -> list[Agreement]:
    """Check all the offers, then give each a job file, unless an earlier run did.

    A file holds the salt and the time that a relative deadline counts from. It is on the disk
    before anything is sent and is never replaced, so a retry locks the very same job.
    """
    now = escrow.now()
    jobs: dict[Path, Agreement] = {}
    new: list[Path] = []
    for offer in offers:
        with _naming(offer):
            path = job_file(folder, deposit.id, offer.reference)
            if path in jobs:
                raise BadInput(f"the reference {offer.reference!r} is used twice")
            earlier = Agreement.read(path) if path.exists() else None
            drafted, salt = (earlier.drafted, earlier.salt) if earlier else (now, new_salt())
            jobs[path] = job = draft(escrow, deposit, offer, parent, drafted, salt)
            require_time(job, offer)
            if not earlier:
                new.append(path)
            elif earlier != job:
                changed = next(name for name, value in job if getattr(earlier, name) != value)
                raise Refused(
                    f"{path} has this reference with another {changed.replace('_', ' ')}, "
                    "and may be locked already: use a new reference"
                )

    needed, agreed = 0, list(jobs.values())
    for offer, job, standing in zip(offers, agreed, escrow.standings(agreed), strict=True):
        if standing.state is State.NONE:
            with _naming(offer):
                require_lockable(job, standing.conflict, deposit, folder, now)
            needed += job.ceiling
    if needed > deposit.free:
        show = deposit.token.show
        raise Refused(
            f"locking takes {show(needed)}, but the deposit has {show(deposit.free)} free"
        )
    # This fails if another run has written one of them meanwhile, with a salt of its own.
    create({path: jobs[path].model_dump(mode="json") for path in new})
    return agreed


def draft(
    escrow: Escrow, deposit: Deposit, offer: Offer, parent: AnyJob | None, now: int, salt: str
) -> Agreement:
    units = deposit.token.units
    fields = {
        "format": "claimbook-agreement-1",
        "reference": canonical(offer.reference),
        "task": canonical(offer.task),
        "criteria": canonical(offer.criteria),
        "chain": escrow.chain,
        "escrow": escrow.address,
        "token": deposit.token.address,
        "funder": deposit.funder,
        "deposit": deposit.id,
        "parent": parent and parent.id,
        "beneficiary": offer.beneficiary,
        "amount": int(units(offer.amount)),
        "claim_by": parse_deadline(offer.deadline, now),
        "claim_optional": offer.claim_optional,
        "verifier": offer.verifier,
        "verifier_fee": int(units(offer.verifier_fee)),
        "verdict_window": parse_duration(offer.verdict_window),
        "silence": offer.silence,
        "arbiter": offer.arbiter,
        "dispute_fee": int(units(offer.dispute_fee)),
        "dispute_window": parse_duration(offer.dispute_window) if offer.arbiter else 0,
        "ruling_window": parse_duration(offer.ruling_window) if offer.arbiter else 0,
        "drafted": now,
        "salt": salt,
    }
    return Agreement.of(fields, "cannot be locked")


def require_time(job: Agreement, offer: Offer) -> None:
    to_claim = job.claim_by - job.drafted
    if not 0 < to_claim <= LONGEST_WAIT:
        when = "has passed" if to_claim <= 0 else "is more than ten years off"
        raise BadInput(f"the deadline, {format_time(job.claim_by)}, {when}")
    for name, window in ({"claim": to_claim} | job.windows).items():
        if window < SHORTEST_WINDOW and not offer.allow_short_windows:
            raise BadInput(
                f"{format_duration(window)} for the {name} is under an hour, and finality alone "
                "can take 20 minutes: give more time, or allow short windows"
            )


def require_lockable(
    job: Agreement, conflict: bool, deposit: Deposit, folder: Path, now: int
) -> None:
    if conflict:
        raise Refused(
            f"this reference is locked already, as {job.id}, and its job file is not in {folder}"
        )
    if job.claim_by < now:
        raise Refused(
            f"it was never locked before {format_time(job.claim_by)}: use a new reference"
        )
    if job.arbiter and job.arbiter == deposit.manager:
        raise BadInput(f"the arbiter, {checksummed(job.arbiter)}, is the deposit's manager")


def new_salt() -> str:
    return "0x" + secrets.token_hex(32)


@contextmanager
def _naming(offer: Offer) -> Iterator[None]:
    try:
        yield
    except (BadInput, Refused) as error:
        name = offer.source or f"job {offer.reference[:60]!r}"
        raise type(error)(f"{name}: {error}") from None
