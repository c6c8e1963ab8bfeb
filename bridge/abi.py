"""The compiled contracts that ship with Claimbook, and calls to them as bytes.

Addresses, ids and hashes are lower-case `0x` strings throughout the bridge.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import resources
from typing import Any

import msgspec
from sha3 import keccak_256

from claimbook.ledger.errors import BadInput

NOBODY = "0x" + "00" * 20
NOTHING = "0x" + "00" * 32


def keccak(data: bytes) -> bytes:
    """Ethereum's hash."""
    digest: bytes = keccak_256(data).digest()
    return digest


def to_hex(data: bytes) -> str:
    """Bytes as a `0x` string."""
    return "0x" + data.hex()


def from_hex(text: str) -> bytes:
    """The bytes of a `0x` string."""
    return bytes.fromhex(text[2:])


def checksummed(address: str) -> str:
    """An address in the mixed case of EIP-55, as wallets show it."""
    digits = address[2:].lower()
    marks = keccak(digits.encode()).hex()
    return "0x" + "".join(d.upper() if m >= "8" else d for d, m in zip(digits, marks, strict=False))


def parse_address(text: str) -> str:
    """Read an address that a person gave. Mixed case must carry a right checksum."""
    if not re.fullmatch(r"0[xX][0-9a-fA-F]{40}", text := text.strip()):
        # The text may be a key that was pasted in the wrong place, so only its start is shown.
        shown = text if len(text) <= 44 else text[:8] + "…"
        raise BadInput(f"{shown!r} is not an address: expected 0x and 40 hex digits")
    digits = text[2:]
    if digits not in (digits.lower(), digits.upper(), checksummed(text)[2:]):
        raise BadInput(f"{text} fails its checksum: a character may be mistyped")
    return text.lower()


class Parameter(msgspec.Struct, frozen=True):
    """One input or output in an ABI."""

    name: str
    type: str
    components: tuple["Parameter", ...] = ()
    indexed: bool = False

    @property
    def canonical(self) -> str:
        """The type as it stands in a signature."""
        members = ",".join(member.canonical for member in self.components)
        return self.type.replace("tuple", f"({members})")


class Member(msgspec.Struct, frozen=True):
    """A function, event, error or constructor in an ABI."""

    type: str
    name: str = "constructor"
    inputs: tuple[Parameter, ...] = ()
    outputs: tuple[Parameter, ...] = ()

    @property
    def topic(self) -> bytes:
        """The hash of its signature. A function's or an error's selector is the first 4 bytes."""
        return keccak(f"{self.name}({','.join(p.canonical for p in self.inputs)})".encode())


class Contract(msgspec.Struct, frozen=True):
    """A compiled contract."""

    abi: tuple[Member, ...]
    bytecode: str
    runtime: str
    immutables: tuple[tuple[int, int], ...]

    def member(self, name: str) -> Member:
        """The function, event or error of this name."""
        return next(member for member in self.abi if member.name == name)

    def deployment(self, *arguments: object) -> bytes:
        """The data of a transaction that deploys the contract."""
        inputs = self.member("constructor").inputs if arguments else ()
        return from_hex(self.bytecode) + encode(inputs, arguments)

    def call(self, function: str, *arguments: object) -> bytes:
        """The data of a call."""
        member = self.member(function)
        return member.topic[:4] + encode(member.inputs, arguments)

    def result(self, function: str, data: bytes) -> tuple[Any, ...]:
        """What a call returned."""
        return decode(self.member(function).outputs, data)

    def error(self, data: bytes) -> tuple[str, tuple[Any, ...]] | None:
        """The name and arguments of a revert, if it is one of the contract's own errors."""
        for member in self.abi:
            if member.type == "error" and member.topic[:4] == data[:4]:
                return member.name, decode(member.inputs, data[4:])
        return None

    def runs_as(self, code: bytes) -> bool:
        """Whether deployed code is this contract's, whatever its constructor filled in."""
        blanked = bytearray(code)
        for start, length in self.immutables:
            blanked[start : start + length] = bytes(length)
        return blanked == from_hex(self.runtime)


@cache
def contract(name: str) -> Contract:
    """The contract of this name."""
    artifact = resources.files("claimbook.bridge") / "artifacts" / f"{name}.json"
    return msgspec.json.decode(artifact.read_bytes(), type=Contract)


def encode(parameters: Sequence[Parameter], values: Iterable[object]) -> bytes:
    """ABI-encode values."""
    if not parameters:
        return b""  # a sync passes no arguments, and so never waits for eth_abi to load
    from eth_abi.abi import encode as encode_types

    plain = [_to_abi(parameter, value) for parameter, value in zip(parameters, values, strict=True)]
    return encode_types([parameter.canonical for parameter in parameters], plain)


def decode(parameters: Sequence[Parameter], data: bytes) -> tuple[Any, ...]:
    """ABI-decode values. Raises `ValueError` if the data is not of these types."""
    from eth_abi.abi import decode as decode_types
    from eth_abi.exceptions import DecodingError

    try:
        values = decode_types([parameter.canonical for parameter in parameters], data)
    except (DecodingError, OverflowError) as error:
        raise ValueError(str(error)) from error
    return tuple(map(_from_abi, values))


def _to_abi(parameter: Parameter, value: Any) -> Any:
    if isinstance(value, str) and parameter.type != "string":
        return from_hex(value)
    if parameter.type == "tuple":
        return [_to_abi(*pair) for pair in zip(parameter.components, value, strict=True)]
    if parameter.type.endswith("]"):
        item = msgspec.structs.replace(parameter, type=parameter.type.rpartition("[")[0])
        return [_to_abi(item, each) for each in value]
    return value


def _from_abi(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_from_abi, value))
    return to_hex(value) if isinstance(value, bytes) else value
