"""One node for all the parties' tests, put back after each, and a person at its command line."""

from pathlib import Path
from types import SimpleNamespace

import pytest

import servers
import worlds
from claimbook import Agreement, Node, Offer
from claimbook.bridge.abi import contract
from claimbook.bridge.parties import wallet
from proxy import proxy
from worlds import USDC

NAMES = "funder", "agent", "verifier", "arbiter", "stranger", "gasless"
SECRETS = {name: f"{number:02x}" * 32 for number, name in enumerate(NAMES, 1)}


class World(worlds.World):
    """The node, the escrow, two tokens, and each name's address."""

    def ask(self, token, function, *arguments):
        data = self.node.call(token, contract("UsdcLike").call(function, *arguments))
        return contract("UsdcLike").result(function, data)[0]

    def offer(self, reference="logo", **changes):
        usual = {"beneficiary": self.agent, "amount": "200", "deadline": "3d"}
        judging = {"verifier": self.verifier, "silence": "pays"}
        return Offer(reference=reference, **usual | judging | changes)


@pytest.fixture(scope="package")
def _world():
    with servers.anvil("--hardfork", "prague") as anvil:
        world = World(anvil, SECRETS, Path("jobs"))
        world.odd = world.create("OddToken")
        world.poke(world.usdc, "mint", world.funder, 1000 * USDC)
        world.poke(world.odd, "mint", world.funder, 1000 * 10**18, abi="OddToken")
        world.march = world.client("funder").deposit(world.usdc, "300", reference="march").id
        yield world


@pytest.fixture
def world(_world, tmp_path, monkeypatch):
    """The funder holds 700 USDC, and has 300 more in the deposit "march"."""
    monkeypatch.chdir(tmp_path)
    with _world.anvil.undone():
        yield _world


@pytest.fixture
def faulty(world):
    """A way to the node, as a `url` and as a `node`, whose `faults` a test can set."""
    with proxy(world.anvil.url) as server:
        server.node = Node(server.url)
        yield server


@pytest.fixture
def _idle_time(world, monkeypatch):
    """A wallet's time passes only as it sleeps, so its deadlines come in order on any machine."""
    slept = []

    def sleep(seconds):
        world.anvil.await_mining()
        slept.append(seconds)

    monkeypatch.setattr(wallet, "time", SimpleNamespace(monotonic=lambda: sum(slept), sleep=sleep))


@pytest.fixture
def run(world, monkeypatch, claimbook):
    """Run a command with one name's key in the environment."""
    monkeypatch.setenv("CLAIMBOOK_RPC", world.anvil.url)
    monkeypatch.setenv("CLAIMBOOK_ESCROW", world.escrow)

    def run(name, line, *more):
        monkeypatch.setenv("CLAIMBOOK_KEY", SECRETS[name] if name else "")
        return claimbook(*line.format_map(vars(world)).split(), *more)

    return run


@pytest.fixture
def lock(run):
    """Lock 200 for the agent from the command line, and return the job file's name."""

    def lock(options="", ref="logo", by="funder"):
        usual = "--beneficiary {agent} --amount 200 --deadline 3d --verifier {verifier}"
        ran = run(by, f"lock {{march}} --reference {ref} {usual} --silence pays --json {options}")
        assert ran.status == 0, ran.err
        file = ran.json["rows"][0]["file"]
        assert Agreement.read(file).reference == ref
        return file

    return lock
