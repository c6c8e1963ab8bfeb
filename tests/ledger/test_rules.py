"""The book's rules, each with an attempt to break it. A store rule is attacked through raw SQL."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from claimbook import Book, Refused
from claimbook.ledger import assets, tables
from claimbook.ledger.amounts import LARGEST
from claimbook.ledger.assets import Asset

USDC, WETH = Asset(1, "0xusdc", "USDC", 6), Asset(1, "0xweth", "WETH", 18)
DOLLARS, ETHER = 3, 4
"""The two funds of the `book` fixture."""


@pytest.fixture
def book(book_url):
    """Two assets; 100 of the first in a fund, 30 of it locked; and 7 of the second in another."""
    with Book.open(book_url, create=True) as book:
        with book.writing() as writer:
            usdc, weth = (assets.register(writer, asset, "test") for asset in (USDC, WETH))
            open_fund(writer, usdc, 100)
            open_fund(writer, weth, 7)
            move(writer, "free", "locked", 30, journal=1, sequence=1)
        yield book


@pytest.fixture
def raw(book, book_url):
    """Runs SQL as someone with the database's own client would."""
    sqlite = "://" not in book_url

    def run(*statements):
        with closing(sqlite3.connect(book_url) if sqlite else psycopg.connect(book_url)) as db:
            results = [db.execute(statement) for statement in statements]
            rows = results[-1].fetchall() if results[-1].description else None
            db.commit()
            return rows

    run.sqlite, run.blob = sqlite, "x'00'" if sqlite else r"'\x00'"
    return run


def open_fund(writer, asset, amount):
    fund = writer.open_fund(asset)
    writer.append("test", b"", actor="test", fund=fund, movements=[("boundary", "free", amount)])
    return fund


def move(writer, source, target, amount, fund=DOLLARS, **fields):
    writer.append(
        "test", b"", actor="test", fund=fund, movements=[(source, target, amount)], **fields
    )


def record(raw, position, journal="NULL", sequence="NULL", verb="INSERT"):
    columns = "position, kind, actor, journal, sequence, fund, body, hash"
    values = f"{position}, 'raw', 'raw', {journal}, {sequence}, {DOLLARS}, {raw.blob}, {raw.blob}"
    return f"{verb} INTO record ({columns}) VALUES ({values})"


def balances(book, fund=DOLLARS):
    with book.reading() as store:
        rows = store.query("SELECT name, balance FROM account WHERE fund = ?", fund)
    return {name: int(balance) for name, balance in rows}


@contextmanager
def refused(book, words):
    """The block fails for this reason, and leaves every table as it was."""

    def contents():
        with book.reading() as store:
            return [sorted(map(repr, store.query(f"SELECT * FROM {t}"))) for t in tables.ALL]

    before = contents()
    with pytest.raises((Refused, sqlite3.Error, psycopg.Error), match=words):
        yield
    assert contents() == before


def test_rule_1_one_leg_alone_cannot_be_written(book, raw):
    with refused(book, "(?i)not.null"):
        raw(record(raw, 6), f"INSERT INTO movement VALUES (6, 0, {DOLLARS}, 'free', NULL, '1')")
    with refused(book, "view"):
        raw(f"INSERT INTO entry VALUES (5, 1, {DOLLARS}, 1, 'free', 'credit', '1')")
    with refused(book, "two_accounts"), book.writing() as writer:
        move(writer, "free", "free", 1)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE record SET actor = 'someone else'",
        "DELETE FROM record WHERE position = 5",
        "UPDATE movement SET amount = '1'",
        "DELETE FROM movement WHERE position = 5",
        "UPDATE fund SET asset = 1",
        "DELETE FROM claimbook",
    ],
)
def test_rule_2_records_are_never_updated_or_deleted(book, raw, statement):
    with refused(book, "rows are never"):
        raw(statement)


def test_rule_2_holds_against_replacing_and_truncating(book, raw):
    if raw.sqlite:
        with refused(book, "next position"):
            raw(record(raw, 5, verb="REPLACE"))
        with refused(book, "into the past"):
            raw(f"REPLACE INTO movement VALUES (5, 0, {DOLLARS}, 'free', 'locked', '1')")
    else:
        with refused(book, "rows are never"):
            raw("TRUNCATE record")


def test_rule_2_a_past_record_cannot_gain_a_movement(book, raw):
    with refused(book, "into the past"):
        raw(f"INSERT INTO movement VALUES (3, 1, {DOLLARS}, 'boundary', 'free', '1')")


def test_rule_3_no_account_is_overdrawn_even_for_a_moment(book, raw):
    def overdraw_and_put_back():
        with book.writing() as writer:
            move(writer, "free", "locked", 71)
            move(writer, "locked", "free", 71)

    with refused(book, "overdrawn"):
        overdraw_and_put_back()
    with refused(book, "overdrawn"), book.writing() as writer:
        move(writer, "never used", "free", 1)
    verb = "INSERT OR IGNORE" if raw.sqlite else "INSERT"
    with refused(book, "overdrawn"):
        raw(record(raw, 6), f"{verb} INTO movement VALUES (6, 0, {DOLLARS}, 'free', 'out', '71')")


def test_rule_3_holds_for_writers_who_race(book, book_url):
    def spend(_):
        try:
            with Book.open(book_url) as own, own.writing() as writer:
                move(writer, "free", "paid", 30)
        except Refused:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(spend, range(8))) == 2
    assert balances(book) == {"boundary": 100, "free": 10, "locked": 30, "paid": 60}


