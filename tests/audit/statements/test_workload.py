"""Statements of a workload that runs over the end of a month, against what the tokens logged."""

import csv
import io
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from beancount import loader

import schedule
import servers
import workload
from claimbook import Book, Node, carry_forward, parse_amount
from claimbook.bridge.abi import keccak, to_hex
from claimbook.bridge.statements import finding
from claimbook.bridge.statements.entries import Item
from claimbook.bridge.statements.formats import as_beancount
from claimbook.bridge.statements.periods import Period
from claimbook.bridge.statements.scopes import Scope
from claimbook.bridge.statements.statement import entries, statement
from claimbook.bridge.statements.trial import trial_balance
from claimbook.bridge.syncing.sync import sync

ZONE = "Europe/Berlin"
MIDNIGHT = int(datetime(2031, 3, 31, 22, tzinfo=UTC).timestamp())  # summer time began on the 30th
MARCH, APRIL = (Period.parse(month=month, zone=ZONE) for month in ("2031-03", "2031-04"))
PAYEES = [*schedule.AGENTS, *schedule.VERIFIERS, *schedule.ARBITERS]
PARTIES = [
    *(Scope("funder", funder) for funder in schedule.FUNDERS),
    *(Scope("payee", payee) for payee in PAYEES),
]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    with servers.anvil("--timestamp", str(MIDNIGHT - 200)) as anvil:
        anvil.call("anvil_setBlockTimestampInterval", 1)  # however long the node took to start
        play = workload.play(anvil.url, 400, seed=2)
        path = tmp_path_factory.mktemp("statement") / "book.db"
        with Book.open(path, create=True) as book:
            sync(book, Node(anvil.url), play.escrow)
            carry_forward(book)
            yield SimpleNamespace(
                anvil=anvil,
                escrow=play.escrow,
                path=path,
                book=book,
                transfers=list(_transfers(anvil, play)),
            )


def _transfers(anvil, play):
    """What the tokens themselves say went into the escrow and out of it."""
    topic = to_hex(keccak(b"Transfer(address,address,uint256)"))
    for log in anvil.call(
        "eth_getLogs", {"address": play.tokens, "topics": [topic], "fromBlock": "0x0"}
    ):
        source, target = ("0x" + word[-40:] for word in log["topics"][1:])
        if play.escrow in (source, target):
            yield SimpleNamespace(
                march=int(log["blockTimestamp"], 16) < MIDNIGHT,
                key=(log["transactionHash"], log["address"], source, target),
                amount=int(log["data"], 16),
            )


@pytest.fixture
def store(played, monkeypatch):
    monkeypatch.setattr(finding, "PAGE", 7)
    with played.book.reading() as store:
        yield store


def logged(played, period):
    sums = Counter()
    for transfer in played.transfers:
        if transfer.march == (period == MARCH):
            sums[transfer.key] += transfer.amount
    return sums


def transferred(store, escrow, scopes, period):
    """The transfers that these statements say were made."""
    sums = Counter()
    for entry in (entry for scope in scopes for entry in entries(store, scope, period)):
        funder = entry.deposit[:42]
        ends = {"paid": (escrow, entry.payee), "refunded": (escrow, funder)}.get(entry.target)
        if ends := (funder, escrow) if entry.item is Item.DEPOSIT else ends:
            sums[entry.transaction, entry.asset.token, *ends] += entry.amount
    return Counter({key: amount for key, amount in sums.items() if amount})


@pytest.mark.parametrize("period", [MARCH, APRIL])
def test_each_kind_of_statement_gives_the_tokens_own_transfers(played, store, period):
    expected = logged(played, period)
    assert len(expected) > 20
    deposits = [id_ for (id_,) in store.query("SELECT id FROM deposit")]
    for all_of_it in (
        [Scope()],
        [Scope("deposit", deposit) for deposit in deposits],
        [Scope("funder", funder) for funder in {deposit[:42] for deposit in deposits}],
    ):
        assert transferred(store, played.escrow, all_of_it, period) == expected

    funders = {deposit[:42] for deposit in deposits}
    for payee in set(PAYEES) - funders:
        own = {key: amount for key, amount in expected.items() if key[3] == payee}
        assert transferred(store, played.escrow, [Scope("payee", payee)], period) == own


def test_closing_balances_are_what_the_escrow_held(played, store):
    for asset, summary in statement(store, Scope(), MARCH).assets.items():
        held = sum(
            amount if target == played.escrow else -amount
            for (_, token, _, target), amount in logged(played, MARCH).items()
            if token == asset.token
        )
        assert held == sum(summary.closing[n] for n in ("free", "locked", "payable", "refundable"))


def test_one_months_closing_is_the_next_months_opening(store):
    compared = 0
    for scope in [Scope(), *PARTIES]:
        march, april, both = (statement(store, scope, p) for p in (MARCH, APRIL, Period()))
        for asset, summary in march.assets.items():
            for account in march.accounts:
                assert summary.opening[account] == 0
                assert summary.closing[account] == april.assets[asset].opening[account]
                assert april.assets[asset].closing[account] == both.assets[asset].closing[account]
                compared += summary.closing[account] != both.assets[asset].closing[account]
        assert march.entries + april.entries == both.entries
    assert compared > 20


