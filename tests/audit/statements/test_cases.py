"""Statements of little ledgers that are written by hand: odd tokens, odd days, odd shapes."""

import csv
import io
import json
from datetime import datetime
from decimal import Decimal, localcontext
from pathlib import Path

import pytest
from beancount import loader
from beancount.core.data import Balance, Transaction

from claimbook import Book, Budgets, Key
from claimbook.bridge.parties.agreements import job_file
from claimbook.bridge.statements.periods import Period
from claimbook.bridge.statements.scopes import Scope
from claimbook.bridge.statements.statement import statement
from claimbook.bridge.syncing import cursor
from claimbook.bridge.terms import Role
from claimbook.ledger.amounts import LARGEST
from claimbook.ledger.assets import Asset
from claimbook.ledger.budgets.deciding import found

FUNDER, AGENT, VERIFIER, ARBITER, USDC = ("0x" + digit * 40 for digit in "12345")
HUGE = 10**30 + 1


def at(moment):
    return int(datetime.fromisoformat(moment).timestamp())


@pytest.fixture
def ask(script, claimbook, tmp_path, monkeypatch):
    """Runs a command on the book of the script so far."""
    monkeypatch.chdir(tmp_path)
    return lambda *command: claimbook(*command, "--book", script.post(tmp_path / "book.db"))


def keep(job, name=None, folder="jobs", **changes):
    path = Path(folder, name) if name else job_file(Path(folder), job.deposit, job.reference)
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(job.model_dump(mode="json") | changes))
    return path


def rows(ran, kind="entry"):
    return [row for row in csv.DictReader(io.StringIO(ran.out)) if row["row"] == kind]


def loaded(ran):
    directives, errors, _ = loader.load_string(ran.out)
    assert (ran.status, errors) == (0, [])
    return directives


def test_a_payees_month_shows_the_fee_it_bore_and_what_it_is_still_owed(script, ask):
    deposit = script.deposit(100_000_000)
    logo = script.lock(deposit, 50_000_000, "logo", fees=(1_000_000, 2_500_000))
    keep(logo)
    script.settle(logo, 40_000_000, borne=2_500_000, unpaid=[Role.BENEFICIARY])
    script.now = at("2027-02-02T09:00Z")
    script.collect(logo, Role.BENEFICIARY, 37_500_000)

    january = ask("statement", "--payee", AGENT, "--month", "2027-01").out
    assert [" ".join(line.split()) for line in january.splitlines() if line][4:] == [
        "Balances Opening Change Closing",
        "Accepted but unpaid - 37.50 37.50",
        "Paid, to date - - -",
        "Earned in the period",
        "Awards 40.00",
        "Dispute fees borne by beneficiary -2.50",
        "Verifier fees -",
        "Dispute fees -",
        "Total 37.50",
        "Other movements",
        "Late transfers of amounts owed -",
        "Entries: 2",
        f"2027-01-15 12:00:00+00:00 {script.events[2].provenance.transaction} by arbiter",
        'award 40.00 USDC "logo" ruled TRANSFER FAILED',
        'dispute fee borne -2.50 USDC "logo" ruled',
    ]
    (february,) = ask("statement", "--payee", AGENT, "--month", "2027-02", "--json").json["assets"]
    assert february["opening"] == {"payable": "37500000", "paid": "0"}
    assert february["closing"] == {"payable": "0", "paid": "37500000"}
    assert february["totals"]["award"] == "0"

    funders = rows(ask("statement", "--funder", FUNDER, "--to", "2027-01-31", "--format", "csv"))
    assert [(r["item"], r["amount"], r["to"], r["payee"], r["caused_by"]) for r in funders] == [
        ("deposit", "100", "free", "", FUNDER),
        ("lock", "53.50", "locked", "", FUNDER),
        ("award", "40", "payable", AGENT, ARBITER),
        ("dispute_fee_borne", "-2.50", "payable", AGENT, ARBITER),
        ("verifier_fee", "1", "paid", VERIFIER, ARBITER),
        ("dispute_fee", "2.50", "paid", ARBITER, ARBITER),
        ("refund", "12.50", "refunded", "", ARBITER),
    ]


def test_an_award_that_the_fee_took_whole_is_still_shown(script, ask):
    script.settle(script.lock(script.deposit(100), 50, fees=(0, 9)), 4, borne=4)
    shown = ask("statement", "--payee", AGENT, "--json").json["entries"]
    assert [(e["item"], e["amount"]) for e in shown] == [
        ("award", "4"),
        ("dispute_fee_borne", "-4"),
    ]


