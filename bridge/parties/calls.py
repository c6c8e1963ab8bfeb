"""One call to an escrow, as a value: it can be sent, signed for another sender, or kept as JSON."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from claimbook.bridge.abi import NOBODY, Parameter, contract, parse_address
from claimbook.bridge.parties.documents import Address, Document, Number, Whole, read_json
from claimbook.bridge.terms import Consent, Job, Move, Terms, allocation_id, deposit_id
from claimbook.ledger.errors import BadInput

Step = Literal["claim", "giveUp", "verdict", "dispute", "rule", "expire"]
Function = Literal[
    "deposit",
    "depositWithAuthorization",
    "appoint",
    "withdraw",
    "lock",
    "lockUnder",
    "collect",
    Step,
]

MOST_ROWS = 250
"""The most jobs in one call. So many locks take half the gas that a transaction may have."""

STRUCTS: dict[str, Any] = {
    "terms": Terms,
    "parentTerms": Terms,
    "job": Job,
    "jobs": Job,
    "parentJob": Job,
    "moves": Move,
    "consent": Consent,
}
"""The type behind each of the ABI's names for a struct, or for an array of them."""


@dataclass(frozen=True)
class Call:
    """A function of one escrow, with its arguments."""

    chain: int
    escrow: str
    function: Function
    arguments: tuple[Any, ...]
    """As the contract takes them, without the consent."""
    nonce: int = 0
    """The deposit's nonce, which a signature for `withdraw` or `appoint` covers."""
    consent: Consent = field(default=Consent(), repr=False)

    @property
    def signed(self) -> bool:
        """Whether it carries a party's signature. If not, whoever sends it is the party."""
        return self.consent.signer != NOBODY

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The ABI of `arguments`."""
        return _parameters(self.function)

    @property
    def named(self) -> dict[str, Any]:
        """The arguments under the contract's names for them."""
        return dict(zip((each.name for each in self.parameters), self.arguments, strict=True))

    @cached_property
    def data(self) -> bytes:
        """The data of a transaction to the escrow."""
        consent = () if self.function == "collect" else (self.consent,)
        return contract("Escrow").call(self.function, *self.arguments, *consent)

    @property
    def jobs(self) -> Sequence[Job]:
        """The jobs that it is about, row by row."""
        named = self.named
        moved = [move.job for move in named.get("moves", ())]
        return [named["job"]] if "job" in named else named.get("jobs", moved)

    def only(self, rows: Sequence[int]) -> "Call":
        """An unsigned batch with these of its rows alone."""
        *shared, batch = self.arguments
        return replace(self, arguments=(*shared, tuple(batch[row] for row in rows)))

    def with_signature(self, signer: str, expiry: int, signature: str) -> "Call":
        """The call with its party's consent: a signature, in hex, of its `typed_data`."""
        fields = {"signer": signer, "expiry": expiry, "signature": signature}
        return replace(self, consent=ConsentForm.of(fields, "the consent").consent)

    def party(self, sender: str) -> str:
        """Whose step it is, if `sender` sends it."""
        return self.consent.signer if self.signed else sender

    def subjects(self, sender: str) -> list[str]:
        """The id of each deposit or allocation that it is about, row by row."""
        named = self.named
        if "id" in named:
            return [named["id"]]
        if "ref" in named:
            return [deposit_id(self.chain, self.escrow, self.party(sender), named["ref"])]
        return [allocation_id(named["terms"].deposit, job.ref) for job in self.jobs]

    def to_json(self) -> dict[str, Any]:
        """Plain JSON values, with the contract's names, and amounts as strings."""
        return {
            "chain": self.chain,
            "escrow": self.escrow,
            "function": self.function,
            "arguments": plain(self.parameters, self.arguments),
            "nonce": self.nonce,
            "consent": self.consent._asdict() if self.signed else None,
        }

    @staticmethod
    def from_json(value: object) -> "Call":
        """Read what `to_json` gave. Raises `BadInput` for anything else."""
        form = CallForm.of(value, "the call")
        arguments = _read_fields(_parameters(form.function), form.arguments, "arguments")
        consent = form.consent.consent if form.consent else Consent()
        return Call(form.chain, form.escrow, form.function, arguments, form.nonce, consent)


class ConsentForm(Document):
    """A `Consent` in JSON."""

    signer: Address
    expiry: Whole
    signature: Annotated[str, Field(pattern="^0x([0-9a-fA-F]{2})*$", max_length=16_384)]

    @property
    def consent(self) -> Consent:
        """As the escrow takes it."""
        return Consent(self.signer, self.expiry, self.signature)


class CallForm(Document):
    """A `Call` in JSON. The ABI decides what its arguments may be."""

    chain: Number
    escrow: Address
    function: Function
    arguments: dict[str, Any]
    nonce: Number = 0
    consent: ConsentForm | None = None


class _Bundle(Document):
    calls: Annotated[list[dict[str, Any]], Field(max_length=1000)]


def read_calls(path: Path) -> list[Call]:
    """The calls in a file that holds `{"calls": [...]}`."""
    bundle = _Bundle.of(read_json(path), f"{path} is not a file of signed steps")
    try:
        return [Call.from_json(each) for each in bundle.calls]
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def plain(parameters: Sequence[Parameter], values: Sequence[Any]) -> dict[str, Any]:
    """Values as a JSON object. Numbers become strings, which JavaScript cannot round."""
    return {p.name: _plain(p, value) for p, value in zip(parameters, values, strict=True)}


def _plain(parameter: Parameter, value: Any) -> Any:
    if parameter.type == "tuple[]":
        return [plain(parameter.components, row) for row in value]
    if parameter.type == "tuple":
        return plain(parameter.components, value)
    return str(int(value)) if parameter.type.startswith("uint") else value


def _parameters(function: Function) -> tuple[Parameter, ...]:
    inputs = contract("Escrow").member(function).inputs
    return tuple(each for each in inputs if each.name != "consent")


def _read_fields(parameters: Sequence[Parameter], value: Any, path: str) -> tuple[Any, ...]:
    names = [each.name for each in parameters]
    if not isinstance(value, dict) or value.keys() != set(names):
        raise BadInput(f"the call's {path} must have exactly these fields: {', '.join(names)}")
    return tuple(_read(each, value[each.name], f"{path}.{each.name}") for each in parameters)


def _read(parameter: Parameter, value: Any, path: str) -> Any:
    def struct(fields: Any) -> Any:
        return STRUCTS[parameter.name](*_read_fields(parameter.components, fields, path))

    match parameter.type, value:
        case "tuple", _:
            return struct(value)
        case "tuple[]", list() if 0 < len(value) <= MOST_ROWS:
            return tuple(map(struct, value))
        case "tuple[]", _:
            raise BadInput(f"the call's {path} must be a list of 1 to {MOST_ROWS} rows")
        case "bool", bool():
            return value
        case "address", str():
            return parse_address(value)
        case "bytes32", str() if re.fullmatch("0x[0-9a-fA-F]{64}", value):
            return value.lower()
        case "uint256", str() if re.fullmatch("[0-9]{1,78}", value) and int(value) < 2**256:
            return int(value)
        case "uint8", "0" | "1" | "2" | "3":  # a role
            return int(value)
    raise BadInput(f"the call's {path} is no {parameter.type} (numbers are written as strings)")
