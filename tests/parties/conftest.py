"""One node for all the parties' tests, put back after each, and a person at its command line."""

from types import SimpleNamespace

import pytest

import servers
from claimbook import Agreement, Client, Key, Node, Offer, Wallet, deploy
from claimbook.bridge.abi import contract
from proxy import proxy

NAMES = "funder", "agent", "verifier", "arbiter", "stranger", "gasless"


class World(SimpleNamespace):
    """The node, the escrow, two tokens, and each name's address."""

    def client(self, name, node=None, **options):
        return Client(node or self.node, self.escrow, self.keys[name], **options)

    def create(self, name, *arguments):
        data = contract(name).deployment(*arguments)
        return Wallet(self.node, self.keys["stranger"]).transact(None, data).contract_address

    def poke(self, name, address, function, *arguments, by="stranger"):
        data = contract(name).call(function, *arguments)
        assert not Wallet(self.node, self.keys[by]).transact(address, data).reverted

    def ask(self, token, function, *arguments):
        data = self.node.call(token, contract("UsdcLike").call(function, *arguments))
        return contract("UsdcLike").result(function, data)[0]

    def holds(self, address):
        return self.ask(self.usdc, "balanceOf", address) / 10**6

    def sent_by(self, address):
        return int(self.anvil.call("eth_getTransactionCount", address, "pending"), 16)

    def wait(self, hours):
        self.anvil.call("evm_increaseTime", int(hours * 3600))
        self.anvil.call("evm_mine")

    def offer(self, reference="logo", **changes):
        usual = {"beneficiary": self.agent, "amount": "200", "deadline": "3d"}
        judging = {"verifier": self.verifier, "silence": "pays"}
        return Offer(reference=reference, **usual | judging | changes)


@pytest.fixture(scope="package")
def _world():
    with servers.anvil("--hardfork", "prague") as anvil:
        keys = {name: Key(bytes([number]) * 32) for number, name in enumerate(NAMES, 1)}
        world = World(anvil=anvil, node=Node(anvil.url), keys=keys)
        for name, key in keys.items():
            setattr(world, name, key.address)
            if name != "gasless":
                anvil.call("anvil_setBalance", key.address, hex(10**21))
        world.escrow = deploy(world.node, keys["stranger"])
        world.usdc = world.create("UsdcLike", "USD Coin", "USDC", "2")
        world.odd = world.create("OddToken")
        world.poke("UsdcLike", world.usdc, "mint", world.funder, 1000 * 10**6)
        world.poke("OddToken", world.odd, "mint", world.funder, 1000 * 10**18)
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
def run(world, monkeypatch, claimbook):
    """Run a command with one name's key in the environment."""
    monkeypatch.setenv("CLAIMBOOK_RPC", world.anvil.url)
    monkeypatch.setenv("CLAIMBOOK_ESCROW", world.escrow)

    def run(name, line, *more):
        monkeypatch.setenv("CLAIMBOOK_KEY", f"{NAMES.index(name) + 1:02x}" * 32 if name else "")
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
