"""The sender's part of a replay: each transition is decided again, against the events before it.

It shares no code with the sender. A history cannot show that a nonce was used, but it would show
the harm: a lock by the sender after its hire was called void.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec

from claimbook.bridge.events import Event, Locked, Settled, decode
from claimbook.ledger.records import Record
from claimbook.ledger.replay import Illegal, Posting, Replay
from claimbook.ledger.stored import Stored

OPERATIONS = "operations"
"""The check that each operation, and each hire's hold, ended as the events say."""

_SENDER = ("id", "chain", "address", "floor", "frozen")
_OPERATION = (
    *("id", "sender", "nonce", "journal", "intent", "digest", "hold", "allocation"),
    *("state", "due", "latest"),
)
_NEXT = {
    "sending": {"cancelling", "exposed", "locked", "executed", "void"},
    "cancelling": {"exposed", "locked", "executed", "void"},
    "exposed": {"executed", "void"},
    "locked": {"settled"},
}
_EMITS = {
    "deposit": {"deposited"},
    "depositWithAuthorization": {"deposited"},
    "appoint": {"appointed"},
    "withdraw": {"withdrawn"},
    "lock": {"locked"},
    "lockUnder": {"locked"},
    "claim": {"claimed"},
    "giveUp": {"settled"},
    "verdict": {"decided", "settled"},
    "dispute": {"disputed"},
    "rule": {"settled"},
    "expire": {"decided", "settled"},
    "collect": {"collected"},
}


class _Change(msgspec.Struct):
    sender: int
    change: str
    chain: int = 0
    address: str = ""
    floor: int = 0


class _Transition(msgspec.Struct, rename={"source": "from"}):
    operation: int
    source: str | None
    to: str
    due: int | None
    evidence: msgspec.Raw


class _Call(msgspec.Struct):
    sender: int
    nonce: int
    journal: int
    intent: str
    digest: str
    function: str
    party: str
    subjects: list[str]
    expiry: int | None
    hold: int | None
    agreement: str | None


class _Proof(msgspec.Struct):
    events: list[int] = []
    block: int | None = None
    through: int = 0
    time: int = 0


class _Decision(msgspec.Struct):
    request: dict[str, Any]
    outcome: dict[str, Any]


@dataclass
class _Sender:
    chain: int
    address: str
    floor: int
    nonce: int
    frozen: int | None = None


@dataclass
class _Operation:
    id: int
    call: _Call
    state: str
    due: int | None
    latest: int
    reserved: int = 0
    events: list[int] = field(default_factory=list)
    """Those that it may cite."""
    settlement: tuple[int, int] | None = None
    """For a hire, the position of the settlement and what it paid."""


