"""What can be asked of the book about budgets, holds and its keys.

A request goes into the hashed history whole, so no field of one can hold free text. Amounts are
strings of minor units, and times are seconds since 1970.
"""

import re
from typing import Annotated

import msgspec
from msgspec import Meta

from claimbook.ledger.amounts import LARGEST
from claimbook.ledger.errors import BadInput

SENDER = "sender"
"""The meter of every hiring budget."""
SWEEP = "sweep"
"""The actor that applies deadlines."""
INTERNAL = frozenset({SENDER, SWEEP, "bridge"})
"""The names that the book's own machinery acts under, and no caller may."""

LONGEST_KEY = 255
_NAME = re.compile(r"^[a-z0-9][a-z0-9_:-]{0,65}$(?!\n)")

Name = Annotated[str, Meta(pattern=_NAME.pattern)]
"""An address in lower case, or an opaque id."""
Address = Annotated[str, Meta(pattern=r"^0x[0-9a-f]{40}$(?!\n)")]
Hash = Annotated[str, Meta(pattern=r"^0x[0-9a-f]{64}$(?!\n)")]
Signature = Annotated[str, Meta(pattern=r"^0x[0-9a-f]{130}$(?!\n)")]
Signatures = Annotated[tuple[Signature, ...], Meta(max_length=16)]
Operators = Annotated[tuple[Address, ...], Meta(min_length=2, max_length=16)]
Amount = Annotated[str, Meta(pattern=r"^(0|[1-9][0-9]{0,33})$(?!\n)")]
Positive = Annotated[str, Meta(pattern=r"^[1-9][0-9]{0,33}$(?!\n)")]
Number = Annotated[int, Meta(ge=0, lt=2**53)]
Time = Annotated[int, Meta(ge=0, le=253_402_300_799)]  # through the year 9999
Seconds = Annotated[int, Meta(ge=1, lt=2**32)]


class _Part(
    msgspec.Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True
): ...


class _Tagged(_Part, frozen=True, tag=str.lower): ...


class Metering(_Tagged, frozen=True):
    """Binds a budget to the allocation from which its committed total will be claimed."""

    chain: Number
    escrow: Address
    allocation: Hash
    amount: Positive
    claim_by: Number


class Hiring(_Tagged, frozen=True):
    """A funder's signed leave to hire out of one managed deposit. Its nonce serves once."""

    chain: Number
    escrow: Address
    deposit: Hash
    funder: Address
    verifiers: Annotated[tuple[Address, ...], Meta(min_length=1, max_length=64)]
    longest_job: Seconds
    nonce: Hash
    signature: Annotated[str, Meta(pattern=r"^0x([0-9a-f]{2})*$(?!\n)", max_length=8194)]


Binding = Metering | Hiring


class Job(_Part, frozen=True):
    """What a hiring hold is for."""

    allocation: Hash
    verifier: Address
    seconds: Seconds
    """The longest that it can keep its money locked."""
    arbiter: Address | None = None


class Grant(_Tagged, frozen=True):
    """Start a tree of budgets."""

    asset: Number
    ceiling: Positive
    spender: Name
    meter: Name
    expires: Time
    calls: Number | None = None
    binding: Binding | None = None

    def __post_init__(self) -> None:
        hiring = type(self.binding) is Hiring
        if self.spender in INTERNAL or (self.meter in INTERNAL and not hiring):
            raise BadInput(f"these names are the book's own: {', '.join(sorted(INTERNAL))}")
        if hiring and self.meter != SENDER:
            raise BadInput(f"the meter of a hiring budget is {SENDER!r}")


class Share(_Tagged, frozen=True):
    """Make a child out of what a budget has available. It keeps its parent's meter and binding."""

    budget: Number
    ceiling: Positive
    spender: Name
    expires: Time | None = None
    calls: Number | None = None


class Narrow(_Tagged, frozen=True):
    """Lower any of a budget's limits."""

    budget: Number
    ceiling: Amount | None = None
    expires: Time | None = None
    calls: Number | None = None


class Revoke(_Tagged, frozen=True):
    """End a budget, and return what it has neither spent nor held."""

    budget: Number


class Close(_Tagged, frozen=True):
    """Fix the total to claim from the allocation that this budget is bound to."""

    budget: Number


class Reserve(_Tagged, frozen=True):
    """Set a worst-case cost aside, with a deadline that many seconds from the decision."""

    budget: Number
    amount: Positive
    seconds: Seconds
    job: Job | None = None


class Step(_Tagged, frozen=True):
    """A request about one hold."""

    hold: Number


class Dispatch(Step, frozen=True):
    """The work may now happen."""


class Reverse(Step, frozen=True):
    """The work never began: release all."""


class Retain(Step, frozen=True):
    """The outcome is unknown: keep the hold out of the budget."""


class Reconcile(Step, frozen=True):
    """The meter knows the cost: commit it, and release the rest."""

    cost: Amount


class Settle(Step, frozen=True):
    """The sender closes a hiring hold. Its evidence is the position of a final fact's record."""

    cost: Amount
    evidence: Number


class Commit(Step, frozen=True):
    """One operator commits a retained hold in full."""


class Release(Step, frozen=True):
    """Two operators release a retained hold. They sign its `release_message`."""

    signatures: Signatures


class Found(_Tagged, frozen=True):
    """Give the book its random id, its key and its operators."""

    book: Hash
    key: Address
    operators: Operators


class Rotate(_Tagged, frozen=True):
    """Replace the book's key, its operators or both. The signers sign `rotation_message`."""

    key: Address
    operators: Operators
    signatures: Signatures


class Freeze(_Tagged, frozen=True):
    """Stop all new spending, since the book may have lost decisions."""


class Confirm(_Tagged, frozen=True):
    """An operator has checked the budgets: lift the freeze."""


Request = (
    Grant | Share | Narrow | Revoke | Close
    | Reserve | Dispatch | Reverse | Retain | Reconcile | Settle | Commit | Release
    | Found | Rotate | Freeze | Confirm
)  # fmt: skip

KINDS = {kind: kind.__name__.lower() for kind in Request.__args__}
"""The kind of record that holds each request, whether it was accepted or refused."""

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Request).decode


class Ask(msgspec.Struct, frozen=True, gc=False):
    """A well-formed request, and who makes it. With a key, asking again gives the first outcome."""

    actor: str
    request: Request
    key: str | None = None

    def __post_init__(self) -> None:
        if type(self.actor) is not str or not _NAME.match(self.actor):
            raise BadInput("an actor is a lower-case address, or an id of a-z, 0-9 and _:-")
        key = self.key
        if key is not None and not (
            type(key) is str and 0 < len(key) <= LONGEST_KEY and key.isprintable()
        ):
            raise BadInput(f"a request key is 1 to {LONGEST_KEY} printable characters")
        try:
            # What is decided is then exactly what a reader of the record will decode.
            request = _decode(_encode(self.request))
        except (TypeError, ValueError, msgspec.MsgspecError) as error:
            raise BadInput(f"the request is malformed: {error}") from None
        if type(request) is Grant and int(request.ceiling) > LARGEST:
            raise BadInput(f"a ceiling is at most {LARGEST} minor units")
        if type(request) is Share and request.spender in INTERNAL:
            raise BadInput(f"the name {request.spender!r} is the book's own")
        msgspec.structs.force_setattr(self, "request", request)
