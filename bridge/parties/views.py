"""Deposits, jobs and reports as plain JSON, the same through every interface."""

from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import msgspec

from claimbook.bridge.events import Collected, Event, Locked, Settled
from claimbook.bridge.parties import sentences, trails
from claimbook.bridge.parties.agreements import Agreement, AnyJob
from claimbook.bridge.parties.escrow import Escrow
from claimbook.bridge.parties.money import Units
from claimbook.bridge.terms import Cause, Role

_TIMES = {"claim_by", "verdict_window", "dispute_window", "ruling_window"}


def as_json(value: Any) -> Any:
    """A record's fields. Amounts become strings of minor units, and states their names."""
    match value:
        case Units():
            return f"{value:d}"
        case Enum():
            return value.name.lower()
        case Event():
            return _event(value)
        case dict():
            return {as_json(key): as_json(each) for key, each in value.items()}
        case list() | tuple():
            return list(map(as_json, value))
        case _ if is_dataclass(value):
            return {field.name: as_json(getattr(value, field.name)) for field in fields(value)}
    return value


def job_as_json(escrow: Escrow, job: AnyJob) -> dict[str, Any]:
    """Where a job stands, its last step, and its agreement. A bare lock has terms, but no words."""
    standing, token = escrow.standing(job), escrow.token_of(job)
    agreed = job if isinstance(job, Agreement) else None
    (last,) = trails.last_steps(escrow, [(standing.id, standing.since)])
    award = Units(last.fact.award) if last and isinstance(last.fact, Settled) else standing.award
    shown: dict[str, Any] = as_json(
        {
            "id": standing.id,
            "state": standing.state,
            "escrow": escrow.address,
            "conflict": standing.conflict or bool(agreed and agreed.token != token.address),
            "deadline": standing.deadline,
            "award": award,
            "result": trails.result_of(escrow, job, last),
            "owed": standing.owed,
            "last_step": last,
            "text": last and sentences.happened(last.fact, token),
            "token": token,
            "agreement": agreed and agreed.model_dump(mode="json"),
            "terms": _exact(job.terms._asdict() | job.job._asdict()),
        }
    )
    return shown


def _event(event: Event) -> dict[str, Any]:
    fact, place = event.fact, event.provenance
    # A lock's terms are in its job file.
    details = {} if isinstance(fact, Locked) else msgspec.structs.asdict(fact)
    if isinstance(fact, Settled):
        unpaid = [role for role in Role if fact.unpaid >> role & 1]
        details |= as_json({"cause": Cause(fact.cause), "unpaid": unpaid})
    elif isinstance(fact, Collected):
        details["role"] = as_json(Role(fact.role))
    return {
        "kind": type(fact).__name__.lower(),
        "sequence": event.sequence,
        "time": event.time,
        "by": event.by,
        "block": place.block,
        "transaction": place.transaction,
    } | _exact(details)


def _exact(values: dict[str, Any]) -> dict[str, Any]:
    """With each amount as a string. Times are numbers, here as everywhere."""
    return {
        name: str(each) if type(each) is int and name not in _TIMES else each
        for name, each in values.items()
    }