def test_rule_4_a_record_cannot_move_another_funds_asset(book, raw):
    with refused(book, "within the fund"):
        raw(record(raw, 6), f"INSERT INTO movement VALUES (6, 0, {ETHER}, 'free', 'paid', '1')")
    with refused(book, "within the fund"), book.writing() as writer:
        move(writer, "boundary", "free", 1, fund=99)
    with refused(book, "in a fund"), book.writing() as writer:
        move(writer, "boundary", "free", 1, fund=None)


def test_rule_5_each_assets_entries_sum_to_zero_whatever_is_inserted(book, raw):
    raw(record(raw, 6), f"INSERT INTO movement VALUES (6, 0, {DOLLARS}, 'free', 'anywhere', '9')")
    sums = {}
    for asset, side, amount in raw("SELECT asset, side, amount FROM entry"):
        sums[asset] = sums.get(asset, 0) + (int(amount) if side == "credit" else -int(amount))
    assert sums == {1: 0, 2: 0}
    assert balances(book) == {"boundary": 100, "free": 61, "locked": 30, "anywhere": 9}


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE account SET balance = '71' WHERE name = 'free'",
        "UPDATE account SET balance = '71', applied = applied + 1 WHERE name = 'free'",
        "UPDATE account SET balance = '71', applied = 5 * 256 WHERE name = 'boundary'",
        f"INSERT INTO account VALUES ({DOLLARS}, 'mine', '1', 5 * 256 - 1)",
        f"REPLACE INTO account VALUES ({DOLLARS}, 'free', '99', 5 * 256 - 1)",
        "DELETE FROM account WHERE name = 'locked'",
    ],
)
def test_rule_6_only_a_movement_changes_a_balance(book, raw, statement):
    with refused(book, "from its movements alone"):
        raw(statement if raw.sqlite else statement.replace("REPLACE", "INSERT"))


EDGES = [10**18 - 1, 10**18, 2**63, 10**30 + 1, LARGEST]


@settings(
    max_examples=30,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(st.sampled_from(EDGES) | st.integers(1, LARGEST), min_size=1, max_size=6), st.data()
)
def test_rule_7_balances_are_exact(book, amounts, data):
    held = {"boundary": 1, "free": 1, "paid": 0}
    with book.writing() as writer:
        fund = open_fund(writer, 1, 1)
        for amount in amounts:
            part = data.draw(st.integers(1, amount))
            move(writer, "boundary", "free", amount, fund)
            move(writer, "free", "paid", part, fund)
            held = {
                "boundary": held["boundary"] + amount,
                "free": held["free"] + amount - part,
                "paid": held["paid"] + part,
            }
    assert balances(book, fund) == held


@pytest.mark.parametrize("amount", [0, -1, 1.0, True, "1", LARGEST + 1])
def test_rule_7_the_writer_takes_only_positive_integers(book, amount):
    with refused(book, "positive whole amount"), book.writing() as writer:
        move(writer, "boundary", "free", amount)


@pytest.mark.parametrize("amount", ["1.5", "'1.0'", "0", "-1", "'NaN'", f"'{10**34}'"])
def test_rule_7_the_store_takes_only_positive_integers(book, raw, amount):
    with refused(book, "amount_is_exact"):
        raw(record(raw, 6), f"INSERT INTO movement VALUES (6, 0, 3, 'boundary', 'free', {amount})")


def test_rule_7_a_sum_is_refused_before_it_could_overflow(book):
    def pour():
        with book.writing() as writer:
            for _ in range(200):
                move(writer, "boundary", "free", LARGEST)

    with refused(book, "36 digits"):
        pour()


def test_rule_12_a_sequence_number_is_not_read_loosely(book, raw):
    with refused(book, "in order|invalid input"):
        raw(record(raw, 6, journal=1, sequence="'2x'"))


def test_rule_12_a_coordinate_is_applied_once_and_in_order(book, raw):
    with refused(book, "coordinate"):
        raw(record(raw, 6, journal=1, sequence=1, verb="REPLACE" if raw.sqlite else "INSERT"))
    with refused(book, "coordinate"):
        raw(record(raw, 6, journal=1, sequence=3))
    with refused(book, "coordinate"):
        raw(record(raw, 6, journal=1))
    raw(record(raw, 6, journal=1, sequence=2), record(raw, 7, journal=2, sequence=1))
    assert book.head().position == 7


def test_rule_24_a_token_is_registered_once_and_its_precision_never_changes(book, raw):
    with refused(book, "(?i)never replaced|unique"), book.writing() as writer:
        assets.register(writer, Asset(1, "0xusdc", "USDC", 18), "test")
    with refused(book, "never updated"):
        raw("UPDATE asset SET decimals = 18")
    with book.writing() as writer:
        assets.register(writer, Asset(8453, "0xusdc", "USDC", None), "test")
        writer.flush()
        assert [asset.decimals for asset in assets.registry(writer.store).values()] == [6, 18, None]


def test_rule_24_nothing_else_holds_precision():
    columns = [str(column) for table in tables.ALL for column in table.columns]
    assert [name for name in columns if "decimal" in name or "precision" in name] == [
        "asset.decimals"
    ]


def test_rule_25_there_is_one_book_with_one_order(book, raw):
    with refused(book, "one_book"):
        raw("INSERT INTO claimbook (id, format) VALUES (2, 1)")
    with refused(book, "next position"):
        raw(record(raw, 7))
    with refused(book, "next position"):
        raw(record(raw, 0))


def test_rule_25_a_closed_book_takes_no_record(book, raw):
    raw("UPDATE claimbook SET closed = 'it was moved'")
    with refused(book, "closed"):
        raw(record(raw, 6))
    with refused(book, "can only be read: it was moved"), book.writing():
        pass
