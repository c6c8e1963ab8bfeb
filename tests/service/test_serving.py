"""The server itself: signing in, several copies, limits, health, and the command."""

import json
import re
import signal
import subprocess
import sys
import time

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from claimbook import Book, Remote, Wallet, deploy, serving
from claimbook.bridge.abi import to_hex
from claimbook.bridge.checking.anchors import anchor
from claimbook.ledger import copying, credentials
from claimbook.service import duties, limits, sessions
from proxy import HangUp, proxy
from toolchain import ROOT


def problem(answer):
    assert answer.headers["content-type"] == "application/problem+json"
    return answer.status, answer.json()["type"].removeprefix("urn:claimbook:")


def hang_up(_call, _forward):
    raise HangUp


def node_errors(url):
    text = urllib3.request("GET", f"{url}/metrics").data.decode()
    return float(text.partition('claimbook_node_errors_total{chain="31337"} ')[2].split()[0])


def test_a_challenge_serves_once_and_only_as_it_was_issued(world):
    def sign_in(signed, **headers):
        return world.ask(None, "POST", "/api/session", signed, **headers).status

    signed = world.challenge("agent")
    altered = signed["message"].replace("moves no", "moves all")
    assert (
        sign_in({"message": altered, "signature": world.keys["agent"].signer.sign(altered)}) == 401
    )
    assert sign_in(world.challenge("rival", address=world.agent)) == 401
    assert sign_in(signed, Host="localhost:1") == 401
    assert [sign_in(signed), sign_in(signed)] == [200, 401]
    origin, then = world.url, int(time.time()) - sessions.CHALLENGE_SECONDS - 1
    old = sessions.challenge(world.running.pepper, origin, world.agent, 31337, then)
    assert sign_in({"message": old, "signature": world.keys["agent"].signer.sign(old)}) == 401


def test_a_contract_wallet_signs_in_by_erc_1271(world):
    for answer, status in ("1626ba7e", 200), ("ffffffff", 401):
        wallet = to_hex(bytes.fromhex(answer) * 5)
        world.anvil.call("anvil_setCode", wallet, f"0x63{answer}60e01b5f5260205ff3")
        signed = world.challenge("agent", address=wallet)
        assert world.ask(None, "POST", "/api/session", signed).status == status


def test_copies_share_challenges_sessions_and_request_keys(shared):
    world, other = shared, shared.other
    signed, host = world.challenge("funder"), world.url.removeprefix("http://")
    token = world.ask(None, "POST", "/api/session", signed, url=other, Host=host).json()["token"]
    assert world.ask(None, "POST", "/api/session", signed).status == 401

    path = f"/api/readers/{world.bookkeeper}"
    assert world.ask(token, "PUT", path, Idempotency_Key="k").json() == {"changed": True}
    assert world.ask("bookkeeper", "GET", f"/api/deposits/{world.march}", url=other).status == 200
    assert problem(world.ask(token, "DELETE", path, url=other, Idempotency_Key="k"))[0] == 409
    world.ask(token, "DELETE", path, url=other)
    assert world.ask(token, "PUT", path, url=other, Idempotency_Key="k").json() == {"changed": True}
    assert world.ask("bookkeeper", "GET", f"/api/deposits/{world.march}").status == 404

    reserve = {"type": "reserve", "budget": world.grant(world.funder, "m"), "amount": "1"}
    first, again = (
        world.ask(
            token, "POST", "/api/holds", reserve | {"seconds": 9}, url=url, Idempotency_Key="h"
        )
        for url in (world.url, other)
    )
    assert first.json()["position"] == again.json()["position"]
    assert world.ask(token, "DELETE", "/api/session", url=other).status == 200
    assert world.ask(token, "GET", "/api/session").status == 401


def test_readers_are_paged_and_have_no_limit(either):
    world, everyone = either, [f"0x{n:040x}" for n in range(1, 121)]
    with world.book.writing() as writer:
        for reader in reversed(everyone):
            credentials.add_reader(writer, world.rival, reader, int(time.time()))
        credentials.add_reader(writer, world.rival, everyone[49], int(time.time()), 7)
    pages = [world.get("rival", "/api/readers")]
    assert world.ask("rival", "DELETE", f"/api/readers/{everyone[0]}").json()["changed"]
    while after := pages[-1]["next"]:
        pages.append(world.get("rival", f"/api/readers?after={after}"))
        world.ask("rival", "DELETE", f"/api/readers/{pages[-1]['items'][-1]['reader']}")
    assert [len(page["items"]) for page in pages] == [50, 50, 21]
    listed = [each["reader"] for page in pages for each in page["items"]]
    assert listed == sorted([*everyone, everyone[49]])


