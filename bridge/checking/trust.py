"""What an auditor brings from outside the book: the only things that can prove it genuine."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from claimbook.bridge.abi import parse_address
from claimbook.bridge.journal import Mark, sequence_of
from claimbook.ledger.budgets.decisions import Outcome
from claimbook.ledger.budgets.receipts import LONGEST_LINE, Receipt
from claimbook.ledger.budgets.requests import Request, Step
from claimbook.ledger.errors import BadInput
from claimbook.ledger.records import Head

MOST_RECEIPTS = 1_000_000

_WORD = r"(?:0[xX])?([0-9a-fA-F]{64})"


class Link(NamedTuple):
    """An event's place in its journal, and its escrow if the auditor named that."""

    escrow: str | None
    mark: Mark


class Kept(msgspec.Struct, frozen=True, gc=False):
    """What a check needs of a receipt."""

    position: int
    hash: bytes
    decision: bytes
    """As `gist` gives it."""
    subject: str
    signer: str | None

    @classmethod
    def of(cls, receipt: Receipt) -> Self:
        """The receipt must be well formed, as `read_receipts` gives it."""
        if isinstance(receipt.request, Step):
            subject = f"hold {receipt.request.hold}"
        elif receipt.steps:
            subject = f"hold {receipt.steps[0]}"
        else:
            subject = f"budget {receipt.budgets[-1]}" if receipt.budgets else "the book"
        decision = gist(receipt.time, receipt.actor, receipt.request, receipt.outcome)
        signer = receipt.signer()
        digest = bytes.fromhex(receipt.hash)
        return cls(receipt.position, digest, decision, subject, signer and sys.intern(signer))


@dataclass(frozen=True)
class Trust:
    """Each of these must have reached the auditor by some way other than the book's operator."""

    signers: tuple[str, ...] = ()
    events: tuple[Link, ...] = ()
    anchors: tuple[Head, ...] = ()
    anchor_logs: tuple[str, ...] = ()
    receipts: tuple[Kept, ...] = ()

    @classmethod
    def of(
        cls,
        *,
        signers: Iterable[str] = (),
        events: Iterable[str] = (),
        anchors: Iterable[str] = (),
        anchor_logs: Iterable[str] = (),
        receipts: Iterable[Receipt | str | os.PathLike[str]] = (),
    ) -> Self:
        """Read them as a person gives them. A receipt is itself, or a file with one a line."""
        return cls(
            tuple(dict.fromkeys(map(parse_address, signers))),
            tuple(map(_link, events)),
            tuple(map(_anchor, anchors)),
            tuple(dict.fromkeys(map(parse_address, anchor_logs))),
            tuple(map(Kept.of, read_receipts(receipts))),
        )


def read_receipts(sources: Iterable[Receipt | str | os.PathLike[str]]) -> Iterator[Receipt]:
    """Each is a receipt, or a file with one a line. A file is read once, so a pipe will do."""
    groups = ([_well_formed(s)] if isinstance(s, Receipt) else _read(Path(s)) for s in sources)
    for count, receipt in enumerate(chain.from_iterable(groups), 1):
        if count > MOST_RECEIPTS:
            raise BadInput(f"one run checks at most {MOST_RECEIPTS:,} receipts")
        yield receipt


def gist(time: int | None, actor: str, request: Request, outcome: Outcome) -> bytes:
    """A digest of what a receipt and its record must both say."""
    return sha256(msgspec.json.encode((time, actor, request, outcome))).digest()


def _link(text: str) -> Link:
    match = re.fullmatch(f"(?:([^:]+):)?{_WORD}", text.strip())
    if not match:
        raise BadInput("an event is its `link`: 64 hex digits, with `ESCROW:` before them or not")
    mark = Mark(bytes.fromhex(match[2])[:28])
    if not sequence_of(mark):
        raise BadInput("that is not an event's `link`: its sequence number is 0")
    return Link(match[1] and parse_address(match[1]), mark)


def _anchor(text: str) -> Head:
    match = re.fullmatch(f"([1-9][0-9]{{0,17}}):{_WORD}", text.strip())
    if not match:
        raise BadInput("an anchor is POSITION:HASH. A log's address goes after --anchor-log")
    return Head(int(match[1]), bytes.fromhex(match[2]))


def _read(path: Path) -> Iterator[Receipt]:
    count = 0
    try:
        with path.open("rb") as file:
            lines = iter(partial(file.readline, LONGEST_LINE + 1), b"")
            for number, line in enumerate(lines, 1):
                if line.isspace():
                    continue
                try:
                    yield _well_formed(Receipt.from_json(line))
                except BadInput as error:
                    raise BadInput(f"line {number} of {path}: {error}") from None
                count += 1
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if not count:
        raise BadInput(f"{path} holds no receipt")


def _well_formed(receipt: Receipt) -> Receipt:
    if not re.fullmatch("[0-9a-f]{64}", receipt.hash):
        raise BadInput("that is not a receipt: its hash is not 64 hex digits")
    return receipt
