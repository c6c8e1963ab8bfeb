"""What a read gives, the same in Python, HTTP, MCP and the command line.

Amounts are minor units, and strings in JSON. Times are seconds since 1970.
"""

from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, PlainSerializer, WithJsonSchema

Minor = Annotated[
    int,
    PlainSerializer(str, when_used="json"),
    WithJsonSchema({"type": "string", "pattern": "^[0-9]+$", "description": "In minor units."}),
]
Party = Literal["beneficiary", "verifier", "arbiter", "funder"]
Stage = Literal["locked", "claimed", "decided", "disputed", "settled"]
StepName = Literal["claim", "give_up", "verdict", "dispute", "rule", "expire", "collect"]

_Item = TypeVar("_Item")


class Shape(BaseModel):
    """A frozen record whose fields' docstrings go into its JSON schema."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Page(Shape, Generic[_Item]):
    """A part of a list."""

    items: list[_Item]
    next: str | None
    """Give this as `after` to go on. Only null ends the list: a short page does not."""


class AssetView(Shape):
    """A token on a chain."""

    chain: int
    token: str
    symbol: str | None
    """Whatever the token says of itself: show it as text, and trust the address alone."""
    decimals: int | None
    """If null, amounts are shown and typed in minor units."""


class Totals(Shape):
    """paid + refunded + locked + free = deposited."""

    paid: Minor
    refunded: Minor
    locked: Minor
    free: Minor
    deposited: Minor


class EventView(Shape):
    """One of the escrow's events."""

    kind: str
    """deposited, appointed, withdrawn, locked, claimed, decided, disputed, settled or collected."""
    deposit: str
    allocation: str | None
    final: bool
    """Whether the book holds it. If not, a reorg may yet undo it."""
    sequence: int
    time: int
    by: str
    transaction: str
    text: str
    """What happened, in words."""


class DepositView(Shape):
    """A deposit."""

    id: str
    escrow: str
    funder: str
    manager: str | None
    """Who can spend all that is free, as of the chain's latest block."""
    asset: AssetView
    booked: Totals | None
    """By the book. Null until the deposit itself is final."""
    expected: Totals | None
    """With the events that are not final yet. Null if there are none."""


class Moment(Shape):
    """A deposit just after one final event."""

    event: EventView
    totals: Totals


class AllocationView(Shape):
    """An allocation, as of the chain's latest block. `booked_state` is as far as that is final."""

    id: str
    escrow: str
    deposit: str
    parent: str | None
    asset: AssetView
    funder: str
    beneficiary: str
    verifier: str
    arbiter: str | None
    amount: Minor
    verifier_fee: Minor
    dispute_fee: Minor
    silence: Literal["pays", "refunds"]
    """What becomes of a claim that is not judged in time."""
    agreement: str
    """The agreement's hash."""
    reference: str | None = None
    """From the agreement, if the book keeps it."""
    state: Stage
    booked_state: Stage | None
    """Null until the lock itself is final."""
    claim: Minor | None
    award: Minor | None
    result: str | None
    """The hash of the work that was claimed."""
    owed: dict[Party, Minor]
    """The shares whose transfer failed, and that anyone can collect for their owners."""
    deadline: int | None
    """The last second for the next step. If a share is owed, when that fell due."""
    outlook: str
    """What comes next, by when, and what happens if it does not."""
    roles: list[Party]
    """The viewer's."""
    steps: list[StepName]
    """What the viewer can do now."""
    events: list[EventView]