def test_it_outlives_a_restart_of_the_database(shared, postgres):
    world, path = shared, f"/api/deposits/{shared.march}"
    world.get("funder", path)
    postgres.stop()
    try:
        answer = world.ask("funder", "GET", path)
        assert problem(answer) == (503, "unavailable")
        assert answer.json()["detail"] == "a node or the book is out of reach"
        assert [world.ask(None, "GET", each).status for each in ("/health", "/ready")] == [200, 503]
        assert b"claimbook_ready 0" in world.ask(None, "GET", "/metrics").data
    finally:
        postgres.start()
    world.until(lambda: world.ask("funder", "GET", path).status == 200)
    world.until(lambda: world.ask(None, "GET", "/ready").status == 200)


def test_hosts_sizes_and_rates(world):
    assert problem(world.ask(None, "GET", "/api/about", Host="a.example")) == (421, "wrong-host")
    assert problem(world.ask(None, "GET", "/nowhere")) == (404, "missing")
    recheck = {"way": "recheck", "id": world.usdc}
    assert problem(world.ask("ann", "POST", "/api/review", recheck)) == (404, "missing")
    assert problem(world.ask("agent", "GET", "/api/work?after=x")) == (400, "bad-input")
    large = b" " * (limits.LARGEST_BODY + 1)
    for body in large, iter([large]):
        answer = urllib3.request("POST", f"{world.url}/api/session", body=body, retries=False)
        assert problem(answer) == (413, "too-large")
    assert "default-src 'none'" in answer.headers["content-security-policy"]

    slow = limits.RateLimits(limits.Rate(0.001, 5), limits.Rate(0.001, 3))
    public = world.service(limits=slow, public_url="https://Book.example:443/", stale_after=-1)
    with serving(public) as url:
        token = world.token("monitor", "metrics", kind="operator")[1]
        assert world.ask(None, "GET", "/metrics", url=url, Host="book.example").status == 401
        assert "https://book.example wants" in world.challenge("agent", url)["message"]
        statuses = [world.ask(token, "GET", "/metrics", url=url).status for _ in range(7)]
        assert statuses == [200] * 6 + [429]
        assert problem(world.ask(None, "GET", "/api/about", url=url)) == (429, "too-fast")
        stale = ["the finalized block is stale"]
        world.until(lambda: world.ask(None, "GET", "/ready", url=url).json()["reasons"] == stale)


def test_each_selector_in_the_alert_rules_matches_what_is_served(world):
    def series():
        text = world.ask(None, "GET", "/metrics").data.decode()
        return [each for family in text_string_to_metric_families(text) for each in family.samples]

    rules = (ROOT / "docs" / "service.md").read_text().partition("groups:")[2].partition("```")[0]
    selectors = re.findall(r'(claimbook_\w+)(?:\{(\w+)!?="(\w+)"\})?', rules)
    assert len(selectors) >= rules.count("alert:") > 0
    world.until(lambda: {name for name, *_ in selectors} <= {each.name for each in series()})
    served = {(each.name, *label) for each in series() for label in each.labels.items()}
    assert {each for each in selectors if each[1]} <= served


def test_a_broken_book_is_not_ready(world, tmp_path):
    with Book.open(tmp_path / "book.db", create=True) as book:
        service = world.service(book, book_key=None, sender_for=None, reconcile_every=0.1)
        with serving(service) as url:
            world.until(lambda: b'"ok"} 1' in world.ask(None, "GET", "/metrics", url=url).data)
            with book.writing() as writer:
                writer.store.query("INSERT INTO stake VALUES (1, 'nobody', 0, 0)")
            world.until(lambda: b'"broken"} 1' in world.ask(None, "GET", "/metrics", url=url).data)
            assert world.ask(None, "GET", "/ready", url=url).status == 503


