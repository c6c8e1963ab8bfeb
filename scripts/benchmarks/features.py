"""Each feature, as it is asked for through each interface."""

import os
import shutil
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import urllib3
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from playwright.sync_api import sync_playwright

import claimbook
from benchmarks import runs
from benchmarks.chains import Chain
from benchmarks.shaping import AGENT, AGENT_SECRET, FUNDER
from claimbook.bridge.abi import contract
from claimbook.bridge.statements.tree import tree
from servers import Anvil
from workload import ETHER

PAGE = 20
"""Small enough that the small book fills a page too."""
CLAIMBOOK = sys.executable, "-m", "claimbook"

COMMANDS = {
    "help": "--help",
    "sync, nothing new": "sync --rpc {rpc} --escrow {escrow}",
    "reconcile, offline": "reconcile --offline",
    "reconcile, with the chain": "reconcile --rpc {rpc}",
    "export": "export {folder}/export",
    "verify": "verify {folder}/export --signer {signer}",
    "statement, a deposit": "statement --deposit {deposit}",
    "statement, a funder": "statement --funder {funder}",
    "statement, a payee": "statement --payee {agent}",
    "statement, a quiet month": "statement --funder {funder} --month 2099-01",
    "trial balance": "trial-balance",
    "tree": "tree",
    "review": "review",
    "work, all of it": "work {agent} --rpc {rpc}",
    "show a deposit": "show {deposit} --rpc {rpc} --escrow {escrow}",
    "show a budget": "budget show {budget}",
    "backup": "book backup {folder}/backup.db",
}
ROUTES = {
    "deposits": ("funder", "/api/deposits?limit={page}"),
    "show a deposit": ("funder", "/api/deposits/{deposit}"),
    "a deposit's history": ("funder", "/api/deposits/{deposit}/history?limit={page}"),
    "a deposit's jobs": ("funder", "/api/deposits/{deposit}/allocations?limit={page}"),
    "a deposit's open jobs": ("funder", "/api/deposits/{deposit}/open?limit={page}"),
    "an agent's jobs": ("agent", "/api/allocations?limit={page}"),
    "show a job": ("agent", "/api/allocations/{allocation}"),
    "work, a page": ("agent", "/api/work?limit={page}"),
    "work, a funder's page": ("funder", "/api/work?limit={page}"),
    "review": ("operator", "/api/review?limit={page}"),
    "statement, a quiet month": ("funder", "/api/statement?funder={funder}&month=2099-01"),
    "show a budget": ("agent", "/api/budgets/{budget}"),
    "status": ("operator", "/api/status"),
    "metrics": ("operator", "/metrics"),
}


@dataclass
class Case:
    """A book, its chain, and what the features are asked about."""

    chain: Chain
    location: str
    folder: Path
    secret: str
    ids: dict[str, Any] = field(default_factory=dict)
    tokens: dict[str, str] = field(default_factory=dict)

    @property
    def variables(self) -> dict[str, str]:
        """What points a command at it."""
        return {"CLAIMBOOK_BOOK": self.location, "CLAIMBOOK_BOOK_KEY": self.secret}

    def words(self, text: str) -> list[str]:
        """The words of a command or a path, with their blanks filled."""
        known = {"funder": FUNDER, "agent": AGENT, "folder": self.folder, "page": PAGE}
        known |= {"rpc": self.chain.url, "escrow": self.chain.escrow}
        return [word.format(**known, **self.ids) for word in text.split()]


class Feature(NamedTuple):
    """One use of a feature, and the process that serves it."""

    name: str
    use: Callable[[], object]
    process: int


def command(case: Case, text: str, key: str = AGENT_SECRET) -> runs.Run:
    """Run one of the CLI's commands. Its notes say what it imported."""
    variables = case.variables | {"CLAIMBOOK_KEY": key, "PYTHONPROFILEIMPORTTIME": "1"}
    return runs.run([*CLAIMBOOK, *case.words(text)], case.folder, os.environ | variables)


def one_more_job(case: Case) -> Iterator[tuple[str, runs.Run]]:
    """The agent hires the book's key, and judges its work."""
    node, worker = Anvil(case.chain.url), case.ids["signer"]
    node.call("evm_setAutomine", True)
    for party in AGENT, worker:
        node.call("anvil_setBalance", party, hex(ETHER))
    mint = contract("TestToken").call("mint", AGENT, 10**18)
    payer = claimbook.Wallet(claimbook.Node(node.url), claimbook.Key(AGENT_SECRET))
    payer.transact(case.ids["token"], mint)

    def step(text: str, key: str = AGENT_SECRET) -> runs.Run:
        return command(case, text + " --rpc {rpc} --escrow {escrow}", key)

    terms = "--beneficiary {signer} --amount 1 --deadline 9d --verifier {agent} --silence pays"
    yield "deposit", step("deposit 1 --token {token} --ref mine")
    yield "lock", step(f"lock mine --ref job {terms}")
    [case.ids["job"]] = case.folder.glob("jobs/job*.json")
    yield "claim", step("claim {job}", case.secret)
    yield "verdict", step("verdict {job} --award all")
    yield "show a job", step("show {job}")


