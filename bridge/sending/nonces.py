"""The book owns a sender's nonces. A nonce that it did not hand out means that it has lost work."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from claimbook.bridge.nodes.node import Block, Node, Quantity
from claimbook.ledger import gaps
from claimbook.ledger.book import Book
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.requests import SENDER
from claimbook.ledger.errors import Broken, Refused, Unavailable
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer

KIND = "sender"


class Account(NamedTuple):
    """A row of the `sender` table."""

    id: int
    chain: int
    address: str
    floor: int
    frozen: int | None


def used(node: Node, address: str, at: Block | str) -> int:
    """How many nonces an address has used. A block goes by its hash: no fork can stand in."""
    which = at if isinstance(at, str) else {"blockHash": at.hash}
    return int(node.request("eth_getTransactionCount", address, which, into=Quantity), 16)


def accounts(store: Store, where: str = "id > 0", *parameters: object) -> list[Account]:
    """The senders that meet a condition in SQL."""
    sql = f"SELECT {','.join(Account._fields)} FROM sender WHERE {where} ORDER BY id"
    return [Account(*row) for row in store.query(sql, *parameters)]


def account(store: Store, sender: int) -> Account:
    """One sender, which must exist."""
    if 0 < sender < 2**63 and (found := accounts(store, "id = ?", sender)):
        return found[0]
    raise Refused(f"there is no sender {sender}")


def next_nonce(store: Store, sender: Account) -> int:
    """The nonce that the next operation takes."""
    [(last,)] = store.query("SELECT max(nonce) FROM operation WHERE sender = ?", sender.id)
    return max(sender.floor, 0 if last is None else int(last) + 1)


def enlist(writer: Writer, chain: int, address: str, floor: int) -> int:
    """The id of a sender, which the book takes on if it has not yet."""
    require_own_key(writer.store, address)
    if known := accounts(writer.store, "chain = ? AND address = ?", chain, address):
        return known[0].id
    sender = writer.next_position
    record(writer, sender, "enlist", SENDER, chain=chain, address=address, floor=floor)
    writer.store.insert("sender", Account._fields, [(sender, chain, address, floor, None)])
    writer.store.insert("watch", ("sender", "position"), [(sender, 0)])
    return sender


def require_own_key(store: Store, address: str) -> None:
    """A key that is always at hand to pay for gas must vouch for nothing."""
    if (keys := state.keyring(store)) and keys.is_operator(address):
        raise Refused("the sender needs a key of its own, not the book's or an operator's")


def freeze(writer: Writer, actor: str, senders: Sequence[Account] | None = None) -> None:
    """Stop these senders, or all, from signing and broadcasting. Evidence is still taken in."""
    for each in accounts(writer.store) if senders is None else senders:
        if not each.frozen:
            position = record(writer, each.id, "freeze", actor)
            writer.store.query("UPDATE sender SET frozen = ? WHERE id = ?", position, each.id)


def resume(book: Book, node: Node, sender: int, actor: str) -> Account:
    """Lift a freeze, and carry on past whatever nonces the key has used meanwhile."""
    with book.reading() as store:
        known = account(store, sender)
    if known.chain != node.chain_id:
        raise Refused(f"sender {sender} is on chain {known.chain}, not on {node.chain_id}")
    mined, pending = (used(node, known.address, tag) for tag in ("latest", "pending"))
    with book.writing() as writer:
        known = account(writer.store, sender)
        if not known.frozen:
            raise Refused(f"sender {sender} is not frozen")
        floor = max(mined, next_nonce(writer.store, known))
        if pending > floor:
            raise Unavailable(f"{known.address} has transactions that are not mined yet: wait")
        record(writer, sender, "resume", actor, floor=floor)
        writer.store.query("UPDATE sender SET frozen = NULL, floor = ? WHERE id = ?", floor, sender)
        return account(writer.store, sender)


def require_not_behind(book: Book, node: Node) -> None:
    """Raise `Broken` if a sender on this node's chain has used a nonce that the book lacks.

    That sender is frozen, so that it can be resumed. A loss that a restore has recorded is none.
    """
    with book.reading() as store:
        senders = accounts(store, "chain = ?", node.chain_id)
        restores = "SELECT max(position) FROM record WHERE fund IS NULL AND kind = ?"
        restored = store.query(restores, gaps.KIND)[0][0] if senders else None
    for sender in senders:
        if sender.frozen and restored and sender.frozen < restored:
            continue
        if why := behind(book, node, sender):
            with book.writing() as writer:
                freeze(writer, SENDER, [account(writer.store, sender.id)])
            raise Broken(
                f"{why}. Back a copy up and restore that;"
                f" or else run `claimbook review resume {sender.id}`"
            )


def behind(book: Book, node: Node, sender: Account) -> str | None:
    """In what way the book is behind a sender's nonce, if it is."""
    # The node is asked first. Whatever it knows of was stored before that, so no race can mislead.
    count = used(node, sender.address, "pending")
    with book.reading() as store:
        known = next_nonce(store, account(store, sender.id))
    if count <= known:
        return None
    return (
        f"the sender {sender.address} has used {count} nonces and the book knows of {known}:"
        " the book is an old copy, or the key is in use elsewhere"
    )


def record(writer: Writer, sender: int, change: str, actor: str, **facts: object) -> int:
    """Put a change to a sender into the history, and return its position."""
    body = msgspec.json.encode({"sender": sender, "change": change, **facts})
    return writer.append(KIND, body, actor=actor, time=int(time.time()), subject=sender)
