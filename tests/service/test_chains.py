"""A service on two chains. One address may be a wallet with other owners on each."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import servers
from claimbook import Book, Client, Node, Offer, Wallet, deploy, reconcile, serving
from claimbook.bridge.abi import contract
from claimbook.bridge.checking.anchors import anchor
from claimbook.bridge.syncing.sync import Bridge
from claimbook.ledger import credentials
from claimbook.service import duties
from proxy import HttpReply, proxy

OTHER = 7
ACCEPTS_ALL = "0x631626ba7e60e01b5f5260205ff3"


@pytest.fixture(scope="module")
def twin(world):
    """The same escrow on another chain, with a deposit of the funder's and a job of the agent's."""
    with servers.anvil("--chain-id", str(OTHER)) as anvil:
        node, keys = Node(anvil.url), world.keys
        for name in "stranger", "funder":
            anvil.call("anvil_setBalance", keys[name].address, hex(10**21))
        assert deploy(node, keys["stranger"]) == world.escrow
        minter, usdc = Wallet(node, keys["stranger"]), contract("UsdcLike")
        token = minter.transact(None, usdc.deployment("USD Coin", "USDC", "2")).contract_address
        minter.transact(token, usdc.call("mint", world.funder, 10**9))
        funder = Client(node, world.escrow, keys["funder"], folder=world.folder)
        deposit = funder.deposit(token, "9", reference="there").id
        job = funder.lock(deposit, Offer(**world.terms("there")))
        for name in "funder", "agent", "manager", "ann":
            anvil.call("anvil_setCode", keys[name].address, ACCEPTS_ALL)
        anvil.finalize()
        yield SimpleNamespace(anvil=anvil, node=node, funder=funder, deposit=deposit, job=job)


@pytest.fixture(scope="module")
def both(world, twin):
    """A service on both, and the sessions of whoever owns those addresses on the other chain."""
    bridge = Bridge(twin.node, world.escrow)
    bridge.sync(world.book)
    job = world.do("funder", "lock", **world.terms("here", deposit=world.march))
    world.do("agent", "step", allocation=job["subject"], step="claim", result={"reference": "r"})
    budget = world.grant(world.funder, world.agent)
    reserve = {"type": "reserve", "budget": budget, "amount": "1", "seconds": 999}
    hold = world.ask("funder", "POST", "/api/holds", reserve).json()["position"]
    agent = world.client("agent")
    [dropped] = world.lock(world.march, world.terms("dropped"))
    operation = world.remote("agent").relay(*agent.sign(agent.plan.give_up(dropped))).id
    world.finalize()
    world.lock(world.march, world.terms("not final"))
    ids = {"deposit": world.march, "allocation": job["subject"], "operation": operation}
    with serving(world.service(more=[bridge])) as url:

        def ask(who, method, path, body=None, **headers):
            return world.ask(tokens.get(who, who), method, f"/api/{path}", body, url=url, **headers)

        tokens = {}
        for name in "funder", "agent", "manager", "ann":
            signed = world.challenge("stranger", url, getattr(world, name), OTHER)
            tokens[f"other {name}"] = ask(None, "POST", "session", signed).json()["token"]
        yield SimpleNamespace(ask=ask, ids=ids | {"budget": budget, "hold": hold}, reserve=reserve)


def test_a_contract_wallet_reads_nothing_on_another_chain(world, both):
    paths = world.get(None, "/openapi.json")["paths"]
    named = [path for path, methods in paths.items() if "{" in path and "get" in methods]
    for path in (each.removeprefix("/api/").format_map(both.ids) for each in named):
        assert 200 in {both.ask(who, "GET", path).status for who in ("funder", "agent")}, path
        absent = both.ask("rival", "GET", path)
        for who in "other funder", "other agent", "other manager", "other ann":
            answer = both.ask(who, "GET", path)
            assert (answer.status, answer.data) == (404, absent.data), (who, path)

    lists = "deposits", f"deposits?funder={world.funder}", "allocations", "work", "budgets"
    for path in *lists, "pending":
        own, others = (
            "".join(both.ask(each + who, "GET", path).data.decode() for who in ("funder", "agent"))
            for each in ("", "other ")
        )
        here = '"chain":31337' if path in lists else world.march
        assert here in own, path
        assert here not in others, path
    for who, query, status in (
        ("funder", f"deposit={world.march}", 404),
        ("funder", f"funder={world.funder}", 403),
        ("agent", f"payee={world.agent}", 403),
    ):
        for path in f"statement?{query}", f"statement/file?{query}":
            assert both.ask(who, "GET", path).status == 200
            assert both.ask(f"other {who}", "GET", path).status == status


def walk(both, who, path):
    """A list in pages of one."""
    pages, path = [], f"{path}{'&' if '?' in path else '?'}limit=1"
    while not pages or pages[-1]["next"]:
        after = f"&after={pages[-1]['next']}" if pages else ""
        pages.append(both.ask(who, "GET", path + after).json())
    return [page["items"] for page in pages]


def test_where_a_page_ends_tells_nothing_of_another_chain(world, both):
    world.grant(world.funder, world.agent)
    world.deposit("april")
    world.finalize()
    for who, path, count in (
        ("funder", "deposits", 1),
        ("funder", f"deposits?funder={world.funder}", 1),
        ("manager", "deposits", 0),
        ("agent", "allocations", 1),
        ("agent", "work", 1),
        ("funder", "budgets", 0),
        ("agent", "budgets", 0),
    ):
        assert list(map(len, walk(both, f"other {who}", path))) == [count], (who, path)


def test_it_changes_nothing_there_and_is_no_operator(world, both):
    deposit = {"token": world.usdc, "amount": "1", "reference": "new", "chain": 31337}
    job, ids = f"allocations/{both.ids['allocation']}", both.ids
    for who, method, path, body, status in (
        ("funder", "POST", "holds", both.reserve, 404),
        ("agent", "POST", "holds", {"type": "dispatch", "hold": ids["hold"]}, 404),
        ("funder", "POST", "budgets", {"type": "revoke", "budget": ids["budget"]}, 404),
        ("funder", "POST", f"budgets/{ids['budget']}/hires", world.terms("hired"), 404),
        ("funder", "POST", "plans/deposit", deposit, 403),
        ("funder", "POST", "mandates", world.mandate("boss"), 403),
        ("funder", "POST", "plans/lock", world.terms("drafted", deposit=world.march), 404),
        ("agent", "POST", "plans/step", {"allocation": ids["allocation"], "step": "expire"}, 404),
        ("agent", "POST", f"{job}/budgets", {"spender": "bot"}, 404),
        ("agent", "PUT", f"{job}/result", {"reference": "forged"}, 404),
        ("ann", "GET", "review", None, 403),
    ):
        assert both.ask(f"other {who}", method, path, body).status == status, path
    assert both.ask("other funder", "DELETE", f"{job}/notes").json() == {"changed": False}


def test_it_has_its_own_chain_and_so_have_its_readers(world, twin, both):
    def seen(who, query=f"?funder={world.funder}"):
        return {each["id"] for each in both.ask(who, "GET", f"deposits{query}").json()["items"]}

    may = world.deposit("may")
    world.finalize()
    assert both.ask("other funder", "GET", "session").json()["chain"] == OTHER
    assert seen("other funder") == seen("other funder", "") == {twin.deposit}
    assert both.ask("other agent", "GET", f"allocations/{twin.job.id}").status == 200

    keeper, rival = f"readers/{world.bookkeeper}", f"readers/{world.rival}"
    assert both.ask("other funder", "PUT", keeper).json()["changed"]
    assert seen("bookkeeper") == {twin.deposit}
    assert len(walk(both, "bookkeeper", f"deposits?funder={world.funder}")) == 1
    for path, status in (
        (f"deposits/{world.march}", 404),
        (f"statement?funder={world.funder}", 404),
        (f"statement?deposit={twin.deposit}", 200),
    ):
        assert both.ask("bookkeeper", "GET", path).status == status

    assert both.ask("funder", "PUT", rival).json()["changed"]
    assert not both.ask("other funder", "DELETE", rival).json()["changed"]
    assert [each["chain"] for [each] in walk(both, "other funder", "readers")] == [OTHER]
    assert seen("rival") == seen("funder") >= {twin.deposit, world.march, may}
    assert reconcile(world.book, None).findings == []
    assert both.ask("funder", "DELETE", keeper).json()["changed"]  # the key speaks on every chain
    assert seen("bookkeeper") == set()
    assert reconcile(world.book, None).findings == []


def test_it_is_not_told_who_lets_its_namesake_read_elsewhere(world, both):
    with world.book.writing() as writer:
        for funder, chain in (world.ben, 31337), (world.rival, OTHER), (world.gasless, 31337):
            credentials.add_reader(writer, funder, world.agent, int(time.time()), chain)
    assert len(walk(both, "agent", "funders")) == 3
    [[only]] = walk(both, "other agent", "funders")
    assert only["funder"] == world.rival


def test_it_cannot_use_up_its_namesakes_idempotency_keys(world, both):
    budget = world.grant(world.funder, world.agent, chain=OTHER)
    for who, reserve in ("other funder", {"budget": budget}), ("funder", {}):
        assert (
            both.ask(who, "POST", "holds", both.reserve | reserve, Idempotency_Key="k").status
            == 200
        )

    reader = f"readers/{world.arbiter}"
    both.ask("funder", "PUT", reader)
    assert not both.ask("other funder", "DELETE", reader, Idempotency_Key="k").json()["changed"]
    assert both.ask("funder", "DELETE", reader, Idempotency_Key="k").json()["changed"]


def test_pages_lose_nothing_where_two_escrows_give_one_number(world, twin, both):
    [here] = world.lock(world.march, world.terms("tied"))
    sequence = world.get("agent", f"/api/allocations/{here.id}")["events"][0]["sequence"]
    offers = [Offer(**world.terms(f"tie {n}", amount="0.01")) for n in range(sequence)]
    twin.anvil.call("anvil_setCode", world.funder, "0x")
    last = twin.funder.lock_many(twin.deposit, offers)[0][-1]
    for job in here, last:
        world.until(lambda job=job: both.ask("agent", "GET", f"allocations/{job.id}").status == 200)
    whole = both.ask("agent", "GET", "allocations").json()["items"]
    assert [it["id"] for [it] in walk(both, "agent", "allocations")] == [it["id"] for it in whole]


def test_it_anchors_on_the_chain_of_the_books_log(world, twin, both, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notary = world.keys["notary"]
    twin.anvil.call("anvil_setBalance", notary.address, hex(10**21))
    anchor(world.book, Wallet(twin.node, notary), deploy(twin.node, notary, contract="anchor-log"))
    second = Bridge(twin.node, world.escrow)
    with serving(world.service(more=[second], anchor_every=60)) as url:
        anchored = b"\nclaimbook_anchor_age_seconds"
        world.until(lambda: anchored in world.ask(None, "GET", "/metrics", url=url).data)


def test_an_anchor_keeps_to_the_services_cap_on_fees(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notary = world.keys["notary"]
    world.anvil.call("anvil_setBalance", notary.address, hex(10**21))
    anchor(
        world.book, Wallet(world.node, notary), deploy(world.node, notary, contract="anchor-log")
    )
    world.anvil.call("anvil_setNextBlockBaseFeePerGas", hex(10**9))
    world.anvil.call("evm_mine")
    world.grant("bot", "gateway")  # so that there is something to anchor
    monkeypatch.setattr(duties, "log", log := Mock())
    with serving(world.service(anchor_every=60, max_fee=100)):
        world.until(lambda: "raise --max-fee" in str(log.call_args_list))


def refuse(_call, _forward):
    raise HttpReply(401, b"")


@contextmanager
def serve(world, book, *urls):
    """The command, with a sender, and little patience for a silent node."""
    hasty = "import claimbook.cli as c, claimbook.bridge.syncing.chains as s"
    command = [sys.executable, "-c", f"{hasty}; s.LOOK_AGAIN_SECONDS = 0.05; c.main()", "serve"]
    command += ["--escrow", world.escrow, "--book", book, "--port", "0", "--json"]
    command += ["--funder", world.funder, "--daily-gas", "1", *(f"--rpc={url}" for url in urls)]
    key = {"CLAIMBOOK_SENDER_KEY": world.secrets["ben"]}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=key) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.send_signal(signal.SIGTERM)


def test_a_chain_that_is_down_at_the_start_is_awaited_and_then_served(world, twin, tmp_path):
    def reasons():
        return world.ask(None, "GET", "/ready", url=url).json()["reasons"]

    with (
        proxy(twin.anvil.url, refuse) as down,
        serve(world, tmp_path / "book.db", down.url, world.anvil.url) as url,
    ):
        world.until(lambda: reasons() == ["a chain's node has not answered since the start"])
        down.faults = []
        world.until(lambda: not reasons())
        token = world.session("funder", url)
        assert world.ask(token, "GET", f"/api/deposits/{twin.deposit}", url=url).json()["booked"]
        plan = world.ask(token, "POST", "/api/plans/withdraw", {"deposit": twin.deposit}, url=url)
        assert plan.json()["relayable"]
        assert world.ask(None, "GET", "/health", url=url).status == 200


def test_a_silent_spare_is_not_awaited_but_a_chain_in_the_book_is(world, twin, tmp_path):
    with proxy(world.anvil.url, refuse) as spare, Book.open(tmp_path / "b", create=True) as book:
        Bridge(world.node, world.escrow).sync(book)
        urls = [world.anvil.url, spare.url]
        with serving(world.service(book, book_key=None, unsorted=urls)) as url:
            world.until(lambda: world.ask(None, "GET", "/ready", url=url).status == 200)
            Bridge(twin.node, world.escrow).sync(book)
            assert b"not answered" in world.ask(None, "GET", "/ready", url=url).data