def test_a_job_file_is_believed_only_if_it_hashes_to_the_agreement(script, ask):
    deposit = script.deposit(100)
    names = "kept", "renamed", "altered", "broken", "missing", "swapped"
    jobs = {name: script.lock(deposit, 1, name) for name in names}
    keep(jobs["kept"])
    keep(jobs["renamed"], "from-the-funder.json")
    keep(jobs["altered"], task="something else")
    keep(jobs["broken"]).write_bytes(b'{"format": \xff')
    keep(jobs["swapped"]).write_text(jobs["kept"].model_dump_json())
    keep(jobs["kept"], "foreign.json").write_text("[1, 2]")
    keep(jobs["kept"], "x", folder="jobs/folder.json")

    ran = ask("statement", "--json")
    assert [entry["reference"] for entry in ran.json["entries"][1:]] == [*names[:2], *[None] * 4]
    assert (ran.err, ask("statement", "--jobs", "nowhere").status) == ("", 0)


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('=HYPERLINK("x", "y")', '\'=HYPERLINK("x", "y")'),
        ("\t@SUM(A1)\r\n", "'@SUM(A1)"),
        ("-1+1", "'-1+1"),
        ("1E5", "'1E5"),
        ("MARCH1", "'MARCH1"),
        ("a;=1+1", "a;'=1+1"),
        ('say "hi" \\', 'say "hi" \\'),
        ("Straße, [bold]№1", "Straße, [bold]№1"),
    ],
)
def test_outside_text_stays_text(script, ask, text, cell):
    script.tokens[USDC] = text.strip(), 6
    keep(script.lock(script.deposit(100), 1, text))

    lock = rows(ask("statement", "--format", "csv"))[1]
    assert (lock["reference"], lock["symbol"]) == (cell, cell)
    directives = loaded(ask("statement", "--format", "beancount"))
    assert [d for d in directives if type(d) is Transaction][1].meta["reference"] == text.strip()
    assert f'"{text.strip()}"' in ask("statement").out


def test_odd_tokens_stay_apart_and_exact(script, ask):
    odd = [
        *(("USDC", 6), ("USDC", 6), ("USDC.e", 6), ("1INCH", 18), ("TRUE", 0), ("€", 36)),
        *((None, None), ("\x1b[2J", 2)),
    ]
    for number, token in enumerate(odd, 1):
        script.tokens[address := f"0x{number:040x}"] = token  # they all begin alike, too
        script.settle(script.lock(script.deposit(number + 10, address), number), number)

    directives = loaded(ask("statement", "--format", "beancount"))
    awards = [d.amount for d in directives if type(d) is Balance and d.account == "Expenses:Awards"]
    assert len({award.currency for award in awards}) == len(odd)
    expected = [Decimal(n).scaleb(-(places or 0)) for n, (_, places) in enumerate(odd, 1)]
    assert [award.number for award in awards] == expected

    amounts = [r["amount"] for r in rows(ask("statement", "--format", "csv")) if r["to"] == "paid"]
    assert amounts[3:7] == ["0.000000000000000004", "5", f"0.{6:036}", "7"]
    table = ask("statement").out
    assert "\x1b" not in table
    assert len({line.split()[2] for line in table.splitlines() if line[:8] == "  award "}) == 8


