"""One played chain that no test changes, and a small one for each test that does."""

import itertools
import time
from typing import NamedTuple

import pytest

import servers
import workload
from claimbook.bridge.abi import contract, to_hex
from claimbook.bridge.journal import sequence_of
from claimbook.bridge.nodes import node as nodes
from claimbook.bridge.nodes.node import Node, Patience
from claimbook.bridge.syncing.cursor import Source, cursor
from claimbook.bridge.syncing.sync import sync
from claimbook.bridge.terms import Consent, deposit_id
from claimbook.ledger.book import Book
from node_faults import refolded
from proxy import proxy

CHAIN = 31337


class Played(NamedTuple):
    url: str
    anvil: servers.Anvil
    workload: workload.Played
    logs: list
    head: tuple
    """That of a book made from an honest node."""

    @property
    def escrow(self):
        return self.workload.escrow

    @property
    def source(self):
        return Source(CHAIN, self.escrow)

    def events_through(self, block):
        return sum(int(log["blockNumber"], 16) <= block for log in self.logs)

    def forged(self):
        """Its logs with the first altered and the rest refolded, and the head they lead to."""
        altered = self.logs[0] | {"data": self.logs[0]["data"][:-4] + "ffff"}
        return refolded([altered, *self.logs[1:]])

    def deposits(self):
        topic = to_hex(contract("Escrow").member("Deposited").topic)
        return [log["topics"][1] for log in self.logs if log["topics"][0] == topic]


class Stage:
    """An escrow and an odd token, with one funder who needs no key."""

    def __init__(self, anvil):
        self.anvil, self.url = anvil, anvil.url
        self.funder = anvil.call("eth_accounts")[0]
        self.escrow = self.create("Escrow")
        self.source = Source(int(anvil.call("eth_chainId"), 16), self.escrow)
        self._references = itertools.count(1)
        self.token = self.new_token()

    def create(self, name):
        return self.transact(None, contract(name).deployment())["contractAddress"]

    def new_token(self):
        token = self.create("OddToken")
        self.transact(token, contract("OddToken").call("mint", self.funder, 10**33))
        self.transact(token, contract("OddToken").call("approve", self.escrow, 10**33))
        return token

    def deposit(self, amount, token=None):
        ref = to_hex(next(self._references).to_bytes(32))
        call = contract("Escrow").call("deposit", token or self.token, amount, ref, Consent())
        self.transact(self.escrow, call)
        return deposit_id(*self.source, self.funder, ref)

    def transact(self, to, data):
        fields = {"from": self.funder, "to": to, "data": to_hex(data), "gas": hex(15_000_000)}
        receipt = self.anvil.call("eth_sendTransactionSync", fields)
        assert receipt["status"] == "0x1"
        return receipt


@pytest.fixture(autouse=True)
def _no_long_pauses(monkeypatch):
    monkeypatch.setattr(nodes, "Patience", lambda: Patience(first_pause=0.001))


@pytest.fixture(scope="session")
def played(tmp_path_factory):
    with servers.anvil() as anvil:
        play = workload.play(anvil.url, 300)
        with Book.open(tmp_path_factory.mktemp("clean") / "book.db", create=True) as book:
            assert sync(book, Node(anvil.url), play.escrow).posted == play.events
            head = book.head()
        logs = anvil.call("eth_getLogs", {"address": play.escrow, "fromBlock": "0x0"})
        yield Played(anvil.url, anvil, play, logs, head)


@pytest.fixture
def faulty(played):
    """A proxy in front of the played chain, with no faults yet."""
    with proxy(played.url) as node:
        yield node


@pytest.fixture
def dead_url():
    """Where nothing listens."""
    return f"http://{servers.LOOPBACK}:{servers.free_port()}"


@pytest.fixture
def stage(anvil):
    return Stage(anvil)


@pytest.fixture
def stage_on():
    return Stage


@pytest.fixture
def book(tmp_path):
    with Book.open(tmp_path / "book.db", create=True) as opened:
        yield opened


@pytest.fixture
def booked():
    """How many of an escrow's events a book holds."""
    return lambda book, source: sequence_of(cursor(book, source).mark)


@pytest.fixture
def claimbook_sync(claimbook):
    """Runs the command, and gives its status, its output and the lines of its errors."""

    def run(*options):
        status, out, err = claimbook("sync", *options)
        return status, out, err.splitlines()

    return run


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)

    return wait