class Operations:
    """Adds the sender's records to a replay. Make it after the escrows' and the budgets' models."""

    def __init__(self, replay: Replay, stored: Stored) -> None:
        self._replay = replay
        self._expect_sender = stored.table("sender", _SENDER, lambda row: f"sender {row[2]}")
        self._expect = stored.table("operation", _OPERATION, lambda row: f"operation {row[0]}")
        self._senders: dict[int, _Sender] = {}
        self._open: dict[int, _Operation] = {}
        self._watching: dict[str, list[_Operation]] = {}
        self._void: dict[str, _Operation] = {}
        self._reserved: dict[int, tuple[str, int]] = {}
        """The allocation and the amount of each hold for a job that is not sent yet."""
        self._closing: dict[int, tuple[int, int]] = {}
        """For each hold whose hire has ended, the evidence and the cost that must close it."""
        replay.models |= {"sender": self._change, "operation": self._transition}
        replay.listen("settle", self._on_settle)

    def finish(self) -> None:
        """Say how all that is still open must be stored."""
        for key, it in self._senders.items():
            self._expect_sender((key, it.chain, it.address, it.floor, it.frozen))
        for operation in self._open.values():
            self._store(operation)
        for hold in self._closing:
            self._replay.findings.add(OPERATIONS, f"hold {hold}", "state", "closed", "open")

    def _change(self, record: Record) -> Posting:
        body = msgspec.json.decode(record.body, type=_Change)
        sender, name = self._senders.get(body.sender), f"sender {body.sender}"
        if body.change == "enlist" and body.sender == record.position:
            if not self._senders:  # a book with no sender pays nothing for this model
                self._replay.listen("reserve", self._on_reserve)
                for kind in set().union(*_EMITS.values()):
                    self._replay.listen(kind, self._on_event)
            if any(
                (s.chain, s.address) == (body.chain, body.address) for s in self._senders.values()
            ):
                raise Illegal("enlistments", 1, 2, f"sender {body.address}")
            self._senders[body.sender] = _Sender(body.chain, body.address, body.floor, body.floor)
        elif sender and body.change == "freeze" and not sender.frozen:
            sender.frozen = record.position
        elif sender and body.change == "resume" and sender.frozen and body.floor >= sender.nonce:
            sender.floor, sender.nonce, sender.frozen = body.floor, body.floor, None
        elif not (sender and body.change == "acknowledge"):
            raise Illegal("change", "a legal one", body.change, name)
        return None, body.sender, ()

    def _transition(self, record: Record) -> Posting:
        body = msgspec.json.decode(record.body, type=_Transition)
        self._replay.findings.cases[OPERATIONS] += 1
        require = partial(self._require, record, body.operation)
        require((body.due is not None) == (body.to in _NEXT), "a deadline exactly while it is open")
        if body.source is None and (body.to, body.operation) == ("sending", record.position):
            self._begin(record, msgspec.json.decode(body.evidence, type=_Call), body.due)
            return None, body.operation, ()
        it = self._open.get(body.operation)
        if it is None or body.source != it.state or body.to not in _NEXT[it.state]:
            found = f"{body.source} to {body.to}"
            raise Illegal("transition", "a legal one", found, f"operation {body.operation}")

        proof, call = msgspec.json.decode(body.evidence, type=_Proof), it.call
        if it.state in ("sending", "cancelling") and body.to != "cancelling":
            require(proof.block is not None, "a block in which its nonce was used")
        if body.to in ("executed", "locked"):
            require((body.to == "locked") == bool(call.hold), "that a hire, and only a hire, locks")
            require(proof.events and set(proof.events) <= set(it.events), "its own events")
        elif body.to in ("exposed", "void"):
            require(not (call.hold and it.events), "no lock of its job by the sender")
            require(proof.through >= (proof.block or 0), "a book complete through its nonce")
            alive = call.expiry is not None and proof.time <= call.expiry
            require(alive == (body.to == "exposed"), "that it is open while its signature works")
        elif body.to == "settled":
            require(it.settlement and proof.events == [it.settlement[0]], "its job's settlement")
        it.state, it.due, it.latest = body.to, body.due, record.position
        if body.to not in _NEXT:
            self._end(it)
        return None, body.operation, ()

    def _begin(self, record: Record, call: _Call, due: int | None) -> None:
        sender = self._senders.get(call.sender)
        require = partial(self._require, record, record.position)
        if sender is None or call.function not in _EMITS or not call.subjects:
            raise Illegal("call", "an escrow's, by a known sender", call.function)
        require(not sender.frozen, "a sender that is not frozen")
        require(call.nonce == sender.nonce, f"nonce {sender.nonce}")
        sender.nonce = call.nonce + 1
        it = self._open[record.position] = _Operation(
            record.position, call, "sending", due, record.position
        )
        own = call.party == sender.address
        if call.hold:
            allocation, it.reserved = self._reserved.pop(call.hold, ("", 0))
            require(own and [allocation] == call.subjects, "a hold for its job")
        else:
            require(not own or call.function in ("expire", "collect"), "a hold, or another's step")
        for subject in set(call.subjects):
            self._watching.setdefault(subject, []).append(it)

    def _end(self, it: _Operation) -> None:
        del self._open[it.id]
        self._store(it)
        for subject in set(it.call.subjects):
            self._watching[subject].remove(it)
            if not self._watching[subject]:
                del self._watching[subject]
        if it.call.hold and it.state == "void":
            self._closing[it.call.hold] = it.latest, 0
            self._void[it.call.subjects[0]] = it
        elif it.call.hold and it.settlement:
            self._closing[it.call.hold] = it.settlement

    def _on_event(self, record: Record) -> None:
        if not self._watching and not (self._void and record.kind == "locked"):
            return
        event = decode(record.body)
        if (dead := self._void.get(event.id)) and _is_its(dead.call, record, event):
            self._require(record, dead.id, False, "no lock after it was called void")
        for it in self._watching.get(event.id, ()):
            if _is_its(it.call, record, event):
                it.events.append(record.position)
                if it.call.hold and isinstance(fact := event.fact, Locked):
                    ceiling = fact.job.amount + fact.terms.verifier_fee + fact.terms.dispute_fee
                    self._require(record, it.id, ceiling == it.reserved, "a lock of what was held")
            elif it.call.hold and isinstance(fact := event.fact, Settled):
                paid = fact.to_beneficiary + fact.to_verifier + fact.to_arbiter
                it.settlement = record.position, paid

    def _on_reserve(self, record: Record) -> None:
        if b'"job"' in record.body and (request := _accepted(record)):
            self._reserved[record.position] = request["job"]["allocation"], int(request["amount"])

    def _on_settle(self, record: Record) -> None:
        if request := _accepted(record):
            hold, found = request["hold"], (request["evidence"], int(request["cost"]))
            if (due := self._closing.pop(hold, None)) != found:
                what, findings = "evidence and cost", self._replay.findings
                findings.add(OPERATIONS, f"hold {hold}", what, due, found, record.position)

    def _require(self, record: Record, operation: int, met: object, expected: str) -> None:
        if not met:
            subject, findings = f"operation {operation}", self._replay.findings
            findings.add(OPERATIONS, subject, "evidence", expected, "otherwise", record.position)

    def _store(self, it: _Operation) -> None:
        call = it.call
        head = it.id, call.sender, call.nonce, call.journal, call.intent, call.digest, call.hold
        self._expect((*head, call.subjects[0] if call.hold else None, it.state, it.due, it.latest))


def _is_its(call: _Call, record: Record, event: Event) -> bool:
    if (record.journal, event.by) != (call.journal, call.party):
        return False
    if isinstance(event.fact, Locked) and call.agreement not in (None, event.fact.job.agreement):
        return False
    return record.kind in _EMITS[call.function]


def _accepted(record: Record) -> dict[str, Any] | None:
    decision = msgspec.json.decode(record.body, type=_Decision)
    return None if decision.outcome.get("refused") else decision.request
