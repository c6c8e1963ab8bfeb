"""A service on a book of a played chain, and a second chain on which it can send."""

import secrets
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import schedule
import servers
from benchmarks import chains, runs
from benchmarks.holds import CEILING
from claimbook import (
    Agreement,
    Book,
    Budgets,
    Client,
    Key,
    Node,
    Offer,
    Wallet,
    deploy,
    found,
    sync,
)
from claimbook.bridge.abi import contract
from claimbook.bridge.parties.times import DAY
from claimbook.bridge.statements import folios
from claimbook.bridge.syncing.cursor import Source, journal_id
from claimbook.bridge.terms import funder_of
from claimbook.ledger import credentials
from claimbook.ledger.budgets.requests import Grant, Reserve

RESULT = "the work"
_CARRYING_SECONDS = 120
_ROLES = "owner", "agent", "verifier", "sender"


class Side(NamedTuple):
    """A small chain beside the played one, which is only ever read. Its days are later ones.

    The `owner` has a deposit that the `sender` manages, with open `jobs` for the `agent`, and one
    more that is `claimed`. Each party of the played chain has paid, or been paid, for one job here.
    """

    node: Node
    escrow: str
    secrets: dict[str, str]
    agent: Client
    jobs: list[Agreement]
    claimed: Agreement
    ids: dict[str, Any]

    def key(self, role: str) -> Key:
        """A party's key."""
        return Key(self.secrets[role])


class Served(NamedTuple):
    """A running service, a token for each role, and the ids to ask it about."""

    url: str
    book: Book
    tokens: dict[str, str]
    ids: dict[str, Any]


def terms(ids: dict[str, Any], reference: str) -> dict[str, Any]:
    """A job for the side chain's agent, as a form states it."""
    parties = {"beneficiary": ids["agent"], "verifier": ids["verifier"], "silence": "pays"}
    return {"reference": reference, "amount": "1", "deadline": "9d", **parties}


@contextmanager
def side_chain(chain: chains.Chain, jobs: int) -> Iterator[Side]:
    """A new one, with so many open jobs."""
    latest = servers.Anvil(chain.url).call("eth_getBlockByNumber", "latest", False)
    start = max(int(latest["timestamp"], 16), int(time.time())) + DAY
    options = "--chain-id", str(chain.id + 1), "--timestamp", str(start)
    with servers.anvil(*options) as anvil, tempfile.TemporaryDirectory() as folder:
        node, own = Node(anvil.url), {role: secrets.token_hex(32) for role in _ROLES}
        keys = {role: Key(secret) for role, secret in own.items()}
        ids: dict[str, Any] = {role: key.address for role, key in keys.items()}
        for address in *ids.values(), *schedule.FUNDERS:
            anvil.call("anvil_setBalance", address, hex(10**22))
        escrow, wallet = deploy(node, keys["owner"]), Wallet(node, keys["owner"])
        usdc = contract("UsdcLike")
        token = (
            wallet.transact(None, usdc.deployment("USD Coin", "USDC", "2")).contract_address or ""
        )

        def client(key: Key) -> Client:
            return Client(node, escrow, key, folder=Path(folder))

        def lock(funder: Key, offers: list[dict[str, Any]]) -> list[Agreement]:
            wallet.transact(token, usdc.call("mint", funder.address, 10**15))
            deposit = client(funder).deposit(token, "1000000", reference="side").id
            return client(funder).lock_many(deposit, [Offer(**each) for each in offers])[0]

        for n, funder in enumerate(schedule.FUNDERS):
            agents = schedule.AGENTS[n :: len(schedule.FUNDERS)]
            offers = [terms(ids | {"agent": a}, a) | {"claim_optional": True} for a in agents]
            client(keys["verifier"]).verdict(lock(schedule.KEYS[funder], offers), "all")
        claimed, *rest = lock(keys["owner"], [terms(ids, f"job {n}") for n in range(jobs + 1)])
        client(keys["owner"]).appoint(claimed.deposit, ids["sender"])
        client(keys["agent"]).claim(claimed, result=RESULT.encode())
        anvil.finalize()
        ids |= {"chain": node.chain_id, "token": token, "own": claimed.deposit}
        ids |= {"claimed": claimed.id, "day": datetime.fromtimestamp(start, UTC).date()}
        ids["node"] = anvil.url
        yield Side(node, escrow, own, client(keys["agent"]), rest, claimed, ids)


