"""The escrow's own types, field for field as in contracts/Types.sol, and its ids."""

from enum import IntEnum
from typing import NamedTuple

from claimbook.bridge.abi import NOBODY, NOTHING, from_hex, keccak, to_hex


class Terms(NamedTuple):
    """The part of an allocation's terms that all the jobs of a batch share."""

    deposit: str
    parent: str
    verifier: str
    verifier_fee: int
    arbiter: str
    dispute_fee: int
    verdict_window: int
    dispute_window: int
    ruling_window: int
    silence_pays: bool
    claim_optional: bool


class Job(NamedTuple):
    """The part of an allocation's terms that is its own."""

    ref: str
    beneficiary: str
    amount: int
    claim_by: int
    agreement: str


class Move(NamedTuple):
    """One row of a batch of steps: a job, with the claim or award and the result, if any."""

    job: Job
    amount: int = 0
    result: str = NOTHING


class Consent(NamedTuple):
    """A party's signature for a step. `Consent()` means that the caller acts for itself."""

    signer: str = NOBODY
    expiry: int = 0
    signature: str = "0x"


class Counters(NamedTuple):
    """What the contract holds of a deposit."""

    token: str
    paid_low: int
    manager: str
    deposited: int
    free: int
    refunded: int
    paid_high: int
    nonce: int

    @property
    def paid(self) -> int:
        """What has reached beneficiaries, verifiers and arbiters."""
        return self.paid_high << 96 | self.paid_low

    @property
    def locked(self) -> int:
        """What open allocations can still take, and what is owed."""
        return self.deposited - self.paid - self.refunded - self.free


class State(IntEnum):
    """Where an allocation is in its life."""

    NONE = 0
    LOCKED = 1
    CLAIMED = 2
    DECIDED = 3
    DISPUTED = 4
    SETTLED = 5


class Cause(IntEnum):
    """Why an allocation was settled."""

    GIVEN_UP = 1
    NEVER_DELIVERED = 2
    JUDGED = 3
    NEVER_JUDGED = 4
    UNDISPUTED = 5
    RULED = 6
    NEVER_RULED = 7


class Role(IntEnum):
    """Who gets a share of a settled allocation."""

    BENEFICIARY = 0
    VERIFIER = 1
    ARBITER = 2
    FUNDER = 3


class Outcome(IntEnum):
    """What became of one row of a batch. Only `DONE` changes anything."""

    DONE = 0
    REPEATED = 1
    CONFLICT = 2
    BAD_JOB = 3
    UNFUNDED = 4
    UNKNOWN = 5
    WRONG_STATE = 6
    WRONG_PARTY = 7
    WRONG_AMOUNT = 8
    TOO_LATE = 9
    TOO_EARLY = 10


def deposit_id(chain: int, escrow: str, funder: str, ref: str) -> str:
    """The id that a deposit has or will have. It begins with the funder's address."""
    place = chain.to_bytes(32) + from_hex(escrow).rjust(32, b"\0")
    return funder + keccak(place + from_hex(ref))[:12].hex()


def funder_of(deposit: str) -> str:
    """Whose deposit this is."""
    return deposit[:42]


def allocation_id(deposit: str, ref: str) -> str:
    """The id that an allocation has or will have."""
    return to_hex(keccak(bytes.fromhex(deposit[2:] + ref[2:])))
