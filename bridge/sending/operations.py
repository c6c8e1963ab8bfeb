"""An operation is one call at one nonce. Each of its transitions is a record in the history.

sending ─▶ cancelling     either ends once the nonce is used for good, as one of:
├─▶ executed              the escrow's own event is in the book
├─▶ locked ─▶ settled     the same for a hire, whose hold stays open until settlement
├─▶ exposed               no event, but anyone can still send the signed step
│   └─▶ executed, void
└─▶ void                  no event, and there never can be one
"""

from enum import StrEnum
from typing import Any

import msgspec

from claimbook.bridge.abi import keccak, to_hex
from claimbook.bridge.parties.calls import Call
from claimbook.bridge.parties.times import HOUR
from claimbook.ledger.budgets.requests import SENDER
from claimbook.ledger.errors import Refused
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer

KIND = "operation"
PATIENCE = HOUR
"""How long after it should have ended an operation is listed for review."""

IN_FLIGHT = "state IN ('sending', 'cancelling')"
"""In SQL, that an operation's nonce is not yet used for good."""


class Stage(StrEnum):
    """Where an operation is in its life."""

    SENDING = "sending"
    CANCELLING = "cancelling"
    EXPOSED = "exposed"
    LOCKED = "locked"
    EXECUTED = "executed"
    SETTLED = "settled"
    VOID = "void"


class Operation(msgspec.Struct, frozen=True):
    """A row of the `operation` table."""

    id: int
    sender: int
    nonce: int
    journal: int
    intent: str
    """The hash of what is asked, and by whom. Signing it again does not change this."""
    digest: str
    """The hash of the call's data."""
    hold: int | None
    allocation: str | None
    """A hire has these two."""
    state: Stage
    due: int | None
    latest: int

    @property
    def in_flight(self) -> bool:
        """Whether one of its own transactions may yet become final."""
        return self.state in (Stage.SENDING, Stage.CANCELLING)


def intent_of(call: Call) -> str:
    """See `Operation.intent`."""
    nonce = call.nonce if call.function in ("withdraw", "appoint") else 0
    asked = call.to_json() | {"consent": call.consent.signer, "nonce": nonce}
    return to_hex(keccak(msgspec.json.encode(asked)))


def digest_of(call: Call) -> str:
    """See `Operation.digest`."""
    return to_hex(keccak(call.data))


def begin(
    writer: Writer,
    call: Call,
    *,
    sender: int,
    party: str,
    nonce: int,
    journal: int,
    hold: int | None,
    actor: str,
    now: int,
) -> Operation:
    """Record that a call, which is `party`'s step, takes a nonce."""
    position, subjects = writer.next_position, call.subjects(party)
    operation = Operation(
        *(position, sender, nonce, journal, intent_of(call), digest_of(call)),
        *(hold, subjects[0] if hold else None, Stage.SENDING, now + PATIENCE, position),
    )
    evidence = {
        "sender": sender,
        "nonce": nonce,
        "journal": journal,
        "intent": operation.intent,
        "digest": operation.digest,
        "function": call.function,
        "party": party,
        "subjects": subjects,
        "expiry": call.consent.expiry if call.signed else None,
        "hold": hold,
        "agreement": call.jobs[0].agreement if hold else None,
    }
    _record(writer, None, operation, evidence, actor, now)
    row = msgspec.to_builtins(msgspec.structs.astuple(operation))
    writer.store.insert("operation", Operation.__struct_fields__, [row])
    text = msgspec.json.encode(call.to_json()).decode()
    writer.store.insert("envelope", ("operation", "call"), [(position, text)])
    return operation


def move(
    writer: Writer,
    operation: Operation,
    to: Stage,
    evidence: dict[str, Any],
    now: int,
    *,
    due: int | None = None,
    actor: str = SENDER,
) -> Operation:
    """Record a transition. The store refuses one that the diagram does not have."""
    moved = msgspec.structs.replace(operation, state=to, due=due, latest=writer.next_position)
    _record(writer, operation.state, moved, evidence, actor, now)
    writer.store.query(
        "UPDATE operation SET state = ?, due = ?, latest = ? WHERE id = ?",
        *(to.value, due, moved.latest, moved.id),
    )
    return moved


def select(store: Store, where: str, *parameters: object) -> list[Operation]:
    """The operations that meet a condition in SQL."""
    names = Operation.__struct_fields__
    rows = store.query(f"SELECT {','.join(names)} FROM operation WHERE {where}", *parameters)
    return [msgspec.convert(dict(zip(names, row, strict=True)), Operation) for row in rows]


def find(store: Store, operation: int) -> Operation:
    """One operation, which must exist."""
    if 0 < operation < 2**63 and (found := select(store, "id = ?", operation)):
        return found[0]
    raise Refused(f"there is no operation {operation}")


def call_of(store: Store, operation: Operation) -> Call:
    """What an operation sends."""
    [(text,)] = store.query("SELECT call FROM envelope WHERE operation = ?", operation.id)
    return Call.from_json(msgspec.json.decode(text))


def _record(
    writer: Writer, was: Stage | None, now: Operation, evidence: object, actor: str, time: int
) -> None:
    body = {"operation": now.id, "from": was, "to": now.state, "due": now.due, "evidence": evidence}
    writer.append(KIND, msgspec.json.encode(body), actor=actor, time=time, subject=now.id)
    writer.flush()
