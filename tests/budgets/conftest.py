"""A book with keys, an asset and a clock that only a test moves."""

import pytest

from claimbook import Asset, Book, Budgets, Key, found
from claimbook.ledger import assets
from claimbook.ledger.budgets import deadlines, state
from claimbook.ledger.budgets.deciding import decide
from claimbook.ledger.budgets.keys import release_message
from claimbook.ledger.budgets.requests import (
    Ask,
    Dispatch,
    Grant,
    Reconcile,
    Release,
    Reserve,
    Retain,
    Share,
)

KEY, ONE, TWO, THREE = (Key(bytes([n]) * 32) for n in range(1, 5))


class Office:
    """Amounts are minor units. Budgets are granted by `funder` to `agent`, under `meter`."""

    key = KEY
    operators = ONE.signer, TWO.signer, THREE.signer
    usd = Asset(1, "0x" + "aa" * 20, "USD", 2)

    def __init__(self, url):
        # Ahead of the machine's clock, which commands use, since a book's time never goes back.
        self.url, self.now = url, 4_000_000_000
        self.book = Book.open(url, create=True)
        found(self.book, KEY, [operator.address for operator in self.operators])
        with self.book.writing() as writer:
            self.asset = assets.register(writer, self.usd, "funder")

    def ask(self, actor, request, key=None):
        with self.book.writing() as writer:
            return decide(writer, [Ask(actor, request, key)], self.now)[0]

    def do(self, actor, request):
        return self.ask(actor, request).accepted()

    def refusal(self, actor, request):
        return self.ask(actor, request).outcome.refused

    def granting(self, ceiling=100, **changes):
        terms = {"spender": "agent", "meter": "meter", "expires": self.now + 1000} | changes
        return Grant(self.asset, str(ceiling), **terms)

    def grant(self, ceiling=100, **changes):
        return self.do("funder", self.granting(ceiling, **changes)).position

    def share(self, parent, ceiling, spender="child"):
        return self.do("agent", Share(parent, str(ceiling), spender)).position

    def hold(self, budget, amount, *steps):
        hold = self.do("meter", Reserve(budget, str(amount), 60)).position
        for step in steps:
            self.do("meter", step(hold))
        return hold

    def spend(self, budget, amount, cost):
        return self.do("meter", Reconcile(self.hold(budget, amount, Dispatch), str(cost))).outcome

    def retained(self, budget, amount):
        return self.hold(budget, amount, Dispatch, Retain)

    def releasing(self, hold, *signers):
        message = release_message(self.read(state.keyring), self.read(state.hold, hold))
        return Release(hold, tuple(each.sign(message) for each in signers))

    def sweep(self):
        with self.book.writing() as writer:
            return deadlines.sweep(writer, self.now)

    def read(self, function, *arguments):
        with self.book.reading() as store:
            return function(store, *arguments)

    def sql(self, statement, *parameters):
        with self.book.writing() as writer:
            return writer.store.query(statement, *parameters)

    def totals(self, budget):
        """Those of a budget's figures that are not zero."""
        row = self.read(state.budget, budget)
        names = set(state.AMOUNTS) - {"spent"}
        return {name: getattr(row, name) for name in names if getattr(row, name)}

    def state(self, hold):
        return self.read(state.hold, hold).state


@pytest.fixture
def office(book_url):
    """On each database."""
    with (office := Office(book_url)).book:
        yield office


@pytest.fixture
def local(tmp_path):
    """On SQLite alone, for what does not depend on the database."""
    with (office := Office(str(tmp_path / "book.db"))).book:
        yield office


@pytest.fixture
def budgets(local):
    with Budgets(local.book, KEY, lambda: local.now) as budgets:
        yield budgets
