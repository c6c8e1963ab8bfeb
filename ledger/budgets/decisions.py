"""The book's answer to a request, as it is recorded and as it is given back."""

from typing import Self

import msgspec

from claimbook.ledger.budgets.requests import KINDS, Request
from claimbook.ledger.errors import Refused

REASONS = {
    "conflict": "its request key was already used for another request",
    "unknown": "there is no such budget, hold or asset",
    "unauthorised": "the caller may not ask for that",
    "frozen": "budgets are frozen until an operator confirms them",
    "revoked": "the budget, or one above it, is revoked",
    "closed": "the allocation is closed for its claim",
    "expired": "the budget, or one above it, has expired",
    "overspent": "the budget, or one above it, has overruns that nothing covers",
    "own_meter": "a spender cannot be its own meter",
    "mismatch": "another budget states other terms for that allocation",
    "outlives_claim": "the budget must expire before its allocation's claim deadline",
    "over_allocation": "the allocation's budgets would exceed it",
    "nonce_used": "the funder's signature has already made a budget",
    "too_deep": "the tree of budgets is as deep as it may be",
    "wider": "a budget's limits cannot be widened",
    "wrong_kind": "that is not for this kind of budget",
    "judge": "the budget does not allow that verifier or arbiter",
    "too_long": "the job is longer than the budget allows",
    "calls": "the budget, or one above it, has no calls left",
    "insufficient": "the budget has too little available",
    "ended": "the hold has ended",
    "dispatched": "the hold is already dispatched",
    "undispatched": "the hold was never dispatched",
    "retained": "the hold is already retained",
    "unretained": "the hold is not retained",
    "late": "the hold is past its deadline",
    "early": "the hold is not past its deadline",
    "evidence": "the evidence is not a record made since the hold's dispatch",
    "signatures": "it lacks the signatures that it takes",
    "founded": "the book already has a key",
    "same_keys": "the book's key and its operators must all differ",
    "unfrozen": "budgets are not frozen",
}
"""Every refusal, and what it means."""


class Outcome(
    msgspec.Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True
):
    """A refusal, or else the amounts that follow from accepting."""

    refused: str | None = None
    committed: str = "0"
    released: str = "0"
    overrun: str = "0"
    """How far a cost was above its hold."""
    returned: str = "0"
    """What left a budget that was narrowed or revoked."""
    claim: str = "0"
    """The total that may be claimed from an allocation that was closed."""

    def __post_init__(self) -> None:
        # msgspec leaves a default out only if it is that very object, and these bytes are signed.
        for name, default in _AMOUNTS:
            if getattr(self, name) == default:
                msgspec.structs.force_setattr(self, name, default)


_AMOUNTS = [(each.name, each.default) for each in msgspec.structs.fields(Outcome) if each.default]


class Body(msgspec.Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """The body of a decision's record."""

    request: Request
    outcome: Outcome
    key: str | None = None
    """The keyed hash of the request key."""


class Denied(Refused):
    """A refusal that is on record."""

    def __init__(self, decision: "Decision") -> None:
        super().__init__(decision)
        self.decision = decision
        self.reason = decision.outcome.refused or ""

    def __str__(self) -> str:
        kind, position = KINDS[type(self.decision.request)], self.decision.position
        return f"cannot {kind}: {REASONS.get(self.reason, self.reason)} (record {position})"


class Decision(msgspec.Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    """A recorded answer. Its position is the id of the budget or hold that it made, if any."""

    position: int
    hash: str
    time: int
    actor: str
    request: Request
    outcome: Outcome
    budgets: tuple[int, ...]
    """The budget concerned, after all those above it."""
    steps: tuple[int, ...]
    """The positions of the hold's accepted steps so far, from its reservation on."""

    def accepted(self) -> Self:
        """Itself, or `Denied` if it is a refusal."""
        if self.outcome.refused:
            raise Denied(self)
        return self


decode_body = msgspec.json.Decoder(Body).decode