def test_the_trial_balance_agrees_with_the_statement(store):
    for period in (MARCH, APRIL, Period()):
        trial = trial_balance(store, period)
        assert trial.balanced
        assert {
            asset: {line.account: line.debit + line.credit for line in lines}
            for asset, lines in trial.assets.items()
        } == {
            asset: {account: amount for account, amount in summary.closing.items() if amount}
            for asset, summary in statement(store, Scope(), period).assets.items()
        }


def test_entries_can_be_read_on_from_any_record(store):
    whole = list(entries(store, Scope(), Period()))
    for last in whole[::97]:
        rest = entries(store, Scope(), Period(), after=(last.time, last.position))
        assert list(rest) == [entry for entry in whole if entry.position > last.position]


@pytest.mark.parametrize("form", ["table", "csv", "json", "beancount"])
def test_a_payee_sees_no_other_payee(played, store, claimbook, form):
    funders = {deposit[:42] for (deposit,) in store.query("SELECT id FROM deposit")}
    paid = Counter(e.payee for e in entries(store, Scope(), Period()) if e.payee)
    for group in (schedule.AGENTS, schedule.VERIFIERS, schedule.ARBITERS):
        payee = max(group, key=paid.__getitem__)
        ran = claimbook("statement", "--book", played.path, "--payee", payee, "--format", form)
        assert {other for other in PAYEES if other[2:] in ran.out.lower()} - funders <= {payee}
        assert next(entries(store, Scope("payee", payee), Period())).transaction in ran.out


def test_csv_and_json_add_up_and_agree(played, claimbook):
    ask = "statement", "--book", played.path, "--month", "2031-04", "--tz", ZONE
    rows = list(csv.DictReader(io.StringIO(claimbook(*ask, "--format", "csv").out)))
    document = claimbook(*ask, "--json").json

    def units(row):
        digits = parse_amount(row["amount"].lstrip("-"), int(row["decimals"]))
        return -digits if row["amount"][0] == "-" else digits

    lines = [row for row in rows if row["row"] == "entry"]
    assert [(r["transaction"], f"{r['date']}T{r['time']}", str(units(r))) for r in lines] == [
        (entry["transaction"], entry["time"], entry["amount"]) for entry in document["entries"]
    ]
    assert {row["date"] for row in lines} == {"2031-04-01"}
    opening, closing = (
        Counter({(r["token"], r["item"]): units(r) for r in rows if r["row"] == kind})
        for kind in ("opening", "closing")
    )
    for row in lines:
        opening[row["token"], row["to"]] += units(row)
        opening[row["token"], row["from"]] -= units(row) * (-1 if row["item"] == "deposit" else 1)
    assert opening == closing
    assert closing == {
        (asset["token"], account): int(amount)
        for asset in document["assets"]
        for account, amount in asset["closing"].items()
    }


def test_bean_check_accepts_the_file_and_notices_one_minor_unit(played, claimbook, tmp_path):
    text = claimbook("statement", "--book", played.path, "--format", "beancount").out

    def bean_check(text):
        (tmp_path / "book.beancount").write_text(text)
        command = [Path(sys.executable).with_name("bean-check"), "-C", tmp_path / "book.beancount"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert (bean_check(text).returncode, text.count(" balance ")) == (0, 33)
    for code in ("-E0", "USDC"):
        line = next(n for n in text.splitlines() if "balance Assets:Escrow:Free" in n and code in n)
        number, _, rest = line.partition(" ~")
        wrong = bean_check(text.replace(line, f"{number[:-1]}{int(number[-1]) ^ 1} ~{rest}"))
        assert "Balance failed" in wrong.stdout + wrong.stderr


def test_beancount_accepts_every_partys_months(store):
    for scope in [Scope(), *PARTIES]:
        for period in (MARCH, APRIL, Period.parse(month="2030-01"), Period.parse("2032-01-01")):
            found = statement(store, scope, period)
            text = "\n".join(as_beancount.statement(found, entries(store, scope, period)))
            assert loader.load_string(text)[1] == []


@pytest.mark.parametrize("form", ["table", "csv", "json", "beancount"])
def test_every_format_says_whether_finality_has_passed(played, claimbook, form):
    def provisional(*command):
        ran = claimbook(*command, "--book", played.path, "--tz", ZONE, "--format", form)
        assert ran.status == 0
        return ran.json["provisional"] if form == "json" else "provisional" in ran.out.lower()

    assert not provisional("statement", "--month", "2031-03")
    assert provisional("statement", "--month", "2031-04")
    assert provisional("statement", "--month", "2031-04", "--payee", schedule.RELAYER)
    assert provisional("statement")
    if form != "beancount":
        assert not provisional("trial-balance", "--as-of", "2031-03-31")
        assert provisional("trial-balance", "--as-of", "2031-04-01")


def test_postgresql_gives_the_same_answers(played, postgres, claimbook):
    url = postgres.new_database()
    with Book.open(url, create=True) as book:
        sync(book, Node(played.anvil.url), played.escrow)
    for command in (
        ("statement", "--from", "2031-04-01", "--tz", ZONE),
        ("statement", "--funder", schedule.FUNDERS[1]),
        *(("statement", "--payee", arbiter) for arbiter in schedule.ARBITERS),
        ("trial-balance",),
        ("trial-balance", "--as-of", "2031-03-31", "--tz", ZONE),
        ("tree",),
    ):
        ran = claimbook(*command, "--book", url)
        assert (ran.status, ran.out) == (0, claimbook(*command, "--book", played.path).out)
