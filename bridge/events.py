"""The escrow's events, and the one decoder for them. Their layouts come from the ABI."""

import operator
import struct
from binascii import unhexlify
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import msgspec

from claimbook.bridge.abi import Parameter, contract, to_hex
from claimbook.bridge.terms import Job, Terms


class Deposited(msgspec.Struct, frozen=True, gc=False):
    """A funder made a deposit."""

    ref: str
    token: str
    amount: int


class Appointed(msgspec.Struct, frozen=True, gc=False):
    """The funder named, replaced or removed the manager."""

    manager: str


class Withdrawn(msgspec.Struct, frozen=True, gc=False):
    """The funder took back free money."""

    amount: int


class Locked(msgspec.Struct, frozen=True, gc=False):
    """A job's amount and both fees were set aside."""

    terms: Terms
    job: Job


class Claimed(msgspec.Struct, frozen=True, gc=False):
    """The beneficiary claimed."""

    amount: int
    result: str


class Decided(msgspec.Struct, frozen=True, gc=False):
    """There is a verdict, and it is open to dispute."""

    award: int
    judged: bool


class Disputed(msgspec.Struct, frozen=True, gc=False):
    """The funder or the beneficiary disputed the verdict."""


class Settled(msgspec.Struct, frozen=True, gc=False):
    """The lock was split. Bit `1 << role` of `unpaid` marks a share that is still owed."""

    cause: int
    award: int
    to_beneficiary: int
    to_verifier: int
    to_arbiter: int
    to_funder: int
    unpaid: int

    @property
    def shares(self) -> tuple[int, int, int, int]:
        """What each `Role` gets."""
        return self.to_beneficiary, self.to_verifier, self.to_arbiter, self.to_funder


class Collected(msgspec.Struct, frozen=True, gc=False):
    """A share that was owed has been transferred."""

    role: int
    amount: int


Fact = (
    Deposited | Appointed | Withdrawn | Locked | Claimed | Decided | Disputed | Settled | Collected
)
OF_A_DEPOSIT = frozenset({Deposited, Appointed, Withdrawn})
"""The kinds whose id is a deposit's. Any other's is an allocation's."""


class Provenance(NamedTuple):
    """Where a node said that an event lies."""

    block: int
    block_hash: str
    transaction: str
    log_index: int


class Observation(msgspec.Struct, frozen=True, gc=False):
    """One entry of an escrow's journal, as it was seen. That is enough to check and to keep it."""

    sequence: int
    body: bytes
    """The provenance, the two topics, and the data."""

    @property
    def provenance(self) -> Provenance:
        """Where it was seen."""
        block, block_hash, transaction, log_index = _PROVENANCE.unpack_from(self.body)
        return Provenance(block, to_hex(block_hash), to_hex(transaction), log_index)

    def decoded(self) -> "Event":
        """What it says."""
        return decode(self.body)


class Event(Observation, frozen=True, gc=False):
    """An entry with what it says."""

    time: int
    by: str
    id: str
    """The deposit or the allocation that it is about."""
    fact: Fact


_PROVENANCE = struct.Struct(">Q32s32sQ")
TOPICS_AT = _PROVENANCE.size
LINK_AT = TOPICS_AT + 64
# The two topics, then the stamp: past the digest to the sequence number, then the time and party.
_HEADER = struct.Struct(f">{TOPICS_AT}x32s32s22x6s4x4xQ20s")
_SELECTOR, _SEQUENCE = slice(TOPICS_AT, TOPICS_AT + 32), slice(LINK_AT + 22, LINK_AT + 28)
_FOREIGN = "not one of the escrow's events"


class Log(msgspec.Struct, rename="camel", gc=False):
    """A log as `eth_getLogs` gives it."""

    address: str
    topics: list[str]
    data: str
    block_number: str
    block_hash: str
    transaction_hash: str
    log_index: str
    removed: bool = False


def observe(log: Log) -> Observation:
    """Raises `ValueError` if a log is none of the escrow's events."""
    selector, subject = log.topics
    body = unhexlify(
        f"{log.block_number[2:].zfill(16)}{log.block_hash[2:]}{log.transaction_hash[2:]}"
        f"{log.log_index[2:].zfill(16)}{selector[2:]}{subject[2:]}{log.data[2:]}"
    )
    known = _layouts().get(body[_SELECTOR])
    if known is None or known[1].size != len(body):
        raise ValueError(_FOREIGN)
    return Observation(int.from_bytes(body[_SEQUENCE]), body)


def decode(body: bytes) -> Event:
    """Decode an observation. Raises `ValueError` if it is none of the escrow's events."""
    try:
        selector, subject, sequence, time, by = _HEADER.unpack_from(body)
        kind, layout, converters = _layouts()[selector]
        values = map(operator.call, converters, layout.unpack(body))
    except (KeyError, struct.error):
        raise ValueError(_FOREIGN) from None
    return Event(
        int.from_bytes(sequence), body, time, "0x" + by.hex(), "0x" + subject.hex(), kind(*values)
    )


_Converter = Callable[[Any], Any]
_Layout = tuple[Callable[..., Fact], struct.Struct, list[_Converter]]

_WORDS: dict[str, tuple[str, _Converter]] = {
    "address": ("12x20s", to_hex),
    "bool": ("31x?", bool),
    "bytes32": ("32s", to_hex),
    "uint8": ("31xB", int),
    "uint256": ("32s", int.from_bytes),
}


@cache
def _layouts() -> dict[bytes, _Layout]:
    """For each event's selector: its class, what cuts its data up, and what reads each piece."""
    layouts: dict[bytes, _Layout] = {}
    for kind in Fact.__args__:
        member = contract("Escrow").member(kind.__name__)
        _id, _stamp, *fields = member.inputs
        formats, converters = _readers(fields, kind.__annotations__.values())
        layouts[member.topic] = kind, struct.Struct(f">{_HEADER.size}x{formats}"), converters
    return layouts


def _readers(fields: Iterable[Parameter], kinds: Iterable[Any]) -> tuple[str, list[_Converter]]:
    pairs = [
        _struct_reader(field, kind) if field.components else _WORDS[field.type]
        for field, kind in zip(fields, kinds, strict=True)
    ]
    return "".join(code for code, _ in pairs), [converter for _, converter in pairs]


def _struct_reader(field: Parameter, kind: Any) -> tuple[str, _Converter]:
    formats, converters = _readers(field.components, kind._fields)
    layout = struct.Struct(f">{formats}")

    @lru_cache(maxsize=256)  # the jobs of a batch repeat their terms
    def read(data: bytes) -> Any:
        return tuple.__new__(kind, map(operator.call, converters, layout.unpack(data)))

    return f"{layout.size}s", read
