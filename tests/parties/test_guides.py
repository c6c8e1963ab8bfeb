"""The manual's examples, run as they stand: shell blocks by bash, and Python blocks by `exec`."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from eth_account import Account
from eth_utils import keccak

import servers
from claimbook import Book, Bridge, Escrow, GasLimits, Key, Sender, Service, serving
from claimbook.cli import main
from manual import blocks
from toolchain import ROOT

# Bash hands each `claimbook` command to this process, which saves seconds of imports a command.
SHELL = """
set -eu
exec 3>&1 >&2
claimbook() {
    printf '%s\\0' "$@" > .arguments; env -0 > .environment
    echo >&3; read -r; cat .output
}
"""
ENDLESS = {"serve", "--follow", "--every"}


def words(file):
    return Path(file).read_text().split("\0")[:-1]


def take_environment():
    os.environ.clear()
    os.environ.update(each.split("=", 1) for each in words(".environment"))


class Reader:
    """Someone who types the examples, waits for finality, and sends each new key some ether."""

    def __init__(self, anvil, capsys):
        self.anvil, self.capsys, self.said = anvil, capsys, ""

    def follow(self, page, only=("sh", "python"), *, start="", **names):
        """Run a page's blocks in order. Returns what its Python has named."""
        for language, code in blocks(page, *only, start=start):
            if language == "python":
                exec(code, names)
                self.anvil.finalize()
            elif re.search(r"\bclaimbook\b|^export", code):
                self.type(code)
        return names

    def type(self, code):
        script = f"{SHELL}\n{code}\nenv -0 > .environment"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen(["bash", "-c", script], **pipes) as bash:
            for _ in bash.stdout:
                take_environment()
                Path(".output").write_text(self._command(words(".arguments")))
                bash.stdin.write(b"\n")
        assert bash.returncode == 0, code
        take_environment()

    def _command(self, arguments):
        arguments += {"serve": ["--port", "0"], "sender": ["--once"]}.get(arguments[0], [])
        # What runs until it is stopped is told to stop as soon as it listens for that.
        listen = (
            (lambda number, stop: stop(number, None)) if ENDLESS & {*arguments} else mock.Mock()
        )
        self.capsys.readouterr()
        with mock.patch.object(signal, "signal", listen), pytest.raises(SystemExit) as end:
            main(arguments)
        self.said, errors = self.capsys.readouterr()
        assert end.value.code == 0, (arguments, self.said, errors)
        for keystore in Path().glob("keys/*.json"):
            self.anvil.call("anvil_setBalance", address_in(keystore), hex(10**20))
        self.anvil.finalize()
        return self.said


def address_in(keystore):
    return "0x" + json.loads(Path(keystore).read_text())["address"]


@pytest.fixture
def reader(world, capsys, monkeypatch):
    encrypt = Account.encrypt  # scrypt would take a second for each use of a keystore
    monkeypatch.setattr(Account, "encrypt", lambda *given, **_: encrypt(*given, "pbkdf2", 2))
    keys = {"FUNDER_KEY": "01" * 32, "AGENT_KEY": "02" * 32, "VERIFIER_KEY": "03" * 32}
    with mock.patch.dict(os.environ, keys, RPC_URL=world.anvil.url):
        yield Reader(world.anvil, capsys)


@pytest.fixture
def funded(reader, world):
    """The reader has a chain to practise on, and has locked the funders' jobs."""
    reader.follow("practice.md")
    os.environ["SAFE"] = world.stranger
    world.poke(os.environ["USDC"], "mint", world.stranger, 300 * 10**6, abi="TestToken")
    reader.follow("funders.md", start="## Pay for a job")
    return reader


@contextmanager
def service(world):
    """What `claimbook serve` runs in this folder, with a sender for the funder."""
    book_key, sender_key = (
        Key.from_keystore(f"keys/{name}.json", os.environ["CLAIMBOOK_PASSWORD"])
        for name in ("book", "sender")
    )
    escrow = Escrow(world.node, os.environ["ESCROW"])
    bridge = Bridge(world.node, escrow.address)
    with Book.open("claimbook.db") as book:
        sender = Sender(book, escrow, sender_key, funders=[world.funder], limits=GasLimits(10**18))
        parts = Service(book, [bridge], book_key=book_key, sender_for=lambda _: sender)
        with serving(parts) as os.environ["SERVICE_URL"]:
            yield


