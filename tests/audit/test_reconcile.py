"""A right book reconciles, and a wrong one does not, even where its sums pass."""

from collections import Counter
from datetime import UTC, datetime
from itertools import pairwise

import msgspec
import pytest

import servers
import workload
from claimbook import Book, Node, reconcile
from claimbook.bridge import events
from claimbook.bridge.abi import contract, keccak, to_hex
from claimbook.bridge.checking.rebuild import rebuild
from claimbook.bridge.syncing.cursor import Source
from claimbook.bridge.syncing.poster import post
from claimbook.bridge.syncing.sync import sync
from claimbook.ledger import records
from claimbook.ledger.errors import Broken, Refused

TRANSFER = to_hex(keccak(b"Transfer(address,address,uint256)"))


def one(book, sql):
    with book.reading() as store:
        return store.query(f"{sql} LIMIT 1")[0]


def payment(book):
    """The only payment from some deposit to some payee."""
    return one(
        book,
        "SELECT deposit.id, movement.fund, position, target, amount FROM movement"
        " JOIN deposit ON deposit.fund = movement.fund"
        " JOIN account ON account.fund = movement.fund AND name = target AND balance = amount"
        " WHERE target LIKE 'paid:%' AND source = 'locked' ORDER BY position",
    )


def culprits(ran):
    assert (ran.status, ran.json["verdict"]) == (1, "broken")
    return {(finding["check"], finding["subject"]) for finding in ran.json["findings"]}


def test_5000_events_reconcile_and_match_the_tokens_own_transfers(anvil, book_url, claimbook):
    play = workload.play(anvil.url, 5_000, seed=1)
    assert (
        claimbook("sync", "--rpc", anvil.url, "--escrow", play.escrow, "--book", book_url).status
        == 0
    )
    ran = claimbook("reconcile", "--rpc", anvil.url, "--book", book_url, "--json")
    assert (ran.status, ran.json["verdict"], ran.json["findings"]) == (0, "ok", [])
    assert ran.json["events"] == play.events >= 5_000

    transferred, booked = Counter(), Counter()
    query = {"address": play.tokens, "topics": [TRANSFER], "fromBlock": "0x0"}
    for log in anvil.call("eth_getLogs", query):
        for way, topic in zip(("out", "in"), log["topics"][1:], strict=True):
            if topic.endswith(play.escrow[2:]):
                transferred[log["address"], way] += int(log["data"], 16)
    for deposit in ran.json["deposits"]:
        booked[deposit["token"], "in"] += int(deposit["deposited"])
        booked[deposit["token"], "out"] += int(deposit["paid"]) + int(deposit["refunded"])
    assert booked == transferred
    assert len(booked) == 4


def test_the_command_prints_what_the_function_returns(book, book_url, tmp_path, claimbook):
    with Book.open(tmp_path / "empty.db", create=True) as empty:
        for opened, location in (book, book_url), (empty, empty.name):
            ran = claimbook("reconcile", "--book", location, "--offline", "--json")
            assert ran.json == reconcile(opened, None).to_json()


def test_ten_to_the_thirty_plus_one_survives(book):
    with book.reading() as store:
        stored = store.query("SELECT CAST(amount AS TEXT) FROM movement")
    assert (str(10**30 + 1),) in stored
    assert reconcile(book, None).verdict == "ok"


def test_a_changed_balance_names_its_deposit(book, tamper, book_url, chain, claimbook):
    deposit, fund, *_ = payment(book)
    tamper(book, f"UPDATE account SET balance = '1' WHERE fund = {fund} AND name = 'free'")
    ran = claimbook("reconcile", "--book", book_url, "--rpc", chain.anvil.url, "--json")
    assert culprits(ran) == {("balances", f"deposit {deposit}"), ("funding", f"deposit {deposit}")}
    text = claimbook("reconcile", "--book", book_url, "--offline")
    assert text.status == 1
    assert f"deposit {deposit}: balance of free: expected" in text.out


def test_a_missing_posting_names_its_deposit(book, tamper, book_url, claimbook):
    deposit, _, position, *_ = payment(book)
    tamper(book, f"DELETE FROM movement WHERE position = {position}")
    ran = claimbook("reconcile", "--book", book_url, "--offline", "--json")
    assert ("postings", f"deposit {deposit}") in culprits(ran)


