"""A chain with parties on it, and a running service with all its keys."""

import time
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest
import urllib3

import servers
import worlds
from claimbook import (
    Book,
    GasLimits,
    Mandate,
    Offer,
    Remote,
    Sender,
    Service,
    Wallet,
    found,
    serving,
)
from claimbook.bridge.abi import from_hex
from claimbook.bridge.syncing.sync import Bridge
from claimbook.service import limits

NAMES = (
    *("funder", "agent", "rival", "verifier", "arbiter", "bookkeeper", "stranger"),
    *("manager", "notary", "ann", "ben", "gasless"),
)
SECRETS = {name: f"{number:02x}" * 32 for number, name in enumerate(NAMES, 1)}
UNLIMITED = limits.RateLimits(a_client=limits.Rate(10**6, 10**6))


class World(worlds.World):
    """`manager` is the sender, `notary` the book's key, and `ann` and `ben` are operators."""

    def service(self, book=None, more=(), **options):
        book, bridge = book or self.book, Bridge(self.node, self.escrow)
        terms = {"funders": [self.funder], "limits": GasLimits(10**18), "keeper": False}
        sender_for = partial(Sender, book, key=self.keys["manager"], **terms)
        usual = {"book_key": self.keys["notary"], "sender_for": sender_for}
        return Service(
            book, [bridge, *more], **usual | {"limits": UNLIMITED, "interval": 0.2} | options
        )

    def remote(self, name):
        return Remote(self.url, key=self.keys[name])

    def session(self, name, url=None):
        if url or name not in self.sessions:
            signed = self.challenge(name, url)
            token = self.ask(None, "POST", "/api/session", signed, url=url).json()["token"]
            return token if url else self.sessions.setdefault(name, token)
        return self.sessions[name]

    def challenge(self, name, url=None, address=None, chain=None):
        asked = {"address": address or self.keys[name].address, "chain": chain}
        message = self.ask(None, "POST", "/api/challenges", asked, url=url).json()["message"]
        return {"message": message, "signature": self.keys[name].signer.sign(message)}

    def ask(self, who, method, path, body=None, *, url=None, **headers):
        """`who` is a wallet's name, a token, or None."""
        if who:
            headers["Authorization"] = f"Bearer {self.session(who) if who in NAMES else who}"
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers["Connection"] = "close"  # an idle one may be closed just as it is used again
        target = (url or self.url) + path
        return urllib3.request(
            method, target, json=body, headers=headers, retries=False, timeout=30
        )

    def get(self, who, path):
        answer = self.ask(who, "GET", path)
        assert answer.status == 200, answer.data
        return answer.json()

    def plan(self, name, what, **form):
        answer = self.ask(name, "POST", f"/api/plans/{what}", form)
        assert answer.status == 200, answer.data
        return answer.json()

    def do(self, name, what, **form):
        """Plan something, and send it as a wallet would."""
        plan = self.plan(name, what, **form)
        for each in plan["transactions"]:
            sent = Wallet(self.node, self.keys[name]).transact(each["to"], from_hex(each["data"]))
            assert not sent.reverted
        self.look()
        return plan

    def look(self):
        for each in self.running.followed.values():
            each.watcher.recent()  # so that no earlier reading is still under way
            each.watcher.read()

    def finalize(self):
        self.anvil.finalize()
        Bridge(self.node, self.escrow).sync(self.book)
        self.look()

    def terms(self, reference, **changes):
        usual = {"reference": reference, "beneficiary": self.agent, "amount": "2", "deadline": "3d"}
        return usual | {"verifier": self.verifier, "silence": "pays"} | changes

    def lock(self, deposit, *offers):
        jobs, _ = self.client("funder").lock_many(deposit, [Offer(**each) for each in offers])
        self.look()
        return jobs

    def deposit(self, reference, amount="50"):
        return self.client("funder").deposit(self.usdc, amount, reference=reference).id

    def mandate(self, spender, **changes):
        place = {"chain": 31337, "escrow": self.escrow, "deposit": self.march, "spender": spender}
        terms = {"ceiling": 10**8, "expires": int(time.time()) + 10**7, "longest_job": 10**7}
        book = self.get(None, "/api/about")["book"]
        signed = Mandate(book=book, verifiers=[self.verifier], **place | terms | changes)
        return signed.signed(self.keys["funder"]).model_dump(mode="json")

    def grant(self, spender, meter, ceiling=10**7, chain=31337):
        with self.book.reading() as store:
            select = "SELECT id FROM asset WHERE chain = ? ORDER BY id LIMIT 1"
            [(asset,)] = store.query(select, chain)
        terms = {"asset": asset, "ceiling": str(ceiling), "expires": int(time.time()) + 10**7}
        body = {"type": "grant", "spender": spender, "meter": meter, **terms}
        return self.ask("ann", "POST", "/api/budgets", body).json()["position"]


@contextmanager
def _world(location, folder):
    with ExitStack() as stack:
        world = World(stack.enter_context(servers.anvil()), SECRETS, folder)
        world.location, world.sessions = location, {}
        world.poke(world.usdc, "mint", world.funder, 10**12)
        world.march = world.deposit("march", "1000")
        world.client("funder").appoint(world.march, world.manager)
        world.book = stack.enter_context(Book.open(location, create=True))
        found(world.book, world.keys["notary"], [world.ann, world.ben])
        world.running = world.service()
        world.url = stack.enter_context(serving(world.running))
        world.finalize()
        yield world


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A module's tests share it, so each makes deposits and jobs of its own."""
    folder = tmp_path_factory.mktemp("service")
    with _world(str(folder / "book.db"), folder) as made:
        yield made


@pytest.fixture(scope="module")
def shared(postgres, tmp_path_factory):
    """The same on PostgreSQL, with a second copy of the service at `other`."""
    with (
        _world(postgres.new_database(), tmp_path_factory.mktemp("service")) as made,
        Book.open(made.location) as book,
        serving(made.service(book)) as made.other,
    ):
        yield made


@pytest.fixture(params=["world", "shared"], ids=["sqlite", "postgres"])
def either(request):
    return request.getfixturevalue(request.param)