@contextmanager
def served(chain: chains.Chain, location: str, side: Side | None = None) -> Iterator[Served]:
    """`claimbook serve` on a new book, once it has caught up with all its duties."""
    print(f"Syncing and serving {chain.events:,} events", file=sys.stderr)
    secret = secrets.token_hex(32)
    command = ["-m", "claimbook", "serve", "--rpc", chain.url, "--escrow", chain.escrow]
    command += ["--stale-after", "3650d"]  # the chain has stood still since it was played
    variables = {"CLAIMBOOK_BOOK": location, "CLAIMBOOK_BOOK_KEY": secret}
    with Book.open(location, create=True) as book:
        if side:  # first, so that the newest page of a list is the played chain's
            sync(book, side.node, side.escrow)
            command += ["--rpc", side.ids["node"], "--escrow", side.escrow, "--no-keeper"]
            command += ["--funder", side.ids["owner"], "--daily-gas", "1000"]
            variables["CLAIMBOOK_SENDER_KEY"] = side.secrets["sender"]
        sync(book, Node(chain.url), chain.escrow)
        ids = _busiest(book, chain) | (side.ids if side else {})
        tokens = _furnish(book, Key(secret), ids)
        # Its first reconciliation is left to end: the next comes an hour later.
        with runs.server(command, variables, "/metrics", b"verdict_age_seconds ", 3) as (url, _):
            _await_folios(book, ids["journal"], chain.events)
            yield Served(url, book, tokens, ids)


def _busiest(book: Book, chain: chains.Chain) -> dict[str, Any]:
    most = "GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1"
    with book.reading() as store:
        journal = journal_id(store, Source(chain.id, chain.escrow))
        [(payee,)] = store.query(
            f"SELECT beneficiary FROM allocation WHERE journal = ? {most}", journal
        )
        [(deposit, allocation)] = store.query(
            "SELECT deposit.id, max(allocation.id) FROM allocation JOIN deposit USING (fund)"
            f" WHERE due IS NOT NULL AND deposit.journal = ? {most}",
            journal,
        )
        [(first, asset)] = store.query(
            "SELECT deposit.id, asset FROM deposit JOIN fund ON fund.id = deposit.fund"
            " WHERE journal = ? ORDER BY deposit.fund LIMIT 1",
            journal,
        )
    parties = {"funder": funder_of(deposit), "payee": payee, "journal": journal}
    return parties | {"deposit": deposit, "allocation": allocation, "first": first, "asset": asset}


def _furnish(book: Book, key: Key, ids: dict[str, Any]) -> dict[str, str]:
    """Give a book its key, a budget and a hold, and return a token for each role."""
    now, tokens = int(time.time()), {}
    found(book, key, [Key.generate().address for _ in range(2)])
    with Budgets(book, key) as budgets:
        grant = Grant(ids["asset"], str(CEILING), "spender", "meter", now + DAY)
        ids["budget"] = budgets.decide(grant).position
        ids["hold"] = budgets.decide(Reserve(ids["budget"], "1", DAY), by="meter").position
    with book.writing() as writer:
        for role in "funder", "payee", "owner", "agent", "spender", "meter", "operator":
            kind: credentials.Kind = "operator" if role == "operator" else "agent"
            held = kind, ids.get(role, role), credentials.SCOPES[kind]
            tokens[role] = credentials.issue(writer, *held, expires=now + DAY, by=role, now=now)[1]
        if writer.store.dialect == "postgresql":
            writer.store.query("ANALYZE")  # as autovacuum would within a minute
    return tokens


def _await_folios(book: Book, journal: int, events: int) -> None:
    for _ in range(_CARRYING_SECONDS * 4):
        with book.reading() as store:
            if folios.carried_through(store, journal) > events - folios.EVENTS:
                return
        time.sleep(0.25)
    raise SystemExit("error: the service did not carry its book forward")