def test_a_funder_sets_up(reader, world):
    os.environ.update(ESCROW=world.escrow, CLAIMBOOK_PASSWORD="sesame")
    reader.type(blocks("funders.md", "sh")[0][1] + "claimbook key address")
    assert reader.said.strip().lower() == address_in("funder.json").lower()


def test_from_a_deposit_to_an_audit(funded, world):
    funded.follow("agents.md")
    held = [world.ask(os.environ["USDC"], "balanceOf", who) for who in (world.agent, world.funder)]
    assert held == [200 * 10**6, 999_687_500_000]

    for page in "operators.md", "nodes.md", "statements.md":
        funded.follow(page)
    os.environ["BOOK_ADDRESS"] = address_in("keys/book.json")
    assert funded.follow("auditors.md")["result"].verdict == "ok"

    os.environ["DATABASE_URL"] = "moved.db"
    funded.follow("backups.md")
    funded.follow("book.md")
    funded.type("claimbook reconcile --book moved.db --json")
    assert [each["paid"] for each in json.loads(funded.said)["deposits"]] == ["200000000", "0"]


def test_a_budget_is_metered_here_and_through_the_service(funded, world):
    funded.follow("budgets.md", ask_model=lambda _: SimpleNamespace(cost="0.21"))
    ((_, session),) = blocks("budgets.md", "console")
    command, _, *shown = session.splitlines()
    funded.type(command.removeprefix("$ "))
    assert funded.said.splitlines()[-len(shown) :] == shown

    funded.follow("mcp.md")
    funded.type("export CLAIMBOOK_KEYSTORE=agent.json; claimbook sync")
    with service(world):
        funded.follow("service.md")
    assert "claimed 200 TEST" in funded.said
    funded.type("claimbook budget show 3")
    assert "committed 0.42" in funded.said


def test_the_sender_hires_and_a_meter_claims(funded, world):
    start, mandate, bind, claim = (code for _, code in blocks("sender.md", "sh"))
    funded.type(start + mandate)
    operation = funded.follow("sender.md", ["python"], budget=budget_in(funded))["operation"]
    assert operation.hold

    funded.type(bind)
    ((_, metering),) = blocks("budgets.md", "python")
    model = {"ask_model": lambda _: SimpleNamespace(cost="0.21")}
    exec(metering.replace("meter(3)", f"meter({budget_in(funded)})"), model)
    funded.type(claim)
    assert "claimed 0.21 TEST" in funded.said


def budget_in(reader):
    return int(re.match(r"Budget (\d+)", reader.said)[1])


@pytest.mark.usefixtures("postgres")
def test_a_book_on_two_hosts_outlives_its_primary(reader, world):
    """The page's other blocks are how `servers` makes a standby."""
    _, (_, serve) = blocks("standby.md", "sh")
    os.environ["ESCROW"] = world.escrow
    with servers.postgres() as primary, servers.postgres(primary) as standby:
        primary.sql("CREATE ROLE claimbook LOGIN")
        primary.sql("CREATE DATABASE book OWNER claimbook")
        hosts = ",".join(f"{servers.LOOPBACK}:{each.port}" for each in (primary, standby))
        serve = serve.replace("db1,db2", hosts)
        book = serve[serve.index("--book") :]
        reader.type(f"{serve}claimbook sync --rpc $RPC_URL --escrow $ESCROW {book}")
        primary.crash()
        standby.promote()
        reader.type(f"{serve}claimbook reconcile --rpc $RPC_URL --json {book}")
    report = json.loads(reader.said)
    assert (report["verdict"], [each["id"] for each in report["deposits"]]) == ("ok", [world.march])


def test_the_journal_folds_as_the_page_says(reader, world):
    fold = reader.follow("escrow.md", keccak=keccak)["fold"]
    query = {"address": world.escrow, "fromBlock": "0x0"}
    world.client("funder").withdraw("march", "1")
    head = bytes(32)
    for log in world.anvil.call("eth_getLogs", query):
        topics = bytes.fromhex("".join(topic[2:] for topic in log["topics"]))
        head = fold(head, topics, bytes.fromhex(log["data"][2:]), int(log["blockNumber"], 16))
    assert int.from_bytes(head[22:28]) == 2


def test_no_page_with_examples_is_left_out():
    followed = set(re.findall(r'"([\w-]+\.md)"', Path(__file__).read_text()))
    for page in (ROOT / "docs").glob("*.md"):
        examples = [code for _, code in blocks(page.name, "sh", "python") if "claimbook" in code]
        assert not examples or page.name in followed, page.name