def test_serve_needs_no_set_up_outlives_its_node_and_stops_cleanly(world, tmp_path):
    with proxy(world.anvil.url) as node:
        command = [sys.executable, "-m", "claimbook", "serve", "--rpc", node.url, "--json"]
        command += ["--escrow", world.escrow, "--book", "new.db", "--port", "0"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=tmp_path, **pipes) as server:
            try:
                url = json.loads(server.stdout.readline())["url"]
                world.until(lambda: world.ask(None, "GET", "/ready", url=url).status == 200)
                token = world.session("funder", url)
                refusal = world.ask(token, "POST", "/api/holds", {}, url=url)
                assert problem(refusal) == (409, "not-set-up")
                assert "no book key" in refusal.json()["detail"]
                node.faults.append(hang_up)
                world.until(lambda: node_errors(url))
                assert Remote(url, token=token).deposit(world.march).booked.deposited == 10**9
                node.faults.clear()
                later = world.deposit("later")
                world.anvil.finalize()
                path = f"/api/deposits/{later}"
                world.until(lambda: world.ask(token, "GET", path, url=url).json().get("booked"))
            finally:
                server.send_signal(signal.SIGTERM)
            log = server.communicate(timeout=30)[1]
    assert server.returncode == 0
    lines = list(map(json.loads, log.splitlines()))
    assert lines[-1]["event"] == "stopped"
    assert all(line["time"].endswith("Z") for line in lines)
    assert token not in log


def test_odd_input_is_a_problem_and_never_a_fault(world):
    terms = world.terms("odd", deposit=world.march)
    odd = "\ud800", "\0", "9" * 99, "9999999999w", "0001-01-01", "9999-12-31T23:59-23:00", "-1", ""
    headers = {"Authorization": f"Bearer {world.session('funder')}"}
    headers["Content-Type"] = "application/json"
    for field in "reference", "amount", "deadline", "verdict_window", "task", "\ud800":
        for text in odd:
            body = json.dumps(terms | {"reference": f"{len(field)} {text!a}", field: text})
            answer = urllib3.request(
                "POST", f"{world.url}/api/plans/lock", body=body, headers=headers
            )
            assert answer.status in (200, 400, 409), (field, text)
    for body in b"[" * 100_000, b"\xff", b'{"type": "reserve", "budget": 1e999}':
        for path in "holds", "relay":
            answer = urllib3.request("POST", f"{world.url}/api/{path}", body=body, headers=headers)
            assert problem(answer) == (400, "bad-input")
    for query in "tz=Europe", "tz=/a", "month=9999-12":
        path = f"/api/statement?funder={world.funder}&{query}"
        assert problem(world.ask("funder", "GET", path)) == (400, "bad-input")


def test_an_old_copy_of_the_book_is_not_served(world, tmp_path, monkeypatch, claimbook):
    def copied(name):
        with (
            Book.open(tmp_path / name, create=True) as book,
            world.book.reading() as store,
            book.writing() as writer,
        ):
            copying.copy(store, writer.store)
        return str(tmp_path / name)

    def refusal(command, book):
        place = ["--rpc", world.anvil.url, "--escrow", world.escrow, "--book", book]
        sending = "--funder", world.funder, "--daily-gas", "1"
        return claimbook(*command, *place, *sending, status=1).err

    monkeypatch.setenv("CLAIMBOOK_SENDER_KEY", world.secrets["manager"])
    commands = ["serve", "--host", "nowhere"], ["sender", "--once"]
    before_a_nonce, funder = copied("nonce.db"), world.client("funder")
    world.remote("funder").deliver(*funder.sign(funder.plan.withdraw(world.march, "1")))
    for command in commands:
        assert "claimbook review resume" in refusal(command, before_a_nonce)

    notary = world.keys["notary"]
    anchor(
        world.book, Wallet(world.node, notary), deploy(world.node, notary, contract="anchor-log")
    )
    before_an_anchor = copied("anchor.db")
    world.grant("bot", "gateway")
    anchor(world.book, Wallet(world.node, notary))
    for command in commands:
        assert "has anchored record" in refusal(command, before_an_anchor)
    world.service().close()


def test_a_holds_deadline_is_applied_though_nobody_asks(world, monkeypatch):
    monkeypatch.setattr(duties, "ROUND_SECONDS", 0.05)
    reserve = {"type": "reserve", "budget": world.grant(world.agent, "m"), "amount": "1"}
    hold = world.ask("agent", "POST", "/api/holds", reserve | {"seconds": 1}).json()["position"]
    with serving(world.service()):
        world.until(lambda: world.get("agent", f"/api/holds/{hold}")["state"] == "reversed")