@contextmanager
def in_python(case: Case) -> Iterator[list[Feature]]:
    """Those whose job is small. On a whole book, Python takes a command's time less its start."""
    node, deposit = claimbook.Node(case.chain.url), case.ids["deposit"]
    bridge, escrow = claimbook.Bridge(node, case.chain.escrow), case.chain.escrow
    with (
        claimbook.Book.open(case.location) as book,
        claimbook.Budgets(book, claimbook.Key(case.secret)) as budgets,
    ):

        def reading(read: Callable[..., object], *arguments: object) -> None:
            with book.reading() as store:
                read(store, *arguments)

        def hold() -> None:
            with budgets.meter(case.ids["budget"]).call("1") as call:
                call.cost("0.5")

        quiet = claimbook.Scope.parse(funder=FUNDER), claimbook.Period.parse(month="2099-01")
        uses: dict[str, Callable[[], object]] = {
            "a follower's idle round": bridge.finality.read,
            "sync, nothing new": partial(bridge.sync, book),
            "statement, a quiet month": partial(reading, claimbook.statement, *quiet),
            "trial balance": partial(reading, claimbook.trial_balance, claimbook.Period.parse()),
            "tree, a page": partial(reading, lambda store: _page(tree(store))),
            "review": lambda: claimbook.review(book, time.time(), limit=PAGE),
            "work, a page": lambda: _page(claimbook.work(book, node, AGENT)),
            "show a deposit": partial(claimbook.Escrow(node, escrow).deposit, deposit),
            "show a budget": partial(budgets.show, case.ids["budget"]),
            "a hold": hold,
        }
        yield [Feature(name, use, os.getpid()) for name, use in uses.items()]


@contextmanager
def over_http(case: Case, service: runs.Server) -> Iterator[list[Feature]]:
    """The lists, a deposit's page, the operator's routes, and a hold."""

    def ask(role: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {case.tokens[role]}", "Idempotency-Key": _fresh()}
        target, method = service.url + case.words(path)[0], "POST" if body else "GET"
        answer = urllib3.request(method, target, json=body, headers=headers, timeout=600)
        if answer.status != 200:
            raise SystemExit(f"error: {path} answered {answer.status}: {answer.data[:200]!r}")
        return answer

    def hold() -> None:
        post = partial(ask, "meter", "/api/holds")
        reserve = {"type": "reserve", "budget": case.ids["budget"], "amount": "2", "seconds": 600}
        held = post(reserve).json()["position"]
        post({"type": "dispatch", "hold": held})
        post({"type": "reconcile", "hold": held, "cost": "1"})

    reads = [Feature(name, partial(ask, *to), service.process) for name, to in ROUTES.items()]
    yield [*reads, Feature("a hold", hold, service.process)]


@contextmanager
def over_mcp(case: Case, service: runs.Server) -> Iterator[list[Feature]]:
    """An agent's tools. They ask the service, so the memory is the service's."""
    options = ["--rpc", case.chain.url, "--escrow", case.chain.escrow, "--service", service.url]
    variables = {"CLAIMBOOK_KEY": AGENT_SECRET, "CLAIMBOOK_ACCESS_TOKEN": case.tokens["agent"]}
    server = StdioServerParameters(
        command=sys.executable,
        args=[*CLAIMBOOK[1:], "mcp", *options],
        env=variables,
        cwd=case.folder,
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):

        def call(tool: str, **arguments: object) -> None:
            if (result := portal.call(client.call_tool, tool, arguments)).is_error:
                raise SystemExit(f"error: {tool} answered {result.content}")

        budget = case.ids["budget"]
        uses: dict[str, Callable[[], object]] = {
            "work, a page": partial(call, "list_work"),
            "show a budget": partial(call, "show_budget", budget=budget),
            "a hold": lambda: call("reserve", budget=budget, amount="1", request_key=_fresh()),
        }
        yield [Feature(name, use, service.process) for name, use in uses.items()]


@contextmanager
def on_the_page(case: Case, service: runs.Server) -> Iterator[list[Feature]]:
    """From a signed-in funder's load to the view's heading. Without Chromium, nothing."""
    if not (chromium := shutil.which("chromium")):
        yield []
        return
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        session = {"token": case.tokens["funder"], "address": FUNDER}
        tab.goto(service.url)
        tab.evaluate("s => sessionStorage.setItem('claimbook.session', JSON.stringify(s))", session)

        def load(place: str, heading: str) -> None:
            tab.goto("about:blank")
            tab.goto(service.url + case.words(place)[0])
            tab.locator("h1", has_text=heading).wait_for()

        views = {
            "the first view": ("/", "Overview"),
            "show a deposit": ("/#/deposits/{deposit}", "Deposit"),
        }
        yield [Feature(name, partial(load, *view), service.process) for name, view in views.items()]


def _page(items: Iterator[object]) -> None:
    deque(islice(items, PAGE), maxlen=0)


def _fresh() -> str:
    return os.urandom(8).hex()
