"""The agreement behind an allocation. As JSON it is the job file, which is all that a party needs.

The allocation carries the Keccak-256 hash of its canonical form (RFC 8785). The salt keeps anyone
without the file from guessing what it says.
"""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

import rfc8785
from pydantic import Field, StrictBool, model_validator

from claimbook.bridge.abi import NOBODY, NOTHING, keccak, to_hex
from claimbook.bridge.parties.documents import Address, Document, Hash, Number, Whole, read_json
from claimbook.bridge.parties.times import DAY, HOUR
from claimbook.bridge.terms import Job, Terms, allocation_id, funder_of
from claimbook.ledger.amounts import LARGEST
from claimbook.ledger.errors import BadInput

LONGEST_WAIT = 3650 * DAY
LONGEST_REFERENCE = 200
SHORTEST_WINDOW = HOUR

Silence = Literal["pays", "refunds"]
"""What becomes of a claim that the verifier never judges."""

_Text = Annotated[str, Field(max_length=65_536)]
_Time = Annotated[Number, Field(lt=2**37)]
_Window = Annotated[Number, Field(le=LONGEST_WAIT)]


def canonical(text: str) -> str:
    """The one spelling of texts that look the same."""
    return unicodedata.normalize("NFC", text.strip())


def hash_reference(reference: str) -> str:
    """A reference as the chain sees it."""
    text = canonical(reference)
    if not 0 < len(text) <= LONGEST_REFERENCE or not text.isprintable():
        raise BadInput(f"a reference must be 1 to {LONGEST_REFERENCE} printable characters")
    return to_hex(keccak(text.encode()))


class Agreement(Document):
    """One job: what is to be done, how it is judged, where the money lies, and on what terms.

    Amounts are in the token's minor units, times in Unix seconds, and windows in seconds.
    """

    format: Literal["claimbook-agreement-1"]
    reference: str
    task: _Text
    criteria: _Text
    chain: Number
    escrow: Address
    token: Address
    funder: Address
    deposit: Hash
    parent: Hash | None
    beneficiary: Address
    amount: Whole
    claim_by: _Time
    claim_optional: StrictBool
    verifier: Address
    verifier_fee: Whole
    verdict_window: _Window
    silence: Silence
    arbiter: Address | None
    dispute_fee: Whole
    dispute_window: _Window
    ruling_window: _Window
    drafted: _Time
    """When it was drawn up. A deadline such as `3d` counts from here."""
    salt: Hash

    @model_validator(mode="after")
    def _can_be_locked(self) -> Self:
        try:
            hash_reference(self.reference)
        except BadInput as error:
            raise ValueError(str(error)) from None
        payees = self.beneficiary, self.verifier, self.arbiter
        dispute = self.dispute_fee, self.dispute_window, self.ruling_window
        faults = {
            "the deposit is not the funder's": funder_of(self.deposit) != self.funder,
            "the amount must be more than zero": not self.amount,
            "the amount and the fees are more than a deposit can hold": self.ceiling > LARGEST,
            "the zero address and the escrow cannot be paid": {NOBODY, self.escrow} & set(payees),
            "the beneficiary cannot be the verifier": self.beneficiary == self.verifier,
            "the arbiter cannot be another party": self.arbiter in (*payees[:2], self.funder),
            "a dispute fee needs an arbiter": not self.arbiter and any(dispute),
            "a window cannot be empty": not all(self.windows.values()),
        }
        for fault, found in faults.items():
            if found:
                raise ValueError(fault)
        return self

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a job file."""
        return cls.of(read_json(Path(path)), f"{path} is not a job file")

    @property
    def hash(self) -> str:
        """What the allocation carries of it."""
        return to_hex(keccak(rfc8785.dumps(self.model_dump(mode="json"))))

    @property
    def id(self) -> str:
        """The allocation's id."""
        return allocation_id(self.deposit, hash_reference(self.reference))

    @property
    def ceiling(self) -> int:
        """What locking sets aside."""
        return self.amount + self.verifier_fee + self.dispute_fee

    @property
    def windows(self) -> dict[str, int]:
        """How long each step after the claim may take."""
        later = {"dispute": self.dispute_window, "ruling": self.ruling_window}
        return {"verdict": self.verdict_window} | (later if self.arbiter else {})

    @property
    def job(self) -> Job:
        """Its own part of the terms, as the escrow takes it."""
        ref = hash_reference(self.reference)
        return Job(ref, self.beneficiary, self.amount, self.claim_by, self.hash)

    @property
    def terms(self) -> Terms:
        """The part of the terms that a batch shares, as the escrow takes it."""
        return Terms(
            self.deposit,
            self.parent or NOTHING,
            self.verifier,
            self.verifier_fee,
            self.arbiter or NOBODY,
            self.dispute_fee,
            self.verdict_window,
            self.dispute_window,
            self.ruling_window,
            self.silence == "pays",
            self.claim_optional,
        )


@dataclass(frozen=True)
class Lock:
    """A job as the chain holds it. It serves for any step, but is no agreement: it has no words."""

    chain: int
    escrow: str
    terms: Terms
    job: Job
    time: int
    """When it was locked."""

    @property
    def id(self) -> str:
        """The allocation's id."""
        return allocation_id(self.terms.deposit, self.job.ref)


AnyJob = Agreement | Lock


def job_file(folder: Path, deposit: str, reference: str) -> Path:
    """Where a job's file goes. No reference can lead out of the folder, or to another's file."""
    words = re.findall("[a-z0-9]+", canonical(reference).lower())
    tag = allocation_id(deposit, hash_reference(reference))[2:14]
    return folder / f"{'-'.join(words)[:60] or 'job'}-{tag}.json"
