"""What a call would do and what it did, row by row. Only the escrow's own event means "done"."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from claimbook.bridge import events
from claimbook.bridge.abi import checksummed, contract
from claimbook.bridge.events import Event
from claimbook.bridge.nodes.node import Reverted
from claimbook.bridge.nodes.patience import Misled
from claimbook.bridge.parties import money, sentences, trails
from claimbook.bridge.parties.calls import Call
from claimbook.bridge.parties.escrow import Escrow
from claimbook.bridge.parties.money import Token
from claimbook.bridge.parties.wallet import Unknown
from claimbook.bridge.terms import Cause, Move, Outcome
from claimbook.ledger.errors import BadInput, Refused

_TIMEOUTS = Cause.NEVER_DELIVERED, Cause.NEVER_JUDGED, Cause.UNDISPUTED, Cause.NEVER_RULED


@dataclass(frozen=True)
class Row:
    """What became of one deposit or job."""

    id: str
    status: Literal["done", "repeated", "refused"]
    """A row is `repeated` if it had been done before, and so changed nothing."""
    text: str
    event: Event | None = None


@dataclass(frozen=True)
class Report:
    """What became of a request."""

    rows: tuple[Row, ...]

    @property
    def refused(self) -> tuple[Row, ...]:
        """The rows that could not be done."""
        return tuple(row for row in self.rows if row.status == "refused")


def foresee(escrow: Escrow, call: Call, sender: str) -> list[Row | None]:
    """Why each row would change nothing if it were sent now, or `None` where it would be done."""
    try:
        answer = escrow.node.call(call.escrow, call.data, sender=sender)
    except Reverted as revert:
        return _reverted(escrow, call, sender, revert.data)
    if call.function != "collect" and call.jobs:
        try:
            skipped = contract("Escrow").result(call.function, answer)[0]
        except ValueError:
            raise Misled(f"{escrow.node.name} shows nothing of the escrow") from None
        return _skipped(escrow, call, sender, skipped)
    if "ref" in call.named and (funds := escrow.find_deposit(call.subjects(sender)[0])):
        return [Row(funds.id, "repeated", f"deposited {funds.token.show(funds.deposited)} already")]
    return [None]


def confirm(
    escrow: Escrow, call: Call, sender: str, foreseen: Sequence[Row | None], transaction: str
) -> list[Row]:
    """What a mined transaction did of a call. Its status and its courier are not believed."""
    logged = {each.id: each for each in trails.logged_by(escrow, transaction)}
    token, ids = token_of(escrow, call), call.subjects(sender)
    rows = [
        Row(subject, "done", sentences.happened(logged[subject].fact, token), logged[subject])
        if subject in logged and does(call, index, logged[subject])
        else foreseen[index]
        for index, subject in enumerate(ids)
    ]
    if None in rows:  # something came in between
        rows = [row or now for row, now in zip(rows, foresee(escrow, call, sender), strict=True)]
    if None in rows:
        raise Unknown(f"the escrow shows no event for transaction {transaction}")
    return [row for row in rows if row]


def refusal(escrow: Escrow, call: Call, sender: str, error: Refused) -> list[Row]:
    """The rows of a call that was refused whole."""
    if isinstance(error, Reverted):
        return [row for row in _reverted(escrow, call, sender, error.data) if row]
    return [Row(subject, "refused", str(error)) for subject in call.subjects(sender)]


def require_some(rows: Sequence[Row | None]) -> None:
    """Raise `Refused`, with the first few reasons, if every row was."""
    reasons = [row.text for row in rows if row and row.status == "refused"]
    if reasons and len(reasons) == len(rows):
        raise Refused("; ".join(list(dict.fromkeys(reasons))[:3]))


def require_all(rows: Sequence[Row | None]) -> None:
    """Raise `Refused` if any row was. It goes before a step that is put off, to be sent later.

    By then the row may be possible, and a verdict would pay for a claim that nobody has judged.
    """
    require_some(rows)
    if refused := next((row for row in rows if row and row.status == "refused"), None):
        raise Refused(f"job {refused.id}: {refused.text}: leave it out")


def approvals(escrow: Escrow, call: Call, funder: str) -> list[bytes]:
    """The calls to its token that must go before a deposit which has not been made yet."""
    if call.function != "deposit" or escrow.find_deposit(call.subjects(funder)[0]):
        return []
    token, amount = token_of(escrow, call), call.named["amount"]
    if (held := escrow.balance(token.address, funder)) is None:
        raise BadInput(f"there is no ERC-20 token at {checksummed(token.address)} on this chain")
    if held < amount:
        show = token.show
        raise Refused(f"{checksummed(funder)} holds {show(held)}, and it takes {show(amount)}")
    return money.approvals(escrow.node, token.address, funder, escrow.address, amount)


def token_of(escrow: Escrow, call: Call) -> Token:
    """The token that a call moves."""
    named = call.named
    if "token" in named:
        return escrow.token(named["token"])
    return escrow.deposit(named.get("id") or named["terms"].deposit).token


def _reverted(escrow: Escrow, call: Call, sender: str, data: bytes) -> list[Row | None]:
    token, ids = None, call.subjects(sender)
    with suppress(ValueError):  # a token can revert with anything
        match contract("Escrow").error(data):
            case "NothingDone", (outcomes,) if call.jobs and call.function != "collect":
                return _skipped(escrow, call, sender, outcomes)
    with suppress(Refused):
        token = token_of(escrow, call)
    text = sentences.revert(data, token)
    return [Row(subject, "refused", text) for subject in ids]


def _skipped(escrow: Escrow, call: Call, sender: str, codes: Sequence[int]) -> list[Row | None]:
    ids, jobs, outcomes = call.subjects(sender), call.jobs, list(map(Outcome, codes))
    rows: list[Row | None] = [
        Row(subject, "repeated", "locked already") if outcome is Outcome.REPEATED else None
        for subject, outcome in zip(ids, outcomes, strict=True)
    ]
    refused = [index for index, outcome in enumerate(outcomes) if outcome > Outcome.REPEATED]
    standings = escrow.look_up([(call.named["terms"], jobs[index]) for index in refused])
    for index, each in zip(refused, standings, strict=True):
        text = sentences.skipped(call.function, outcomes[index], each.state, each.deadline)
        rows[index] = Row(ids[index], "refused", text)

    # The step that moved a job on may be this very one, sent before.
    moved = {
        index: (each.id, each.since)
        for index, each in zip(refused, standings, strict=True)
        if outcomes[index] is Outcome.WRONG_STATE
    }
    if not moved:
        return rows
    party, token = call.party(sender), token_of(escrow, call)
    for index, event in zip(moved, trails.last_steps(escrow, moved.values()), strict=True):
        if event and does(call, index, event) and (event.by == party or call.function == "expire"):
            text = f"already {sentences.happened(event.fact, token)}"
            rows[index] = Row(ids[index], "repeated", text, event)
    return rows


def does(call: Call, index: int, event: Event) -> bool:
    """Whether an event about a row's subject is what the row asks for."""
    named = call.named
    if "moves" in named:
        return _moves(call.function, named["moves"][index], event.fact)
    match event.fact:
        case events.Locked(terms, job):
            return "jobs" in named and (terms, job) == (named["terms"], named["jobs"][index])
        case events.Deposited(ref, token, amount):
            return call.arguments == (token, amount, ref)
        case events.Withdrawn(value) | events.Appointed(value) | events.Collected(value):
            return bool(call.arguments[-1] == value)
    return False


def _moves(step: str, move: Move, fact: events.Fact) -> bool:
    match step, fact:
        case "claim", events.Claimed(amount, result):
            return (amount, result) == (move.amount, move.result)
        case ("verdict", events.Decided(award, True) | events.Settled(Cause.JUDGED, award)) | (
            "rule",
            events.Settled(Cause.RULED, award),
        ):
            return award == move.amount
        case "expire", events.Settled(cause):
            return cause in _TIMEOUTS
        case (
            ("expire", events.Decided(_, False))
            | ("giveUp", events.Settled(Cause.GIVEN_UP))
            | ("dispute", events.Disputed())
        ):
            return True
    return False
