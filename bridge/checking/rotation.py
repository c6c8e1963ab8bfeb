"""Replacing the book's key, so that those who trust the old one can follow."""

from collections.abc import Sequence
from functools import partial

from claimbook.bridge.abi import parse_address
from claimbook.bridge.checking.anchors import Anchored, anchor, logs
from claimbook.bridge.checking.audit import node_for
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.plans import JOBS
from claimbook.bridge.parties.wallet import TIMEOUT, Wallet
from claimbook.bridge.sending.attempts import MAX_FEE
from claimbook.ledger.book import Book
from claimbook.ledger.budgets.deciding import decide
from claimbook.ledger.budgets.keys import rotation_message
from claimbook.ledger.budgets.requests import Ask, Rotate
from claimbook.ledger.budgets.state import Keyring, founded, keyring
from claimbook.ledger.errors import BadInput, Refused, Unavailable
from claimbook.ledger.signatures import Signer
from claimbook.ledger.store import Store


def message(book: Book, key: str, operators: Sequence[str] = ()) -> str:
    """What two operators sign to give the book this key, and these operators if any are given."""
    with book.reading() as store:
        return rotation_message(*_change(store, key, operators))


def rotate(
    book: Book,
    key: str,
    operators: Sequence[str] = (),
    *,
    signer: Signer | None = None,
    signatures: Sequence[str] = (),
) -> int:
    """Record the change and return its position. It is safe to repeat.

    It takes the present key as `signer`, or two operators' `signatures` on `message`. Only they
    can change the operators. The old key should then `hand_over`.
    """
    with book.writing() as writer:
        keys, key, operators = _change(writer.store, key, operators)
        if (keys.key, set(keys.operators.split())) == (key, set(operators)):
            return keys.since
        signed = [signature.lower() for signature in signatures]
        if signer:
            signed.append(signer.sign(rotation_message(keys, key, operators)))
        actor = signer.address if signer else key
        [decision] = decide(writer, [Ask(actor, Rotate(key, operators, tuple(signed)))])
    return decision.accepted().position


def require_nodes(book: Book, nodes: Sequence[Node]) -> None:
    """Raise `BadInput` if the book has anchors, and no node is given to `hand_over` through."""
    with book.reading() as store:
        if logs(store) and not nodes:
            raise BadInput("the book is anchored, so its key anchors the change: give --rpc URL")


def hand_over(
    book: Book, old: Key, nodes: Sequence[Node], timeout: float = TIMEOUT, max_fee: int = MAX_FEE
) -> list[Anchored]:
    """Anchor the record that replaced a key, with that key, in each of the book's logs.

    Its list then leads to its successor's, and it cannot be made to lead to another.
    """
    with book.reading() as store:
        used = logs(store)
    wallet = partial(Wallet, key=old, timeout=timeout, max_fee=max_fee, folder=JOBS)
    try:
        return [anchor(book, wallet(node_for(log.chain, nodes)), log.address) for log in used]
    except (Refused, Unavailable) as error:
        raise Unavailable(f"the key is changed, but run this again to anchor it: {error}") from None


def _change(
    store: Store, key: str, operators: Sequence[str]
) -> tuple[Keyring, str, tuple[str, ...]]:
    keys = founded(keyring(store))
    return keys, parse_address(key), tuple(map(parse_address, operators or keys.operators.split()))
