"""What a party signs so that anyone can send its step: EIP-712 typed data, as plain JSON.

A browser wallet takes the same JSON through `eth_signTypedData_v4`.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Protocol

from claimbook.bridge.abi import Parameter, contract, encode, from_hex, keccak, to_hex
from claimbook.bridge.parties.calls import STRUCTS, Call, plain
from claimbook.bridge.terms import Job, Terms
from claimbook.ledger.errors import BadInput

TypedData = dict[str, Any]
Domain = dict[str, Any]
_Field = tuple[Parameter, Any]

_DOMAIN = (
    Parameter("name", "string"),
    Parameter("version", "string"),
    Parameter("chainId", "uint256"),
    Parameter("verifyingContract", "address"),
)


class Signer(Protocol):
    """Whoever can sign for an address: a key, or the owner of an ERC-1271 wallet."""

    @property
    def address(self) -> str:
        """The party."""

    def sign(self, data: TypedData) -> str:
        """The signature, in hex."""


def domain(name: str, version: str, chain: int, address: str) -> Domain:
    """A contract's signing domain."""
    return {"name": name, "version": version, "chainId": chain, "verifyingContract": address}


def separator(of: Domain) -> str:
    """What a contract with this domain answers to `DOMAIN_SEPARATOR()`."""
    from eth_account.messages import encode_typed_data

    return to_hex(encode_typed_data(full_message=typed(of, "Nothing", [])).header)


def typed_data(call: Call, signer: str, expiry: int) -> TypedData:
    """What `signer` signs to consent to a call until `expiry`."""
    fields: list[_Field] = list(zip(call.parameters, call.arguments, strict=True))
    match call.function:
        case "deposit":
            name = "Deposit"
        case "appoint" | "withdraw":
            name = call.function.title()
            fields[0] = Parameter("deposit", "bytes32"), call.arguments[0]
            fields.append((Parameter("nonce", "uint256"), call.nonce))
        case "lock" | "lockUnder":
            name, fields = "Lock", fields[-2:]  # the terms name the parent
        case "collect":
            raise BadInput("a collection takes no signature: anyone may send it")
        case "depositWithAuthorization":
            raise BadInput("this deposit is signed in its token's domain, not in the escrow's")
        case step:
            name = "Step"
            fields.insert(0, (Parameter("step", "string"), "give up" if step == "giveUp" else step))
    fields += (Parameter("signer", "address"), signer), (Parameter("expiry", "uint256"), expiry)
    return typed(domain("Claimbook", "1", call.chain, call.escrow), name, fields)


def authorization(call: Call, signer: str, expiry: int, token_domain: Domain) -> TypedData:
    """What `signer` signs for `depositWithAuthorization`: the token's own ERC-3009 message."""
    token, amount, ref = call.arguments
    nonce = keccak(from_hex(ref) + from_hex(token).rjust(32, b"\0"))
    fields = [
        (Parameter("from", "address"), signer),
        (Parameter("to", "address"), call.escrow),
        (Parameter("value", "uint256"), amount),
        (Parameter("validAfter", "uint256"), 0),
        (Parameter("validBefore", "uint256"), expiry + 1),
        (Parameter("nonce", "bytes32"), to_hex(nonce)),
    ]
    return typed(token_domain, "ReceiveWithAuthorization", fields)


def sign(call: Call, signer: Signer, expiry: int, token_domain: Domain | None = None) -> Call:
    """The call with its party's consent. Only `depositWithAuthorization` takes a token's domain."""
    if token_domain:
        data = authorization(call, signer.address, expiry, token_domain)
    else:
        data = typed_data(call, signer.address, expiry)
    return call.with_signature(signer.address, expiry, signer.sign(data))


def seal(terms: Terms, job: Job) -> str:
    """What the escrow stores in place of an allocation's terms."""
    return to_hex(keccak(_struct_hash("terms", terms) + _struct_hash("job", job))[:25])


@lru_cache(maxsize=16)  # the jobs of a batch repeat their terms
def _struct_hash(name: str, values: Terms | Job) -> bytes:
    fields = next(p for p in contract("Escrow").member("collect").inputs if p.name == name)
    members = ",".join(f"{each.type} {each.name}" for each in fields.components)
    kind = keccak(f"{name.title()}({members})".encode())
    return keccak(kind + encode(fields.components, values))


def typed(of: Domain, name: str, fields: Sequence[_Field]) -> TypedData:
    """A message of these fields, with the types that a wallet needs to show and hash it."""
    parameters = [parameter for parameter, _ in fields]
    return {
        "types": _types("EIP712Domain", _DOMAIN) | _types(name, parameters),
        "primaryType": name,
        "domain": of,
        "message": plain(parameters, [value for _, value in fields]),
    }


def _types(name: str, parameters: Iterable[Parameter]) -> dict[str, list[dict[str, str]]]:
    """A struct's type, and those of the structs in it."""
    types: dict[str, list[dict[str, str]]] = {name: []}
    for each in parameters:
        kind = each.type
        if each.components:
            struct = STRUCTS[each.name].__name__
            kind = kind.replace("tuple", struct)
            types |= _types(struct, each.components)
        types[name].append({"name": each.name, "type": kind})
    return types
