"""The system under test: a chain, a database, two copies of the service, and who may call them."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import servers
from campaigns.copies import Copy
from campaigns.wire import PLAIN, Cut, wire
from claimbook import Book, Client, Key, Node, Receipt, Wallet, deploy, found, sync
from claimbook.bridge.abi import contract
from claimbook.bridge.parties.times import DAY
from claimbook.ledger import credentials
from proxy import Proxy, proxy
from servers import LOOPBACK, Anvil, Postgres

FUNDERS = "funder-1", "funder-2"
AGENTS = "agent-1", "agent-2"
OPERATORS = "operator-1", "operator-2"
NAMES = (
    *(*FUNDERS, *AGENTS, *OPERATORS),
    *("patron", "worker-1", "worker-2", "verifier", "arbiter", "gateway", "book", "sender"),
)
SECRETS = {name: f"{number:02x}" * 32 for number, name in enumerate(NAMES, 1)}
KEYS = {name: Key(secret) for name, secret in SECRETS.items()}
ADDRESSES = {name: key.address for name, key in KEYS.items()}

UNFINAL_BLOCKS = 4
FOR_EVER = 3000 * DAY
"""Longer than the clocks of any run move."""
WALLET_SECONDS = 2


@dataclass
class Notes:
    """What the clients and the faults write down as a run goes on."""

    receipts: list[Receipt] = field(default_factory=list)
    hires: dict[str, int] = field(default_factory=dict)
    """The hold that each hired job was said to have."""
    faults: Counter[str] = field(default_factory=Counter)
    findings: list[str] = field(default_factory=list)


@dataclass
class Scene:
    """Everything that runs. The copies reach the chain and the database through proxies alone."""

    folder: Path
    anvil: Anvil
    node: Proxy
    databases: list[Postgres]
    """The primary, and then its standby if it has one."""
    cuts: list[Cut]
    book: Book
    escrow: str
    token: str
    copies: list[Copy]
    bearers: dict[str, str]
    managed: str = ""
    """The patron's deposit, out of which the agents hire."""
    notes: Notes = field(default_factory=Notes)
    over: threading.Event = field(default_factory=threading.Event)
    """Tells the clients to stop."""
    mining: threading.Lock = field(default_factory=threading.Lock)
    ahead: int = 0
    """How far the clocks have been moved."""

    def client(self, name: str) -> Client:
        """A party with a sound node of its own."""
        jobs = self.folder / "jobs"
        return Client(self.anvil.url, self.escrow, KEYS[name], folder=jobs, timeout=WALLET_SECONDS)


def until(condition: Callable[[], object], seconds: float) -> bool:
    """Wait for something, and say whether it came."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


@contextmanager
def staged(folder: Path, source: Path | None, *, standby: bool) -> Iterator[Scene]:
    """Start it all, and end it all. The copies run the package in `source`, if one is given."""
    with ExitStack() as stack:
        anvil = stack.enter_context(servers.anvil(f"--slots-in-an-epoch={UNFINAL_BLOCKS // 2}"))
        node = stack.enter_context(proxy(anvil.url))
        databases = [stack.enter_context(servers.postgres())]
        name = databases[0].new_database().rpartition("/")[2]
        if standby:
            databases.append(stack.enter_context(servers.postgres(databases[0])))
        cuts: list[Cut] = []
        ports = [each.port for each in databases]
        proxied = [stack.enter_context(wire(port, cuts)).port for port in ports]
        book = stack.enter_context(Book.open(_url(ports, name), create=True))
        found(book, KEYS["book"], [ADDRESSES[operator] for operator in OPERATORS])
        escrow, token = _deploy(anvil)

        options = ["--rpc", node.url, "--escrow", escrow, "--book", _url(proxied, name)]
        options += ["--funder", ADDRESSES["patron"], "--daily-gas", "1000"]
        options += ["--reconcile-every", "5s"]
        variables = {f"CLAIMBOOK_{key.upper()}_KEY": SECRETS[key] for key in ("book", "sender")}
        variables |= {"PYTHONPATH": str(source)} if source else {}
        copies = []
        for number in (1, 2):
            copies.append(Copy(folder / f"copy-{number}.log", options, variables))
            stack.callback(copies[-1].kill)

        bearers = _issue_tokens(book)
        scene = Scene(folder, anvil, node, databases, cuts, book, escrow, token, copies, bearers)
        patron = scene.client("patron")
        scene.managed = patron.deposit(token, "1000000", reference="hiring").id
        patron.appoint(scene.managed, ADDRESSES["sender"])
        anvil.finalize()
        sync(book, Node(anvil.url), escrow)
        anvil.call("evm_setAutomine", False)
        for copy in copies:
            copy.await_start()
        yield scene


def _url(ports: list[int], name: str) -> str:
    hosts = ",".join(f"{LOOPBACK}:{port}" for port in ports)
    return f"postgresql://postgres@{hosts}/{name}?{PLAIN}"


def _deploy(anvil: Anvil) -> tuple[str, str]:
    for address in ADDRESSES.values():
        anvil.call("anvil_setBalance", address, hex(10**24))
    node, usdc = Node(anvil.url), contract("UsdcLike")
    wallet = Wallet(node, KEYS["patron"])
    token = wallet.transact(None, usdc.deployment("USD Coin", "USDC", "2")).contract_address
    assert token
    for name in (*FUNDERS, "patron"):
        wallet.transact(token, usdc.call("mint", ADDRESSES[name], 10**15))
    return deploy(node, KEYS["patron"]), token


def _issue_tokens(book: Book) -> dict[str, str]:
    bearers, now = {}, int(time.time())
    with book.writing() as writer:
        for name in set(NAMES) - {"book", "sender"}:
            kind: credentials.Kind = "operator" if name in OPERATORS else "agent"
            _, bearers[name] = credentials.issue(
                *(writer, kind, ADDRESSES[name], credentials.SCOPES[kind]),
                expires=now + FOR_EVER,
                by=ADDRESSES["book"],
                now=now,
            )
    return bearers