def test_a_payment_moved_to_another_payee_names_its_deposit(book, tamper, book_url, claimbook):
    deposit, fund, position, payee, amount = payment(book)
    thief = "paid:0x" + "ba" * 20
    tamper(
        book,
        f"UPDATE movement SET target = '{thief}' WHERE fund = {fund} AND target = '{payee}'",
        f"UPDATE account SET name = '{thief}' WHERE fund = {fund} AND name = '{payee}'",
    )
    ran = claimbook("reconcile", "--book", book_url, "--offline", "--json")
    assert culprits(ran) == {("postings", f"deposit {deposit}")}  # every sum still passes
    [finding] = ran.json["findings"]
    assert finding["position"] == position
    assert f"{amount} from locked to {payee}" in finding["expected"]
    assert f"{amount} from locked to {thief}" in finding["found"]


@pytest.mark.parametrize(
    ("statement", "check"),
    [
        ("UPDATE record SET actor = 'x' WHERE sequence = 9", "journals"),
        ("UPDATE record SET time = time + 1 WHERE sequence = 9", "journals"),
        ("UPDATE record SET subject = 1 WHERE sequence = 90", "postings"),
        ("UPDATE record SET kind = 'gift' WHERE sequence = 9", "postings"),
        ("UPDATE record SET body = hash WHERE sequence = 9", "postings"),
        ("DELETE FROM record WHERE sequence = 90", "history"),
        ("UPDATE allocation SET beneficiary = verifier WHERE state = 'settled'", "states"),
        ("UPDATE allocation SET due = due + 1 WHERE state = 'claimed'", "states"),
        ("DELETE FROM allocation WHERE state = 'locked'", "states"),
        ("INSERT INTO deposit VALUES (2, '0xphantom', 1, NULL)", "states"),
        ("UPDATE deposit SET manager = '0xthief'", "states"),
        ("UPDATE asset SET decimals = 2", "states"),
        ("UPDATE fund SET asset = (SELECT min(id) FROM asset)", "states"),
        ("INSERT INTO account VALUES (999999, 'free', '5', 0)", "balances"),
        ("INSERT INTO movement VALUES (999999, 0, 3, 'free', 'mine', '5')", "history"),
    ],
)
def test_each_check_fails_on_a_planted_fault(book, tamper, statement, check):
    tamper(book, statement)
    assert check in {finding.check for finding in reconcile(book, None).findings}


def test_a_change_that_is_not_covered_up_breaks_the_hash_chain(book, tamper):
    tamper(book, "UPDATE record SET actor = 'x' WHERE position = 1", rehash=False)
    assert [(f.check, f.position) for f in reconcile(book, None).findings] == [("history", 1)]


def test_rule_8_all_that_is_derived_can_be_rebuilt(book, tamper, book_url, claimbook):
    before = reconcile(book, None)
    tamper(
        book,
        "DELETE FROM account WHERE name <> 'free'",
        "UPDATE account SET balance = '1'",
        "INSERT INTO account VALUES (999999, 'free', '5', 0)",
        "DELETE FROM allocation WHERE state = 'locked'",
        "UPDATE allocation SET verifier = beneficiary",
        "UPDATE deposit SET fund = fund + 1000000",
        "UPDATE asset SET decimals = 2",
    )
    ran = claimbook("book", "rebuild", "--book", book_url, "--json")
    assert ran.status == 0
    assert len(ran.json["repaired"]) > 100
    assert reconcile(book, None) == before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("due = NULL WHERE state = 'locked'", "has_a_deadline"),
        ("state = 'settled', unpaid = 1, due = NULL WHERE state = 'locked'", "has_a_deadline"),
        ("state = 'locked', due = 1 WHERE state = 'settled'", "stays settled"),
        ("unpaid = 1, due = 5 WHERE due IS NULL", "stays settled"),
    ],
)
def test_an_allocation_has_a_deadline_until_it_is_paid_and_stays_settled(book, change, words):
    with pytest.raises(Refused, match=words), book.writing() as writer:
        writer.store.query(f"UPDATE allocation SET {change}")


def test_a_settled_allocation_is_neither_removed_nor_replaced(book):
    statements = ["DELETE FROM allocation WHERE state = 'settled'"]
    with book.reading() as store:
        if store.dialect == "sqlite":
            statements += [
                f"REPLACE INTO allocation SELECT {key}, journal, fund, parent, beneficiary,"
                " verifier, arbiter, 1, 1, 1, 'locked', 1, 0, latest FROM allocation"
                " WHERE state = 'settled'"
                for key in ("position, id || '0'", "-position, id")
            ]
        else:
            statements.append("TRUNCATE allocation")
    for statement in statements:
        with pytest.raises(Refused, match="stays settled"), book.writing() as writer:
            writer.store.query(statement)


