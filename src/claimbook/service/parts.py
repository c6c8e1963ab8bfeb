"""What a service is made of."""

import hmac
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple
from urllib.parse import urlsplit

import eth_account  # noqa: F401 (if two threads load it first, each can find the other's half)

from claimbook.bridge.abi import parse_address
from claimbook.bridge.checking.restoring import require_current
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.parties.escrow import Escrow
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.times import HOUR
from claimbook.bridge.reads.cut import Cut, Viewer, cut_of
from claimbook.bridge.reads.tail import Watcher
from claimbook.bridge.sending.attempts import MAX_FEE, checked_fee_cap
from claimbook.bridge.sending.sender import Sender
from claimbook.bridge.syncing.cursor import Source, sources
from claimbook.bridge.syncing.follow import INTERVAL, Follower, Status
from claimbook.bridge.syncing.sync import Bridge
from claimbook.budgets import Budgets
from claimbook.ledger.book import Book
from claimbook.ledger.budgets import state
from claimbook.ledger.errors import BadInput, Refused
from claimbook.log import log_status
from claimbook.service import sessions
from claimbook.service.limits import RateLimits
from claimbook.service.problems import Trouble


class Followed(NamedTuple):
    """An escrow, and all that a service runs for it."""

    bridge: Bridge
    escrow: Escrow
    follower: Follower
    watcher: Watcher
    sender: Sender | None


class Service:
    """A book, the escrows that it follows, and whichever keys this copy holds.

    With no `book_key` it has no budgets. `sender_for` makes each escrow's sender, without which
    it neither hires nor relays. `unsorted` is all the nodes' URLs, if some have yet to say which
    chain they serve. `tokens` lists those that the operator answers for. Times are in seconds.
    `max_fee` is the most that an anchor offers for a unit of gas, in wei.
    """

    def __init__(
        self,
        book: Book,
        bridges: Sequence[Bridge],
        *,
        book_key: Key | None = None,
        sender_for: Callable[[Escrow], Sender] | None = None,
        unsorted: Sequence[str] = (),
        tokens: Collection[str] = (),
        public_url: str | None = None,
        limits: RateLimits | None = None,
        interval: float = INTERVAL,
        reconcile_every: float = HOUR,
        anchor_every: float | None = None,
        stale_after: float = HOUR,
        max_fee: int = MAX_FEE,
    ) -> None:
        self.book, self.book_key, self.unsorted = book, book_key, unsorted
        self.tokens = list(map(parse_address, tokens))
        self.public_url = _origin(public_url) if public_url else None
        self.limits = limits or RateLimits()
        self.reconcile_every, self.anchor_every = reconcile_every, anchor_every
        self.stale_after, self.max_fee = stale_after, checked_fee_cap(max_fee)
        self.budgeted: set[str] = set()
        """Callers for whom `has_budgets` was true. It stays so."""
        self.followed: Mapping[Source, Followed] = {}
        """Replaced and never changed, so that any thread may go through it."""
        self._sender_for, self._interval = sender_for, interval
        if anchor_every and not book_key:
            raise BadInput("anchoring takes the book's key")
        with book.reading() as store:
            self.began_empty = not sources(store)
            if book_key and (due := state.founded(state.keyring(store)).key) != book_key.address:
                raise Refused(f"the book's key is {due}, not {book_key.address}")
        for bridge in bridges:
            self.follow(bridge)
        self.pepper = sessions.pepper(book)
        self._budgets = Budgets(book, book_key) if book_key else None

    def follow(self, bridge: Bridge) -> Followed:
        """Take up an escrow, unless its chain shows the book to be an old copy."""
        book, node, source = self.book, bridge.node, bridge.source
        if source.chain not in self.nodes:
            require_current(book, [node])
        escrow = Escrow(node, source.address)
        follower = Follower(book, bridge, log_status, self._interval)
        sender = self._sender_for(escrow) if self._sender_for else None
        new = Followed(bridge, escrow, follower, Watcher(book, node, source), sender)
        self.followed = {**self.followed, source: new}
        return new

    @property
    def bridges(self) -> list[Bridge]:
        """One for each escrow."""
        return [each.bridge for each in self.followed.values()]

    @property
    def nodes(self) -> dict[int, Node]:
        """By chain."""
        return {bridge.source.chain: bridge.node for bridge in self.bridges}

    @property
    def senders(self) -> dict[Source, Sender]:
        """By escrow."""
        return {source: each.sender for source, each in self.followed.items() if each.sender}

    @property
    def statuses(self) -> list[Status]:
        """How far the book has got with each escrow."""
        return [each.follower.status for each in self.followed.values()]

    @property
    def budgets(self) -> Budgets:
        """The desk, and what is built on it."""
        if self._budgets is None:
            raise Trouble("not-set-up", "this service has no book key, and so decides no budgets")
        return self._budgets

    def sender(self, source: Source) -> Sender:
        """The sender for an escrow."""
        if source not in self.senders:
            where = " for that escrow" if self.senders else ""
            raise Trouble(
                "not-set-up", f"this service has no sender key{where}, so it sends nothing"
            )
        return self.senders[source]

    def escrow(self, source: Source) -> Escrow:
        """An escrow that this copy has a node for."""
        if source not in self.followed:
            raise Trouble("not-set-up", "this service does not follow that escrow")
        return self.followed[source].escrow

    def cut(self, viewer: Viewer) -> AbstractContextManager[Cut]:
        """The book, and what is not final yet, for one viewer."""
        tails = [each.watcher.recent() for each in self.followed.values()]
        return cut_of(self.book, tails, viewer)

    def has_budgets(self, name: str) -> bool:
        """Whether someone spends, meters or granted any budget."""
        parts = "spender", "meter", "grantor"
        any_of = " OR ".join(f"EXISTS (SELECT 1 FROM budget WHERE {part} = ?)" for part in parts)
        with self.book.reading() as store:
            return bool(store.query(f"SELECT {any_of}", name, name, name)[0][0])

    def hashed(self, text: bytes) -> str:
        """A hash that nobody can check a guess against without the book's pepper."""
        return hmac.digest(self.pepper, text, "sha256")[:16].hex()

    def close(self) -> None:
        """Decide what is waiting. The book stays open."""
        if self._budgets:
            self._budgets.close()


def _origin(url: str) -> str:
    """As a browser writes it, so that it matches the Host header and what a wallet expects."""
    parts = urlsplit(url.lower())
    plain = parts.path in ("", "/") and not (parts.query or parts.fragment or "@" in parts.netloc)
    if parts.scheme not in ("http", "https") or not parts.hostname or not plain:
        raise BadInput("the public URL must look like https://HOST, with no path")
    usual = ":443" if parts.scheme == "https" else ":80"
    return f"{parts.scheme}://{parts.netloc.removesuffix(usual)}"
