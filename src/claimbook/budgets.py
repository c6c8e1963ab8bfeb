"""Budgets in people's terms: amounts in whole tokens, and expiries such as `30d`."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple, Self

from claimbook.bridge.abi import parse_address
from claimbook.bridge.nodes.tokens import LONGEST_SYMBOL, MOST_DECIMALS
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.money import Amount, Token
from claimbook.bridge.parties.times import parse_deadline
from claimbook.bridge.sending.mandates import party_name
from claimbook.ledger import assets
from claimbook.ledger.assets import Asset
from claimbook.ledger.book import Book
from claimbook.ledger.budgets import deadlines, deciding, state
from claimbook.ledger.budgets.decisions import Denied
from claimbook.ledger.budgets.desk import LARGEST_BATCH, Desk
from claimbook.ledger.budgets.receipts import Receipt
from claimbook.ledger.budgets.requests import Ask, Grant, Narrow, Reconcile, Request, Revoke, Share
from claimbook.ledger.budgets.state import Budget
from claimbook.ledger.errors import BadInput
from claimbook.meter import Meter

if TYPE_CHECKING:
    from claimbook.bridge.parties.agreements import Agreement
    from claimbook.bridge.sending.operations import Operation
    from claimbook.bridge.sending.sender import Sender

Expiry = str | timedelta | datetime
"""A duration from now, a day or a time."""


class Hired(NamedTuple):
    """A hire, and the receipts for the steps that its hold has taken."""

    operation: "Operation"
    receipts: list[Receipt]


def found(book: Book, key: Key, operators: Sequence[str]) -> None:
    """Give a book the key that signs its receipts, and the addresses of two or more operators."""
    addresses = list(map(parse_address, operators))
    with book.writing() as writer:
        deciding.found(writer, key.address, addresses)


class Budgets:
    """A book's budgets, for whoever holds its key. Threads and tasks may share it.

    Each change returns its receipt, or raises `Denied`. It is made in the name of the book's key
    unless `by` names someone else. With a `key`, making it again returns the first outcome.
    """

    def __init__(self, book: Book, key: Key, clock: Callable[[], float] = time.time) -> None:
        self.book, self.desk = book, Desk(book, key.signer, clock)
        self._address, self._clock = key.address, clock

    def grant(
        self,
        asset: Asset,
        ceiling: Amount,
        *,
        spender: str,
        meter: str,
        expires: Expiry,
        calls: int | None = None,
        by: str | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Make a budget, whose id is the receipt's position. A new asset is registered for good."""
        asset_id, asset = self._find(asset)
        terms = (
            _units(Token.of(asset), ceiling),
            party_name(spender),
            party_name(meter),
            self._time(expires),
        )
        if asset_id is None:
            self._ask(Grant(0, *terms, calls), by, key)  # bad input must register nothing
            with self.book.writing() as writer:
                asset_id = self._find(asset)[0] or assets.register(writer, asset, self._address)
        return self.decide(Grant(asset_id, *terms, calls), by=by, key=key)

    def share(
        self,
        budget: int,
        ceiling: Amount,
        *,
        spender: str,
        expires: Expiry | None = None,
        calls: int | None = None,
        by: str | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Make a child out of what a budget has available. Its id is the receipt's position."""
        units = _units(self.token(budget), ceiling)
        until = None if expires is None else self._time(expires)
        return self.decide(Share(budget, units, party_name(spender), until, calls), by=by, key=key)

    def narrow(
        self,
        budget: int,
        *,
        ceiling: Amount | None = None,
        expires: Expiry | None = None,
        calls: int | None = None,
        by: str | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Lower a budget's ceiling, bring its expiry forward, or allow it fewer calls."""
        if ceiling is None and expires is None and calls is None:
            raise BadInput("say what to narrow: the ceiling, the expiry or the calls")
        units = None if ceiling is None else _units(self.token(budget), ceiling)
        until = None if expires is None else self._time(expires)
        return self.decide(Narrow(budget, units, until, calls), by=by, key=key)

    def revoke(
        self, budget: int, *, by: str | None = None, key: str | None = None
    ) -> list[Receipt]:
        """End a budget and all below it. What is spent or held stays so, and the rest returns."""
        first = self.desk.decide(self._ask(Revoke(budget), by, key))
        if first.outcome.refused != "revoked":
            first.accepted()
        # Its descendants are stopped now, and can have no more children. This frees their money.
        with self.book.reading() as store:
            below = [each.id for each in state.descendants(store, budget) if not each.revoked]
        receipts = [first if below else first.accepted()]
        for start in range(0, len(below), LARGEST_BATCH):
            asks = [Ask(first.actor, Revoke(each)) for each in below[start : start + LARGEST_BATCH]]
            receipts += self.desk.submit(asks).result()
        return receipts

    def reconcile(self, hold: int, cost: Amount, *, key: str | None = None) -> Receipt:
        """Report, as its meter, the cost of a hold whose outcome was not known in time."""
        with self.book.reading() as store:
            meter = self.meter(state.hold(store, hold).budget)
        return self.decide(Reconcile(hold, _units(meter.token, cost)), by=meter.name, key=key)

    def hire(
        self,
        sender: "Sender",
        budget: int,
        job: "Agreement",
        *,
        spender: str,
        key: str | None = None,
    ) -> Hired:
        """Have the sender lock a job out of a hiring budget. Hiring it again changes nothing."""
        try:
            operation = sender.hire(budget, job, spender=spender, key=key)
        except Denied as denial:
            raise Denied(*self.desk.receipts([denial.decision.position])) from None
        return Hired(operation, self.receipts(operation.hold or 0))

    def receipts(self, hold: int) -> list[Receipt]:
        """A receipt for each step of a hold, also those taken at a deadline or by the sender."""
        with self.book.reading() as store:
            steps = state.hold(store, hold).steps
        return self.desk.receipts(steps)

    def decide(self, request: Request, *, by: str | None = None, key: str | None = None) -> Receipt:
        """Make any request, except to lift the freeze of a restore: `book confirm` does that."""
        return self.desk.decide(self._ask(request, by, key)).accepted()

    def meter(self, budget: int) -> Meter:
        """The meter of a budget."""
        return Meter(self.desk, budget, self.show(budget).meter, self.token(budget))

    def show(self, budget: int) -> Budget:
        """A budget's limits and totals, in minor units."""
        with self.book.reading() as store:
            return state.budget(store, budget)

    def token(self, budget: int) -> Token:
        """What a budget's amounts are in."""
        with self.book.reading() as store:
            return Token.of(assets.registry(store)[state.budget(store, budget).asset])

    def sweep(self) -> list[Receipt]:
        """Apply the deadlines that have passed. Every other decision does this along the way."""
        receipts: list[Receipt] = []
        while True:
            with self.book.writing() as writer:
                made = deadlines.sweep(writer, self._clock())
            receipts += self.desk.receipts([each.position for each in made]) if made else []
            if len(made) < deadlines.AT_ONCE:
                return receipts

    def close(self) -> None:
        """Finish what is waiting. The book stays open."""
        self.desk.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, request: Request, by: str | None, key: str | None) -> Ask:
        return Ask(self._address if by is None else party_name(by), request, key)

    def _time(self, expires: Expiry) -> int:
        return parse_deadline(expires, int(self._clock()))

    def _find(self, given: Asset) -> tuple[int | None, Asset]:
        """An asset's id if it has one, and the asset as the registry has it or would take it."""
        token = parse_address(given.token)
        if not 0 <= given.chain < 2**63:
            raise BadInput(f"{given.chain} is not a chain's id")
        with self.book.reading() as store:
            asset_id = assets.ids(store, given.chain, [token]).get(token)
            known = assets.registry(store)[asset_id] if asset_id else None
        if known is None:
            # The registry is for good, and a deposit of this token will be shown as it says.
            if given.decimals not in range(MOST_DECIMALS + 1):
                raise BadInput(
                    f"{token} is new to the book: give its decimals, 0 to {MOST_DECIMALS}"
                )
            if len(symbol := given.symbol or "") > LONGEST_SYMBOL or not symbol.isprintable():
                raise BadInput(f"a symbol is at most {LONGEST_SYMBOL} printable characters")
            return None, Asset(given.chain, token, given.symbol, given.decimals)
        if given.decimals not in (None, known.decimals):
            raise BadInput(f"the book has {known.decimals} decimals for {token}")
        return asset_id, known


def _units(token: Token, amount: Amount) -> str:
    return f"{token.units(amount):d}"
