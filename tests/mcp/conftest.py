"""One chain for all these tests, and a real MCP client on the real command."""

import itertools
import json
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client as McpClient
from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client

import servers
from claimbook import (
    Book,
    Client,
    Escrow,
    Key,
    Limits,
    Mandate,
    Node,
    Offer,
    Sender,
    Wallet,
    deploy,
    hiring_grant,
)
from claimbook.bridge.abi import contract
from claimbook.bridge.syncing.sync import Bridge
from claimbook.budgets import found
from claimbook.ledger import credentials
from claimbook.ledger.assets import Asset
from claimbook.ledger.budgets import state
from claimbook.ledger.records import history
from claimbook.service.parts import Service
from claimbook.service.server import serving
from proxy import proxy

NAMES = "funder", "agent", "verifier", "arbiter", "stranger", "gasless", "sender", "book", "a", "b"
SECRETS = {name: f"a{number:x}" * 32 for number, name in enumerate(NAMES)}
NODE_SECRET = "0dd5ec2e7ofthenode0123456789abcd"
USDC = 10**6
DAY = 86_400


class Model:
    """What a model can do with a server, and all that it was told."""

    def __init__(self, portal, client):
        self.portal, self.client, self.told = portal, client, []
        self.tools = {tool.name: tool for tool in portal.call(client.list_tools).tools}

    def __call__(self, tool, **arguments):
        """A result, which the client has held against the tool's output schema."""
        result = self._call(tool, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def fails(self, tool, **arguments):
        """The kind of error, and its cause."""
        result = self._call(tool, arguments)
        assert result.is_error, result.content
        said = json.loads(result.content[0].text)
        return f"{said['error']}: {said['untrusted']['cause']}"

    def _call(self, tool, arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        self.told.append(result.model_dump_json())
        return result


class World(SimpleNamespace):
    """The chain, and each name's address."""

    def client(self, name, **options):
        return Client(self.node, self.escrow, self.keys[name], **{"folder": self.jobs} | options)

    def create(self, name, *arguments):
        data = contract(name).deployment(*arguments)
        return Wallet(self.node, self.keys["stranger"]).transact(None, data).contract_address

    def poke(self, token, function, *arguments):
        data = contract("UsdcLike").call(function, *arguments)
        assert not Wallet(self.node, self.keys["stranger"]).transact(token, data).reverted

    def fund(self, reference, symbol="USDC", by="funder"):
        """A deposit of 10,000 in a new token."""
        token = self.create("UsdcLike", "USD Coin", symbol, "2")
        self.poke(token, "mint", getattr(self, by), 10_000 * USDC)
        return self.client(by).deposit(token, "10000", reference=reference)

    def holds(self, address):
        return self.client("funder").escrow.balance(self.usdc, address) / USDC

    def offer(self, **changes):
        usual = {"reference": f"job {next(self.count)}", "beneficiary": self.agent, "amount": "20"}
        return usual | {"deadline": "30d", "verifier": self.verifier, "silence": "pays"} | changes

    def lock(self, deposit=None, folder=None, **changes):
        funder = self.client("funder", folder=folder or self.jobs)
        return funder.lock(deposit or self.march, Offer(**self.offer(**changes)))

    def mine(self, blocks=3):
        self.anvil.call("anvil_mine", blocks)

    def wait(self, seconds):
        self.anvil.call("evm_increaseTime", seconds)
        self.mine(1)

    def height(self):
        return int(self.anvil.call("eth_blockNumber"), 16)

    def records(self):
        """What callers have caused: the book's own following of the chain is left out."""
        with self.opened.reading() as store:
            return [r for r in history(store) if r.actor in self.callers and r.sequence is None]

    def issue(self, holder, scopes, kind="agent"):
        """A token's id, and the token."""
        now = int(time.time())
        with self.opened.writing() as writer:
            return credentials.issue(
                writer, kind, holder, scopes.split(), expires=now + 3600, by="test", now=now
            )

    def budget(self, spender, ceiling="5"):
        asset = Asset(31337, self.usdc, "USDC", 6)
        terms = {"spender": spender, "meter": "gateway", "expires": "30d"}
        return self.service.budgets.grant(asset, ceiling, **terms).position

    def mandate(self, spender):
        """A budget of 100 to hire with."""
        with self.opened.reading() as store:
            place = {"book": state.keyring(store).book, "chain": 31337, "escrow": self.escrow}
        limits = {"ceiling": 100 * USDC, "expires": int(time.time()) + 90 * DAY}
        jobs = {"deposit": self.march, "verifiers": [self.verifier], "longest_job": 60 * DAY}
        signed = Mandate(**place | limits | jobs, spender=spender).signed(self.keys["funder"])
        ask = hiring_grant(self.opened, self.node, signed)
        return self.service.budgets.desk.decide(ask).accepted().position

    def until(self, happened):
        """Wait for the service to see what the chain shows."""
        for _ in range(400):
            if found := happened():
                return found
            time.sleep(0.025)
        raise AssertionError("it did not happen")

    @contextmanager
    def model(self, line, *secrets, mode="auto", **variables):
        """Run the command. Afterwards, it must have kept its secrets and broken no framing."""
        log, strays = self.home / f"{next(self.count)}.log", []

        async def overhear(message):
            if isinstance(message, Exception):
                strays.append(message)

        command = StdioServerParameters(
            command=sys.executable,
            args=["-m", "claimbook", "mcp", *line.format_map(vars(self)).split()],
            env={f"CLAIMBOOK_{name.upper()}": value for name, value in variables.items()},
            cwd=self.home,
        )
        with log.open("w") as errors, start_blocking_portal() as portal:
            client = McpClient(stdio_client(command, errors), mode=mode, message_handler=overhear)
            with portal.wrap_async_context_manager(client) as connected:
                model = Model(portal, connected)
                yield model
        told = "".join([log.read_text(), *model.told, repr(model.tools)])
        assert [each for each in (*SECRETS.values(), NODE_SECRET, *secrets) if each in told] == []
        assert strays == []


@pytest.fixture(scope="package")
def world(tmp_path_factory):
    with servers.anvil() as anvil, proxy(anvil.url) as faulty:
        keys = {name: Key(secret) for name, secret in SECRETS.items()}
        world = World(anvil=anvil, node=Node(anvil.url), faulty=faulty, count=itertools.count())
        world.keys, world.secrets, world.home = keys, SECRETS, tmp_path_factory.mktemp("agent")
        world.jobs, world.rpc = world.home / "jobs", f"{faulty.url}/v2/{NODE_SECRET}"
        for name, key in keys.items():
            setattr(world, name, key.address)
            if name != "gasless":
                anvil.call("anvil_setBalance", key.address, hex(10**21))
        world.escrow = deploy(world.node, keys["stranger"])
        deposit = world.fund("march")
        world.march, world.usdc = deposit.id, deposit.token.address
        yield world


@pytest.fixture(scope="package")
def agent(world):
    """An agent with a node and a key, and no service."""
    line = "--rpc {rpc} --escrow {escrow} --accept {usdc} --trust {verifier} --timeout 1s"
    with world.model(line, key=SECRETS["agent"]) as model:
        yield model


@pytest.fixture(scope="package")
def served(world):
    """The world, with a service at `url` that decides budgets, hires out of "march" and relays."""
    world.client("funder").appoint(world.march, world.sender)
    world.callers = world.agent, world.gasless, "bot"
    bridge, keys = Bridge(world.node, world.escrow), world.keys
    with Book.open(str(world.home / "book.db"), create=True) as book:
        found(book, keys["book"], [world.a, world.b])
        world.mine()
        bridge.sync(book)
        escrow, limits = Escrow(world.node, world.escrow), Limits(daily_gas=10**18)
        sender = Sender(
            book, escrow, keys["sender"], funders=[world.funder], limits=limits, keeper=False
        )
        world.opened = book
        world.service = Service(
            book, [bridge], book_key=keys["book"], sender_for=lambda _: sender, interval=0.1
        )
        with serving(world.service) as world.url:
            yield world
