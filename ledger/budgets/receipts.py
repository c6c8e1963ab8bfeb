"""Receipts: one signature vouches for all the decisions of a commit, through a Merkle tree."""

from collections.abc import Sequence
from hashlib import sha256
from itertools import starmap

import msgspec
from msgspec.structs import astuple

from claimbook.ledger.budgets.decisions import Decision
from claimbook.ledger.errors import BadInput, Broken
from claimbook.ledger.signatures import Signer, signer_of

LONGEST_LINE = 2**16
_DECIDED = len(Decision.__struct_fields__)
_encode = msgspec.json.Encoder().encode


class Receipt(Decision, frozen=True):
    """A durable decision, and the proof that the book's key stands behind it."""

    book: str
    proof: tuple[str, ...]
    signature: str

    def signer(self) -> str | None:
        """Whose key signed it. A receipt that was altered gives some other address, or None."""
        node = _leaf(astuple(self)[:_DECIDED])
        for sibling in self.proof:
            node = _parent(node, sibling)
        return signer_of(_message(self.book, node), self.signature)

    def check(self, key: str) -> None:
        """Raise `Broken` unless the key with this address signed it. It needs no book."""
        if self.signer() != key.lower():
            raise Broken(f"the receipt for record {self.position} is not signed by {key}")

    def to_json(self) -> str:
        """One line of JSON."""
        return _encode(self).decode()

    @staticmethod
    def from_json(line: str | bytes) -> "Receipt":
        """Read what `to_json` wrote. This does not check it."""
        if len(line) > LONGEST_LINE:
            raise BadInput(f"that is not a receipt: it is longer than {LONGEST_LINE} bytes")
        try:
            return msgspec.json.decode(line, type=Receipt)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise BadInput(f"that is not a receipt: {error}") from None


def issue(key: Signer, book: str, decisions: Sequence[Decision]) -> list[Receipt]:
    """Sign decisions. Call it only once they are committed, so that no receipt can be false."""
    if not decisions:
        return []
    fields = list(map(astuple, decisions))
    root, proofs = _tree(list(map(_leaf, fields)))
    signature = key.sign(_message(book, root))
    rows = [(*each, book, proof, signature) for each, proof in zip(fields, proofs, strict=True)]
    return list(starmap(Receipt, rows))


def _tree(level: list[str]) -> tuple[str, list[tuple[str, ...]]]:
    """The root above these nodes, and each one's proof. An odd node out moves up as it is."""
    if len(level) == 1:
        return level[0], [()]
    paired = len(level) & ~1
    root, above = _tree([*map(_parent, level[::2], level[1::2]), *level[paired:]])
    proofs = [(level[index ^ 1], *above[index >> 1]) for index in range(paired)]
    return root, proofs + above[paired >> 1 :]


def _leaf(fields: tuple[object, ...]) -> str:
    # A leaf starts with `[` and a pair with a hex digit, so neither can pass for the other.
    return sha256(_encode(fields)).hexdigest()


def _parent(one: str, other: str) -> str:
    return sha256((one + other if one < other else other + one).encode()).hexdigest()


def _message(book: str, root: str) -> str:
    return f"Claimbook receipts\nBook: {book}\nRoot: {root}"
