"""Which key a book had at each point of its history, and who said so."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from claimbook.ledger.budgets.decisions import decode_body
from claimbook.ledger.budgets.keys import rotation_message
from claimbook.ledger.budgets.requests import KINDS, Found, Rotate
from claimbook.ledger.budgets.state import Keyring
from claimbook.ledger.fundless import fundless
from claimbook.ledger.replay import MALFORMED
from claimbook.ledger.signatures import signer_of
from claimbook.ledger.store import Store

KEY_KINDS = frozenset({KINDS[Found], KINDS[Rotate]})


class Term(NamedTuple):
    """A key's time in force, which lasts until the next term."""

    key: str
    since: int
    handed_over: bool
    """Whether the key before it signed the change. Operators can make one without."""


def terms(decisions: Iterable[tuple[int, bytes]]) -> list[Term]:
    """The terms that these records of `KEY_KINDS` begin, given each one's position and body.

    Whether each was due is for the replay to say, and so is a body that cannot be read.
    """
    found: list[Term] = []
    keys = Keyring(1, "", "", "", 0, None, 0)
    for position, raw in decisions:
        with suppress(*MALFORMED):
            body = decode_body(raw)
            request = body.request
            if body.outcome.refused or not isinstance(request, Found | Rotate):
                continue
            signers: set[str | None] = set()
            if isinstance(request, Found):
                keys.book = request.book
            else:
                message = rotation_message(keys, request.key, request.operators)
                signers = {signer_of(message, signature) for signature in request.signatures}
            if request.key != keys.key:
                found.append(Term(request.key, position, keys.key in signers))
            keys.key, keys.since = request.key, position
    return found


def stored_terms(store: Store) -> list[Term]:
    """Every term of a book."""
    return terms((position, body) for position, _, body in fundless(store, KEY_KINDS))
