"""Whose statement it is."""

from typing import Literal, NamedTuple, Self

from claimbook.bridge.abi import parse_address
from claimbook.bridge.syncing.cursor import sources
from claimbook.ledger.errors import BadInput
from claimbook.ledger.store import Store


class Scope(NamedTuple):
    """The whole book, one deposit, all of a funder's, or what one payee earned in any role."""

    kind: Literal["book", "deposit", "funder", "payee"] = "book"
    id: str | None = None

    @classmethod
    def parse(
        cls, *, deposit: str | None = None, funder: str | None = None, payee: str | None = None
    ) -> Self:
        """Read at most one of these. With none, it is the whole book."""
        if sum(given is not None for given in (deposit, funder, payee)) > 1:
            raise BadInput("a statement is for a deposit, a funder or a payee: give only one")
        if deposit is not None:
            return cls("deposit", parse_id(deposit, "a deposit"))
        if funder is not None:
            return cls("funder", parse_address(funder))
        return cls() if payee is None else cls("payee", parse_address(payee))

    @property
    def name(self) -> str:
        """What the book stores it as."""
        return f"{self.kind} {self.id}" if self.id else self.kind

    @property
    def payee(self) -> str | None:
        """The payee, if it is a payee's."""
        return self.id if self.kind == "payee" else None


def parse_id(text: str, what: str) -> str:
    """Read the id of a deposit or an allocation."""
    text = text.strip().lower()
    if len(text) != 66 or text[:2] != "0x" or text[2:].strip("0123456789abcdef"):
        raise BadInput(f"that is not the id of {what}: expected 0x and 64 hex digits")
    return text


def journals(store: Store, scope: Scope) -> list[int]:
    """The escrows that could add to a scope. Anyone may yet pay or be paid through any of them."""
    if scope.kind != "deposit":
        return list(sources(store))
    rows = store.query("SELECT journal FROM deposit WHERE id = ?", scope.id)
    if not rows:
        raise BadInput(f"the book has no deposit {shortened(scope.id)}: is it final, and synced?")
    return [journal for (journal,) in rows]


def shortened(unknown: str | None) -> str:
    """Enough of an unknown id to know it by. It could be a key, pasted in the wrong place."""
    return f"{unknown!s:.10}…"
