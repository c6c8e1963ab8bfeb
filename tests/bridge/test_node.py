"""The JSON-RPC client."""

import gzip
import logging
import threading
import traceback
from base64 import b64encode

import pytest

from claimbook.bridge.abi import contract
from claimbook.bridge.nodes.node import Node, Patience, Rejected, Reverted
from claimbook.bridge.terms import Consent
from claimbook.ledger.errors import BadInput, Unavailable
from node_faults import BLOCK, answers, fails, first, on
from proxy import HangUp, HttpReply, RpcError, proxy

SECRETS = "pa55/word", "pa55%2Fword", "PathKey123", "querykey456"
CREDENTIALS = b64encode(b"me:pa55/word").decode()


def with_secrets(url):
    return url.replace("//", "//me:pa55%2Fword@") + "/v2/PathKey123?key=querykey456"


@pytest.mark.parametrize(
    "failure",
    [
        HangUp(),
        HttpReply(200, b"<html>"),
        HttpReply(200, b"{}"),
        HttpReply(200, b"[" * 100_000),
        HttpReply(200, b"not gzip", (("Content-Encoding", "gzip"),)),
        HttpReply(503, b""),
        HttpReply(429, b""),
        RpcError(429, "slow down"),
        RpcError(-32005, "limit exceeded"),
        RpcError(-32007, "100/second request limit reached"),
        RpcError(-32016, "over rate limit"),
    ],
    ids=lambda failure: repr(failure)[:50],
)
def test_a_fault_that_may_pass_is_retried_and_only_so_often(faulty, failure):
    node = Node(faulty.url)
    faulty.faults = [on(BLOCK, first(3, fails(failure)))]
    assert node.block(1).number == 1
    assert node.errors == 3

    faulty.faults = [on(BLOCK, fails(failure))]
    with pytest.raises(Unavailable, match=faulty.url):
        node.block(1)
    assert faulty.calls[BLOCK] == 4 + node.patience.tries


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (RpcError(-32600, "Must be authenticated!", 401), "check the key"),
        (RpcError(-32600, "Monthly capacity exceeded", 403), "Monthly capacity"),
        (RpcError(-32000, "nonce too low"), "nonce too low"),
        (HttpReply(404, b"Not Found"), "404"),
    ],
)
def test_a_refusal_is_not_retried(faulty, failure, words):
    faulty.faults = [fails(failure)]
    with pytest.raises(Unavailable, match=words):
        Node(faulty.url).block(1)
    assert faulty.requests == 1


def test_a_redirect_is_not_followed(played, faulty):
    with proxy(played.url) as elsewhere:
        faulty.faults = [fails(HttpReply(307, b"", (("Location", elsewhere.url),)))]
        with pytest.raises(Unavailable, match="redirects"):
            Node(faulty.url).block(1)
        assert elsewhere.requests == 0


def test_a_reply_is_limited_in_size_once_unpacked(faulty):
    packed = HttpReply(200, gzip.compress(bytes(20 << 20), 1), (("Content-Encoding", "gzip"),))
    node = Node(faulty.url)
    faulty.faults = [on(BLOCK, first(1, fails(packed)))]
    with pytest.raises(Rejected, match="more than 12 MiB"):
        node.block(1)
    assert node.block(1).number == 1


def test_a_revert_carries_its_data(played):
    escrow = contract("Escrow")
    with pytest.raises(Reverted) as caught:
        Node(played.url).call(
            played.escrow, escrow.call("withdraw", "0x" + "11" * 32, 1, Consent())
        )
    assert escrow.error(caught.value.data)


@pytest.mark.parametrize("cap", [1000, 7, 1, 0])
def test_a_batch_is_matched_on_id_under_any_cap(faulty, cap):
    faulty.batch_cap = cap
    blocks = Node(faulty.url).batch([(BLOCK, (hex(number), False)) for number in range(20)])
    assert [int(block["number"], 16) for block in blocks] == list(range(20))
    assert faulty.requests <= 6 + 20 // max(1, cap - 2)


def test_a_row_of_a_batch_that_failed_is_asked_again(faulty):
    faulty.faults = [on(BLOCK, first(2, fails(RpcError(429, "slow down"))))]
    blocks = Node(faulty.url).batch([(BLOCK, (hex(number), False)) for number in range(5)])
    assert [int(block["number"], 16) for block in blocks] == list(range(5))


def test_it_fails_over_and_stays_with_the_node_that_answers(played, faulty, dead_url):
    hanging, over = threading.Event(), threading.Event()
    faulty.faults = [lambda _call, _forward: hanging.set() or over.wait(30)]
    with proxy(played.url, lambda call, forward: hanging.wait(30) and forward(call)) as sound:
        node = Node([dead_url, faulty.url, sound.url], Patience(timeout=4))
        assert [node.block(number).number for number in (1, 2)] == [1, 2]
    assert (node.name, faulty.requests) == (sound.url, 1)
    over.set()


def test_nodes_that_hang_are_waited_for_together(faulty):
    def once_all_are_asked(call, forward):
        everyone.wait(timeout=30)
        return forward(call)

    everyone = threading.Barrier(8)
    faulty.faults = [on(BLOCK, once_all_are_asked)]
    node = Node([f"{faulty.url}/{number}" for number in range(8)], Patience(timeout=4, tries=1))
    assert (node.block(1).number, node.errors) == (1, 0)


def test_nodes_of_different_chains_are_refused(played, faulty):
    faulty.faults = [on("eth_chainId", answers("0x1"))]
    with pytest.raises(BadInput, match="serves chain 1"):
        _ = Node([played.url, faulty.url]).chain_id


def test_a_node_that_comes_back_as_another_chain_is_not_used(faulty):
    node = Node(faulty.url)
    node.block(1)
    faulty.faults = [first(1, fails(HangUp())), on("eth_chainId", answers("0x1"))]
    with pytest.raises(Unavailable, match="serves chain 1, not chain 31337"):
        node.block(1)


@pytest.mark.parametrize("kind", ["rpc", "http", "denied", "hang up", "dead"])
def test_a_urls_secrets_reach_no_error_or_log(faulty, dead_url, caplog, kind):
    caplog.set_level(logging.DEBUG)
    url = with_secrets(dead_url if kind == "dead" else faulty.url)
    echo = f"no such key \x1b[2J\n{url} pathkey123 pa55/word {CREDENTIALS}"
    failures = {
        "rpc": RpcError(-32000, echo),
        "http": HttpReply(502, echo.encode()),
        "denied": HttpReply(401, echo.encode()),
    }
    faulty.faults = [fails(failures.get(kind, HangUp()))]
    with pytest.raises(Unavailable) as caught:
        Node(url).block(1)
    shown = "".join(traceback.format_exception(caught.value)) + caplog.text
    assert not [secret for secret in (*SECRETS, CREDENTIALS) if secret.lower() in shown.lower()]
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("url", ["", "localhost:8545", "ws://localhost/PathKey123", "http://[x"])
def test_what_is_no_http_url_is_bad_input(url):
    with pytest.raises(BadInput) as caught:
        Node(url)
    assert "PathKey123" not in str(caught.value)
