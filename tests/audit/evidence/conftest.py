"""An operator with a book of events and holds, who can also forge its past."""

import shutil
import sqlite3
from contextlib import ExitStack, closing
from types import SimpleNamespace

import msgspec
import pytest

import servers
import workload
from claimbook import Book, Key, Node, Wallet, anchor, deploy, export
from claimbook.bridge.checking import rotation
from claimbook.bridge.syncing.sync import sync
from claimbook.budgets import found
from claimbook.ledger import assets, evidence
from claimbook.ledger.budgets.desk import Desk
from claimbook.ledger.budgets.requests import Ask, Dispatch, Grant, Reconcile, Reserve
from claimbook.ledger.records import EMPTY, Head

NAMES = "first", "second", "third", "ann", "bob", "forger"
SECRETS = {name: f"{number:02x}" * 32 for number, name in enumerate(NAMES, 0xA1)}
KEYS = {name: Key(secret) for name, secret in SECRETS.items()}


class Operator:
    """A book, and the key that is in force."""

    def __init__(self, world, book, key="first"):
        self.world, self.book, self.key = world, book, key

    def found(self, operators=("ann", "bob")):
        found(self.book, KEYS[self.key], [KEYS[name].address for name in operators])
        with self.book.writing() as writer:
            asset = assets.register(writer, assets.Asset(1, "0x" + "11" * 20, "USD", 6), "funder")
        self.budget = self.ask(Grant(asset, "1000", "agent", "meter", 2**32)).position

    def ask(self, request, key=None):
        with Desk(self.book, KEYS[self.key].signer) as desk:
            return desk.decide(Ask("meter", request, key))

    def spend(self, cost):
        """Make one call, and return its three receipts."""
        hold = self.ask(Reserve(self.budget, "60", 3600)).accepted()
        steps = Dispatch(hold.position), Reconcile(hold.position, str(cost))
        return [hold, *map(self.ask, steps)]

    def anchor(self, log=None):
        return anchor(self.book, Wallet(self.world.node, KEYS[self.key]), log or self.world.log)

    def rotate(self, key, *, anchored=True):
        rotation.rotate(self.book, KEYS[key].address, signer=KEYS[self.key].signer)
        if anchored:
            rotation.hand_over(self.book, KEYS[self.key], [self.world.node])
        self.key = key

    def export(self, folder="package", **options):
        export(self.book, folder, KEYS[self.key].signer, **options)
        return folder


@pytest.fixture(scope="package")
def _world(tmp_path_factory):
    with servers.anvil() as anvil:
        played, node = workload.play(anvil.url, 60, seed=3), Node(anvil.url)
        world = SimpleNamespace(anvil=anvil, node=node, rpc=anvil.url, escrow=played.escrow)
        world.keys, world.secrets = KEYS, SECRETS
        for name, key in KEYS.items():
            setattr(world, name, key.address)
            anvil.call("anvil_setBalance", key.address, hex(10**21))
        world.log, world.other_log = (
            deploy(node, KEYS["ann"], contract="anchor-log", another=True) for _ in range(2)
        )
        world.synced = tmp_path_factory.mktemp("synced") / "book.db"
        with Book.open(world.synced, create=True) as book:
            sync(book, node, played.escrow)
        yield world


@pytest.fixture
def world(_world, tmp_path, monkeypatch):
    """A chain with an escrow and two empty anchor logs, and each name's address."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAIMBOOK_BOOK_KEY", SECRETS["first"])
    with _world.anvil.undone():
        yield _world


@pytest.fixture
def operate(world):
    """Opens a book of the chain's events under a name, or at a URL. It has no key yet."""
    with ExitStack() as books:

        def operate(name, key="first"):
            if "://" in name:
                book = books.enter_context(Book.open(name, create=True))
                sync(book, world.node, world.escrow)
            else:
                book = books.enter_context(Book.open(shutil.copy(world.synced, name)))
            return Operator(world, book, key)

        yield operate


@pytest.fixture
def operator(operate):
    """Its book is book.db, with the first key, a budget of 1,000, and one call that cost 21."""
    operator = operate("book.db")
    operator.found()
    operator.receipts = operator.spend(21)
    return operator


@pytest.fixture
def fork(world):
    """Copies an operator's book as it stands to fork.db, which can then go another way."""
    with ExitStack() as books:

        def fork(operator):
            with closing(sqlite3.connect(operator.book.name)) as source:
                source.execute("VACUUM INTO 'fork.db'")
            copy = Operator(world, books.enter_context(Book.open("fork.db")), operator.key)
            copy.budget = operator.budget
            return copy

        yield fork


@pytest.fixture
def repackage():
    """Writes records as a package, with their positions and hashes worked out afresh."""

    def repackage(folder, records, key=None):
        head, chained = EMPTY, []
        for position, old in enumerate(records, 1):
            record = msgspec.structs.replace(old, position=position)
            record.hash = record.hash_after(head.hash)
            head = Head(position, record.hash)
            chained.append(record)
        evidence.write(folder, evidence.Manifest.of(head, key and KEYS[key].signer), chained)
        return folder

    return repackage
