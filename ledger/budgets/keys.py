"""The book's key, its operators, what they sign, and the freeze that only they can set or lift."""

from collections.abc import Iterable, Sequence

from claimbook.ledger.budgets.case import ACCEPTED, Case, require
from claimbook.ledger.budgets.decisions import Outcome
from claimbook.ledger.budgets.requests import SWEEP, Confirm, Found, Freeze, Rotate
from claimbook.ledger.budgets.state import Hold, Keyring
from claimbook.ledger.signatures import signer_of


def release_message(keys: Keyring, hold: Hold) -> str:
    """What two operators sign to release a retained hold."""
    # A restored book may give a lost hold's id to another, so the id alone would not do.
    return (
        f"Claimbook release\nBook: {keys.book}\nHold: {hold.id}\nBudget: {hold.budget}"
        f"\nAmount: {hold.amount}\nDeadline: {hold.deadline}"
    )


def rotation_message(keys: Keyring, key: str, operators: Sequence[str]) -> str:
    """What is signed to replace these keys. It serves only while they are in force."""
    return (
        f"Claimbook rotation\nBook: {keys.book}\nReplaces: {keys.since}\nKey: {key}"
        f"\nOperators: {' '.join(operators)}"
    )


def operators_signing(keys: Keyring, message: str, signatures: Iterable[str]) -> int:
    """How many different operators have signed."""
    return len({signer_of(message, each) for each in signatures} & set(keys.operators.split()))


def found(case: Case, request: Found) -> Outcome:
    require(not case.keys.since, "founded")
    _set_keys(case, request)
    case.keys.book = request.book
    return ACCEPTED


def rotate(case: Case, request: Rotate) -> Outcome:
    keys = case.keys
    message = rotation_message(keys, request.key, request.operators)
    by_key = any(signer_of(message, each) == keys.key for each in request.signatures)
    # If the book's key could choose the operators, it alone could release a hold.
    same_operators = set(request.operators) == set(keys.operators.split())
    by_operators = operators_signing(keys, message, request.signatures) >= 2
    require(by_operators or (by_key and same_operators), "signatures")
    _set_keys(case, request)
    return ACCEPTED


def freeze(case: Case, _request: Freeze) -> Outcome:
    require(case.actor == SWEEP or case.keys.is_operator(case.actor), "unauthorised")
    case.keys.frozen = case.position
    return ACCEPTED


def confirm(case: Case, _request: Confirm) -> Outcome:
    require(case.keys.is_operator(case.actor), "unauthorised")
    require(case.keys.frozen, "unfrozen")
    case.keys.frozen = None
    return ACCEPTED


def _set_keys(case: Case, request: Found | Rotate) -> None:
    require(len({request.key, *request.operators}) == 1 + len(request.operators), "same_keys")
    keys = case.keys
    keys.key, keys.operators, keys.since = request.key, " ".join(request.operators), case.position