@pytest.mark.parametrize("decimals", [None, 18, 36])
@pytest.mark.parametrize("amount", [HUGE, LARGEST // 2, 10**28 - 1, 10**25 + 1])
def test_beancount_never_rounds_a_long_amount(script, ask, amount, decimals):
    script.tokens[USDC] = "BIG", decimals
    for day in ("01-10", "02-10", "02-11"):
        script.now = at(f"2027-{day}T00:00Z")
        job = script.lock(script.deposit(amount + 20), amount, fees=(3, 5))
        script.settle(job, amount, borne=5, unpaid=[Role.BENEFICIARY])

    def units(amount):
        lot = {"-E18": 18, "-E0": 0}.get(amount.currency[amount.currency.rindex("-") :])
        with localcontext(prec=99):
            return amount.number.scaleb((decimals or 0) if lot is None else lot)

    for whose, account in (("--funder", "Assets:Escrow:Payable"), ("--payee", "Assets:Receivable")):
        party = FUNDER if whose == "--funder" else AGENT
        ran = ask("statement", whose, party, "--month", "2027-02", "--format", "beancount")
        directives = loaded(ran)
        asserted = [d.amount for d in directives if type(d) is Balance and d.account == account]
        posted = [p for d in directives if type(d) is Transaction for p in d.postings]
        assert sum(int(units(each)) for each in asserted) == 3 * (amount - 5)
        assert sum(int(units(p.units)) for p in posted if p.account == account) == 3 * (amount - 5)


def test_beancount_keeps_only_28_digits():
    """Why a long amount has to be split. If this ever fails, it may not have to be."""
    opened = "2027-01-01 open Assets:A\n2027-01-01 open Assets:B\n"
    ledger = f'2027-01-02 * ""\n  Assets:A {HUGE} XX\n  Assets:B\n'
    wrong = f"2027-01-03 balance Assets:A {HUGE - 1} ~ 0 XX\n"
    assert not [e for e in loader.load_string(opened + ledger + wrong)[1] if "Balance" in e.message]


@pytest.mark.parametrize(
    ("zone", "day", "start", "hours"),
    [
        ("Europe/Berlin", "2027-03-28", "2027-03-27T23:00Z", 23),
        ("Europe/Berlin", "2027-10-31", "2027-10-30T22:00Z", 25),
        ("America/Sao_Paulo", "2018-11-04", "2018-11-04T03:00Z", 23),  # it had no midnight
        ("America/Havana", "2023-11-05", "2023-11-05T04:00Z", 25),  # it had two
        ("UTC", "2028-02-29", "2028-02-29T00:00Z", 24),
    ],
)
def test_a_day_is_as_long_as_its_zone_makes_it(script, ask, zone, day, start, hours):
    for amount, offset in enumerate((-1, 0, hours * 3600 - 1, hours * 3600), 1):
        script.now = at(start) + offset
        script.deposit(amount)
    shown = ask("statement", "--from", day, "--to", day, "--tz", zone, "--json").json
    assert [(e["amount"], e["time"][:10]) for e in shown["entries"]] == [("2", day), ("3", day)]
    assert shown["assets"][0]["opening"]["free"] == "1"


def test_a_month_is_final_only_when_every_escrow_is_read_past_it(script, ask):
    def provisional(*whose):
        return ask("statement", "--month", "2027-01", "--json", *whose).json["provisional"]

    deposit, end = script.deposit(1), at("2027-02-01T00:00Z")
    script.post("book.db", final=end - 1)
    assert provisional()
    script.post("book.db", final=end)
    assert not provisional()

    other = type(script)(chain=2)
    other.now -= 60
    other.deposit(2)
    other.post("book.db", final=end - 1)
    assert (provisional(), provisional("--deposit", deposit)) == (True, False)
    assert [entry["amount"] for entry in ask("statement", "--json").json["entries"]] == ["2", "1"]

    with Book.open("book.db") as book:
        cursor.halt(book, script.source, "another hash at a booked height")
        with book.reading() as store:
            halted = statement(store, Scope("deposit", deposit), Period.parse(month="2027-01"))
    assert halted.finality.provisional


def test_the_trial_balance_has_budgets_apart_from_deposits(script, ask):
    script.lock(script.deposit(100_000_000), 30_000_000)
    key, operators = Key(b"\1" * 32), [VERIFIER, ARBITER]
    with Book.open(script.post("book.db")) as book:
        with book.writing() as writer:
            found(writer, key.address, operators, script.now)
        with Budgets(book, key, clock=lambda: at("2027-02-10T00:00Z")) as budgets:
            budgets.grant(Asset(1, USDC, "USDC", 6), "5", spender="a", meter="m", expires="30d")

    def lines(*when):
        found = ask("trial-balance", "--json", *when).json["lines"]
        return [(n["section"], n["account"], n["debit"], n["credit"]) for n in found]

    assert lines() == [
        ("deposits", "deposited", "100000000", "0"),
        ("deposits", "free", "0", "70000000"),
        ("deposits", "locked", "0", "30000000"),
        ("budgets", "granted", "5000000", "0"),
        ("budgets", "available", "0", "5000000"),
    ]
    assert (lines("--as-of", "2027-02-10"), lines("--as-of", "2027-02-09")) == (
        lines(),
        lines()[:3],
    )
    assert ask("statement", "--json").json["assets"][0]["closing"]["deposited"] == "100000000"


def test_a_damaged_book_is_not_passed_off_as_sound(script, ask):
    script.settle(script.lock(script.deposit(100), 30), 30)
    with Book.open(script.post("book.db")) as book, book.writing() as w, w.store.unguarded():
        w.store.query("UPDATE account SET balance = '71' WHERE name = 'free'")
        w.store.query("UPDATE movement SET amount = '29' WHERE source = 'locked'")
    trial = ask("trial-balance")
    assert (trial.status, "DO NOT EQUAL" in trial.out) == (1, True)
    ran = ask("statement")
    assert (ran.status, ran.out, "claimbook reconcile" in ran.err) == (1, "", True)


def test_a_tree_attributes_spending_to_deposits_and_never_to_parents(script, ask):
    first, second = script.deposit(1000), script.deposit(1000)
    script.lock(first, 7, "unrelated")
    site = script.lock(first, 200, "site")
    logo = script.lock(second, 50, "logo", parent=site)
    font = script.lock(first, 10, "font", parent=logo)
    text = script.lock(second, 30, "text", parent=site)
    script.settle(site, 180)
    script.settle(logo, 50, unpaid=[Role.BENEFICIARY])
    script.settle(text, 30, unpaid=[Role.BENEFICIARY])
    script.collect(text, Role.BENEFICIARY, 30)
    files = [keep(job) for job in (site, logo, font, text)]

    def spending(of):
        return {name: int(amount) for name, amount in of["spending"].items() if amount != "0"}

    shown = ask("tree", "--json").json
    assert [
        (each["depth"], each["reference"], spending(each)) for each in shown["allocations"]
    ] == [
        (0, "site", {"paid": 180, "refunded": 20}),
        (1, "logo", {"payable": 50}),
        (2, "font", {"locked": 10}),
        (1, "text", {"paid": 30}),
    ]
    assert {each["deposit"]: spending(each) for each in shown["deposits"]} == {
        first: {"paid": 180, "locked": 10, "refunded": 20},
        second: {"paid": 30, "payable": 50},
    }
    below = csv.DictReader(io.StringIO(ask("tree", files[1], "--format", "csv").out))
    assert [(r["reference"], r["locked"]) for r in below] == [("logo", "0"), ("font", "0.00001")]


@pytest.mark.parametrize("chained", [True, False])
def test_a_tree_may_be_deep_or_wide(script, ask, chained):
    root = script.lock(script.deposit(10**6), 1)
    script.lock_many(root, 1100, chained=chained)
    shown = ask("tree", root.id, "--json").json
    depths = [each["depth"] for each in shown["allocations"]]
    assert depths == (list(range(1101)) if chained else [0] + [1] * 1100)
    assert shown["deposits"][0]["spending"]["locked"] == "1101"
    assert max(map(len, ask("tree").out.splitlines())) < 200


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("statement --month 2027-13", "not a month"),
        ("statement --month 2027-01 --from 2027-01-05", "not both"),
        ("statement --from 01/02/2027", "not a date"),
        ("statement --to 9999-12-31", "not a date"),
        ("statement --from 2027-02-01 --to 2027-01-31", "before it begins"),
        ("statement --tz Europe", "not a time zone"),
        ("statement --tz ../book.db", "not a time zone"),
        (f"statement --funder {FUNDER} --payee {AGENT}", "only one"),
        ("statement --payee bob", "not an address"),
        ("statement --deposit january", "not the id of a deposit"),
        (f"statement --deposit 0x{'a' * 64}", "has no deposit"),
        ("statement --json --format csv", "not both"),
        ("trial-balance --as-of 2027-02-30", "not a date"),
        (f"tree 0x{'a' * 64} --json", "has no allocation"),
        ("tree nothing.json", "cannot read"),
    ],
)
def test_bad_input_is_one_line_and_no_output(ask, arguments, complaint):
    ran = ask(*arguments.split())
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert complaint in ran.err


def test_an_empty_book_has_statements_too(ask):
    assert loaded(ask("statement", "--format", "beancount"))
    assert ask("statement", "--json").json["entries"] == []
    assert ask("trial-balance", "--json").json["lines"] == []
    assert ask("tree", "--json").json == {"allocations": [], "deposits": []}
    assert "No entries" in ask("statement").out
