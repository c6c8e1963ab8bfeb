"""What the API takes."""

from hashlib import sha256
from typing import Annotated

from pydantic import ConfigDict, Field, StrictBool, WithJsonSchema

from claimbook.bridge.parties import documents
from claimbook.bridge.parties.agreements import Silence
from claimbook.bridge.parties.calls import CallForm
from claimbook.bridge.parties.documents import Document, Hash, Number
from claimbook.bridge.reads.shapes import StepName
from claimbook.bridge.sending.review import Way

Address = Annotated[
    documents.Address, WithJsonSchema({"type": "string", "pattern": "^0x[0-9a-fA-F]{40}$"})
]
"""In one case, or with its EIP-55 checksum."""
Typed = Annotated[str, Field(max_length=200)]
"""What a person typed, such as `12.50` or `3d`."""
Prose = Annotated[str, Field(max_length=65_536)]
Signature = Annotated[str, Field(pattern="^0x([0-9a-fA-F]{2})*$", max_length=16_384)]


class Form(Document):
    """A request's body."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class ChallengeForm(Form):
    """Who wants to sign in."""

    address: Address
    chain: Number | None = None
    """Where a contract wallet lives, and so has authority. By default, the first escrow's."""


class SignInForm(Form):
    """A challenge, and its signature by a key or an ERC-1271 wallet."""

    message: Annotated[str, Field(max_length=2048)]
    signature: Signature


class ResultForm(Form):
    """Where a piece of work is, or the work itself. The service never fetches it."""

    reference: Annotated[str, Field(min_length=1, max_length=65_536)]
    hash: Hash | None = None
    """The work's SHA-256. By default that of `reference` itself, in UTF-8."""

    @property
    def digest(self) -> str:
        """What a claim of this result puts on chain."""
        return self.hash or f"0x{sha256(self.reference.encode()).hexdigest()}"


class DepositForm(Form):
    """Put money in."""

    token: Address
    amount: Typed
    reference: Typed
    """The funder's name for it. One name is one deposit."""
    chain: Number | None = None
    escrow: Address | None = None
    """Needed only where the service follows several."""


class WithdrawForm(Form):
    """Take money back."""

    deposit: Hash
    amount: Typed | None = None
    """By default, all that is free."""


class AppointForm(Form):
    """Name, replace or remove the manager, who can spend all that is free."""

    deposit: Hash
    manager: Address | None


class OfferForm(Form):
    """A job as a person states it, with amounts such as `12.50` and durations such as `3d`."""

    reference: Typed
    """A name for the job. One name is one job."""
    beneficiary: Address
    amount: Typed
    deadline: Typed
    """To claim by: `3d`, `2030-02-01` or `2030-02-01T17:00Z`."""
    verifier: Address
    silence: Silence
    """What becomes of a claim that is not judged in time."""
    task: Prose = ""
    criteria: Prose = ""
    verifier_fee: Typed = "0"
    verdict_window: Typed = "3d"
    arbiter: Address | None = None
    dispute_fee: Typed = "0"
    dispute_window: Typed = "3d"
    ruling_window: Typed = "7d"
    claim_optional: StrictBool = False
    allow_short_windows: StrictBool = False
    parent: Hash | None = None
    """The allocation that this job is a part of."""


class LockForm(OfferForm):
    """Set money aside for a job."""

    deposit: Hash


class StepForm(Form):
    """Take one of an allocation's `steps`."""

    allocation: Hash
    step: StepName
    amount: Typed | None = None
    """A claim's amount, by default the job's. For `verdict` and `rule`: one, `all` or `none`."""
    result: ResultForm | None = None
    """For a claim. It is kept for the parties, and its hash goes on chain."""


class MeteringForm(Form):
    """A budget whose committed total the allocation's beneficiary will claim."""

    spender: Annotated[str, Field(max_length=66)]
    ceiling: Typed | None = None
    """By default, the job's amount."""
    expires: Typed | None = None
    """By default, an hour before the claim deadline."""
    calls: Number | None = None


class RelayForm(Form):
    """A party's signed call, as `--sign-only` prints it or a plan gives it."""

    call: CallForm


class ReviewForm(Form):
    """Take one of an item's ways out."""

    way: Way
    id: Annotated[str, Field(pattern="^[0-9a-fA-Fx]{0,66}$")] = ""
    """The item's. `look` takes none."""
    signatures: Annotated[tuple[Signature, ...], Field(max_length=16)] = ()
    """To release a hold, those of two operators."""