def test_nothing_is_rebuilt_on_a_wrong_history(book, tamper):
    tamper(book, f"DELETE FROM movement WHERE position = {payment(book)[2]}")
    with pytest.raises(Broken, match="history itself is wrong"):
        rebuild(book)


def test_a_book_that_is_behind_is_checked_as_far_as_it_goes(chain, tmp_path):
    logs = chain.anvil.call("eth_getLogs", {"address": chain.escrow, "fromBlock": "0x0"})
    first = [events.observe(log) for log in msgspec.convert(logs[:150], list[events.Log])]
    with Book.open(tmp_path / "book.db", create=True) as book:
        post(book, Source(31337, chain.escrow), first, lambda new: [(None, None)] * len(new))
        result = reconcile(book, Node(chain.anvil.url))
    assert (result.verdict, result.events) == ("ok", 150)
    assert (result.escrows[0].lag, result.escrows[0].not_final) == (chain.events - 150, 0)


def test_a_book_of_another_history_fails_against_the_contract(book, anvil, monkeypatch):
    workload.play(anvil.url, 500, seed=3)  # the same address, and other events
    monkeypatch.setattr("time.sleep", lambda _: None)
    result = reconcile(book, Node(anvil.url))
    assert {finding.check for finding in result.findings} >= {"contract"}
    assert reconcile(book, None).verdict == "ok"


def test_a_node_out_of_reach_leaves_it_unchecked(book, book_url, claimbook, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    dead = f"http://127.0.0.1:{servers.free_port()}"
    ran = claimbook("reconcile", "--book", book_url, "--rpc", dead, "--json")
    assert (ran.status, ran.json["verdict"]) == (3, "unchecked")
    assert ran.err.count("\n") == 1
    assert "cannot reach" in ran.err


def test_an_empty_book_exercises_nothing(book_url):
    with Book.open(book_url, create=True) as book:
        assert {tally.result for tally in reconcile(book, []).checks} == {"not exercised"}


def test_a_surplus_is_reported_and_a_shortfall_fails(anvil, tmp_path):
    play = workload.play(anvil.url, 200)
    (token, other), node = play.tokens, Node(anvil.url)
    anvil.call("anvil_impersonateAccount", play.escrow)
    anvil.call("anvil_setBalance", play.escrow, hex(10**18))

    def send(function, to, amount):
        data = to_hex(contract("TestToken").call(function, to, amount))
        anvil.call("eth_sendTransactionSync", {"from": play.escrow, "to": token, "data": data})

    with Book.open(tmp_path / "book.db", create=True) as book:
        sync(book, node, play.escrow)
        send("mint", play.escrow, 5)
        result = reconcile(book, node)
        assert result.verdict == "ok"
        assert {t.asset.token: t.surplus for t in result.tokens} == {token: 5, other: 0}

        send("transfer", other, 6)  # as a token that rebases downwards would
        [finding] = reconcile(book, node).findings
        assert (finding.check, token in finding.subject) == ("solvency", True)

        result = reconcile(book, node, tokens=[other])
        assert result.verdict == "ok"
        assert {t.asset.token: (t.surplus, t.counts) for t in result.tokens}[token] == (-1, False)


def test_the_book_as_of_a_position_or_a_time(book):
    with book.reading() as store:
        history = [record for record in records.history(store) if record.sequence]
    cut = next(a for a, b in pairwise(history[200:]) if a.time < b.time)
    deposited = [
        events.decode(r.body) for r in history if r.kind == "deposited" and r.time <= cut.time
    ]

    by_position = reconcile(book, None, as_of=cut.position).deposits
    assert (
        by_position == reconcile(book, None, as_of=datetime.fromtimestamp(cut.time, UTC)).deposits
    )
    assert [(d.id, d.amounts.deposited) for d in by_position] == [
        (e.id, e.fact.amount) for e in deposited
    ]
    assert all(sum(d.amounts[:4]) == d.amounts.deposited for d in by_position)
    now = reconcile(book, None).deposits
    assert by_position != now == reconcile(book, None, as_of=book.head().position).deposits
