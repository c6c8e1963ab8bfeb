"""A chain for each module, and a real MCP client on the real command."""

import itertools
import json
import sys
import time
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client as McpClient
from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client

import servers
import worlds
from claimbook import (
    Book,
    Escrow,
    GasLimits,
    Mandate,
    Offer,
    Sender,
    hiring_grant,
)
from claimbook.bridge.syncing.sync import Bridge
from claimbook.budgets import found
from claimbook.ledger.assets import Asset
from claimbook.ledger.budgets import state
from claimbook.ledger.records import history
from claimbook.service.parts import Service
from claimbook.service.server import serving
from proxy import proxy
from worlds import USDC

NAMES = (
    "funder",
    "agent",
    "verifier",
    "arbiter",
    "stranger",
    "gasless",
    "sender",
    "notary",
    "a",
    "b",
)
SECRETS = {name: f"a{number:x}" * 32 for number, name in enumerate(NAMES)}
NODE_SECRET = "0dd5ec2e7ofthenode0123456789abcd"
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


class World(worlds.World):
    """The chain, and each name's address."""

    def fund(self, reference, symbol="USDC", by="funder"):
        """A deposit of 10,000 in a new token."""
        token = self.new_token(symbol)
        self.poke(token, "mint", getattr(self, by), 10_000 * USDC)
        return self.client(by).deposit(token, "10000", reference=reference)

    def offer(self, **changes):
        usual = {"reference": f"job {next(self.count)}", "beneficiary": self.agent, "amount": "20"}
        return usual | {"deadline": "30d", "verifier": self.verifier, "silence": "pays"} | changes

    def lock(self, deposit=None, folder=None, **changes):
        funder = self.client("funder", folder=folder or self.folder)
        return funder.lock(deposit or self.march, Offer(**self.offer(**changes)))

    def mine(self, blocks=3):
        self.anvil.await_mining()
        self.anvil.call("anvil_mine", blocks)

    def height(self):
        self.anvil.await_mining()
        return self.anvil.height()

    def records(self):
        """What callers have caused: the book's own following of the chain is left out."""
        with self.book.reading() as store:
            return [r for r in history(store) if r.actor in self.callers and r.sequence is None]

    def budget(self, spender, ceiling="5"):
        asset = Asset(31337, self.usdc, "USDC", 6)
        terms = {"spender": spender, "meter": "gateway", "expires": "30d"}
        return self.service.budgets.grant(asset, ceiling, **terms).position

    def mandate(self, spender):
        """A budget of 100 to hire with."""
        with self.book.reading() as store:
            place = {"book": state.keyring(store).book, "chain": 31337, "escrow": self.escrow}
        limits = {"ceiling": 100 * USDC, "expires": int(time.time()) + 90 * DAY}
        jobs = {"deposit": self.march, "verifiers": [self.verifier], "longest_job": 60 * DAY}
        signed = Mandate(**place | limits | jobs, spender=spender).signed(self.keys["funder"])
        ask = hiring_grant(self.book, self.node, signed)
        return self.service.budgets.desk.decide(ask).accepted().position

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


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with servers.anvil() as anvil, proxy(anvil.url) as faulty:
        home = tmp_path_factory.mktemp("agent")
        world = World(anvil, SECRETS, home / "jobs")
        world.home, world.count = home, itertools.count()
        world.faulty, world.rpc = faulty, f"{faulty.url}/v2/{NODE_SECRET}"
        world.poke(world.usdc, "mint", world.funder, 10_000 * USDC)
        world.march = world.client("funder").deposit(world.usdc, "10000", reference="march").id
        yield world


@pytest.fixture(scope="module")
def agent(world):
    """An agent with a node and a key, and no service."""
    line = "--rpc {rpc} --escrow {escrow} --accept {usdc} --trust {verifier}"
    with world.model(line, key=SECRETS["agent"]) as model:
        yield model


@pytest.fixture(scope="module")
def served(world):
    """The world, with a service at `url` that decides budgets, hires out of "march" and relays."""
    world.client("funder").appoint(world.march, world.sender)
    world.callers = world.agent, world.gasless, "bot"
    bridge, keys = Bridge(world.node, world.escrow), world.keys
    with Book.open(str(world.home / "book.db"), create=True) as book:
        found(book, keys["notary"], [world.a, world.b])
        world.mine()
        bridge.sync(book)
        escrow, limits = Escrow(world.node, world.escrow), GasLimits(daily_gas=10**18)
        sender = Sender(
            book, escrow, keys["sender"], funders=[world.funder], limits=limits, keeper=False
        )
        world.book = book
        world.service = Service(
            book, [bridge], book_key=keys["notary"], sender_for=lambda _: sender, interval=0.1
        )
        with serving(world.service) as world.url:
            yield world
