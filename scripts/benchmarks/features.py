"""Each feature, as it is asked for on the command line and in Python."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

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

Uses = dict[str, Callable[[], object]]
"""By feature, a function that uses it once."""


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


def command(case: Case, text: str, key: str = AGENT_SECRET) -> runs.Run:
    """Run one of the CLI's commands. Its notes say what it imported."""
    variables = case.variables | {"CLAIMBOOK_KEY": key, "PYTHONPROFILEIMPORTTIME": "1"}
    return runs.run([*runs.CLAIMBOOK, *case.words(text)], case.folder, os.environ | variables)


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
    yield "deposit", step("deposit 1 --token {token} --reference mine")
    yield "lock", step(f"lock mine --reference job {terms}")
    [case.ids["job"]] = case.folder.glob("jobs/job*.json")
    yield "claim", step("claim {job}", case.secret)
    yield "verdict", step("verdict {job} --award all")
    yield "show a job", step("show {job}")


def in_python(case: Case, times: int) -> dict[str, runs.Run]:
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
        uses: Uses = {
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
        return {name: runs.served(use, os.getpid(), times) for name, use in uses.items()}


def _page(items: Iterator[object]) -> None:
    deque(islice(items, PAGE), maxlen=0)
