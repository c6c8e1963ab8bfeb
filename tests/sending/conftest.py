"""One node for all the sender's tests, put back after each, and a book with a hiring budget."""

import time
from pathlib import Path

import pytest

import servers
import worlds
from claimbook import (
    Book,
    Escrow,
    GasLimits,
    Mandate,
    Node,
    Offer,
    Sender,
    hiring_grant,
)
from claimbook.bridge.checking.audit import Audit
from claimbook.bridge.nodes.node import Patience
from claimbook.bridge.parties.times import DAY
from claimbook.bridge.sending import attempts, operations
from claimbook.bridge.syncing.sync import Bridge
from claimbook.budgets import Budgets, found
from claimbook.ledger.budgets import state
from claimbook.ledger.records import history
from proxy import proxy
from worlds import USDC

NAMES = "funder", "agent", "verifier", "stranger", "manager", "boss", "notary", "ann", "ben"
SECRETS = {name: f"{number:02x}" * 32 for number, name in enumerate(NAMES, 1)}


class World(worlds.World):
    """The chain, a book, and each name's address. `manager` is the sender, and `boss` hires."""

    def now(self):
        return time.time() + self.skew

    def wait(self, seconds):
        self.skew += seconds
        super().wait(seconds)

    def mine(self, blocks=1):
        self.anvil.await_mining()
        self.anvil.call("anvil_mine", blocks)

    def hold_back(self):
        """From now on, transactions wait in the pool until a block is mined."""
        self.anvil.call("evm_setAutomine", False)

    def drop(self):
        self.anvil.call("anvil_dropAllTransactions")

    def sync(self):
        self.mine(3)
        self.bridge.sync(self.book)

    def conclude(self, sender):
        """Mine what is waiting, let the sender see that, and let it become final."""
        self.mine()
        moved = sender.tick()
        self.sync()
        return moved + sender.tick()

    def sender(self, node=None, book=None, keeper=False, **limits):
        return Sender(
            book or self.book,
            Escrow(node or self.node, self.escrow),
            self.keys["manager"],
            funders=[self.funder],
            limits=GasLimits(**{"daily_gas": 10**18} | limits),
            keeper=keeper,
            clock=self.now,
        )

    def offer(self, reference="logo", **changes):
        usual = {"beneficiary": self.agent, "amount": "60", "deadline": "3d"}
        judging = {"verifier": self.verifier, "silence": "pays"}
        return Offer(reference=reference, **usual | judging | changes)

    def hire(self, sender, reference="logo", **changes):
        job = sender.draft(self.march, self.offer(reference, **changes))
        operation = sender.hire(self.budget, job, spender=self.boss)
        self.anvil.await_mining()
        return job, operation

    def mandate(self, **changes):
        with self.book.reading() as store:
            name = state.keyring(store).book
        place = {"book": name, "chain": 31337, "escrow": self.escrow, "deposit": self.march}
        limits = {"ceiling": 100 * USDC, "expires": int(self.now()) + 90 * DAY}
        jobs = {"verifiers": [self.verifier], "longest_job": 30 * DAY}
        return Mandate(**place | limits | jobs | {"spender": self.boss} | changes)

    def grant(self, mandate):
        ask = hiring_grant(self.book, self.node, mandate)
        return self.budgets.desk.decide(ask).accepted().position

    def law(self, budget=None):
        """In whole tokens: committed, released, and still held."""
        it = self.budgets.show(budget or self.budget)
        return it.committed / USDC, it.released / USDC, (it.outstanding + it.retained) / USDC

    def locked(self):
        return self.client("funder").escrow.deposit(self.march).locked / USDC

    def sent(self):
        return self.sent_by(self.manager)

    def attempts(self, operation):
        with self.book.reading() as store:
            return attempts.of(store, operation.id)

    def operations(self):
        with self.book.reading() as store:
            return operations.select(store, "id > 0 ORDER BY id")

    def findings(self, change=lambda records: records):
        """What a replay finds in the history, which a test may change on its way there."""
        with self.book.reading() as store:
            audit = Audit(store)
            audit.run(change(history(store)))
            audit.finish()
        return list(map(str, audit.findings.kept))


@pytest.fixture(scope="package")
def _chain():
    with servers.anvil() as anvil:
        world = World(anvil, SECRETS, Path("jobs"))
        world.poke(world.usdc, "mint", world.funder, 1000 * USDC)
        world.march = world.client("funder").deposit(world.usdc, "300", reference="march").id
        world.client("funder").appoint(world.march, world.manager)
        world.bridge = Bridge(world.node, world.escrow)
        yield world


@pytest.fixture
def world(_chain, book_url, tmp_path, monkeypatch):
    """A deposit of 300 that the sender manages, and a budget of 100 to hire out of it.

    Whatever a test does, the history must replay with no finding afterwards.
    """
    monkeypatch.chdir(tmp_path)
    world = _chain
    world.skew, world.url = 0, book_url
    with world.anvil.undone(), Book.open(book_url, create=True) as world.book:
        found(world.book, world.keys["notary"], [world.ann, world.ben])
        with Budgets(world.book, world.keys["notary"], world.now) as world.budgets:
            world.sync()
            world.sender()
            world.budget = world.grant(world.mandate().signed(world.keys["funder"]))
            yield world
        assert world.findings() == []


@pytest.fixture
def faulty(world):
    """A proxy whose faults a test sets, and as `node` a way through it that gives up quickly."""
    with proxy(world.anvil.url) as server:
        server.node = Node(server.url, Patience(first_pause=0, tries=2))
        yield server


@pytest.fixture
def environment(world):
    """What a command needs to know of the world."""
    return {
        "CLAIMBOOK_RPC": world.anvil.url,
        "CLAIMBOOK_ESCROW": world.escrow,
        "CLAIMBOOK_BOOK": world.url,
        "CLAIMBOOK_FUNDER": world.funder,
        "CLAIMBOOK_DAILY_GAS": "1",
        "CLAIMBOOK_SENDER_KEY": SECRETS["manager"],
        "CLAIMBOOK_BOOK_KEY": SECRETS["notary"],
    }


@pytest.fixture
def run(environment, monkeypatch, claimbook):
    """Run a command, with a party's key if one is named."""

    def run(line, by=None, status=0):
        for name, value in (environment | {"CLAIMBOOK_KEY": SECRETS.get(by, "")}).items():
            monkeypatch.setenv(name, value)
        ran = claimbook(*line.split(), status=status)
        return ran.err if status else ran.json if "--json" in line else ran.out

    return run
