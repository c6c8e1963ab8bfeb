"""Whatever a tampered book holds, `reconcile` ends in a verdict, and the right one."""

import re
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from random import Random

import msgspec
import pytest
from msgspec.structs import replace

from claimbook import Book, Node, Unavailable, reconcile
from claimbook.bridge.checking import seals
from claimbook.bridge.checking.rebuild import rebuild
from claimbook.cli.reports import show
from claimbook.ledger import records
from claimbook.ledger.budgets.deciding import decide, found
from claimbook.ledger.budgets.decisions import Body, Outcome
from claimbook.ledger.budgets.requests import Ask, Grant
from claimbook.ledger.signatures import Signer

EVERY_KIND = Path(__file__).parent.parent / "fixtures" / "format-1" / "book.db"
CHECKED = (
    *("record", "movement", "account", "asset", "fund", "journal", "deposit", "allocation"),
    *("budget", "hold", "request", "keyring", "credential", "reader", "sender", "operation"),
)
BOOKKEEPING = {("account", "applied"), ("movement", "leg")}  # they can change, and no figure does
VALUES = (
    *("NULL", "0", "-1", "1", "3", "1.5", "1e300", "9223372036854775807", "-9223372036854775808"),
    *("''", "'x'", "'007'", "'٣'", f"'{'9' * 4400}'", "x''", "x'00ff'", "CAST(x'ff' AS TEXT)"),
)
IN_A_BODY = b"-1", b"0", b"9" * 30, b"9" * 4300, b"null", b"[]", b"{}", b'""', b'"x"', b"1e999"


@pytest.fixture
def unguarded(tmp_path):
    """A book with every kind of record and no triggers, and a way to try changes on copies."""
    original = shutil.copy(EVERY_KIND, tmp_path / "original.db")
    with closing(sqlite3.connect(original, isolation_level=None)) as raw:
        for (name,) in raw.execute(
            "SELECT name FROM sqlite_master WHERE type='trigger'"
        ).fetchall():
            raw.execute(f"DROP TRIGGER {name}")

    def changed(statement, *parameters, rehash=False):
        copy = shutil.copy(original, tmp_path / "copy.db")
        with closing(sqlite3.connect(copy, isolation_level=None)) as raw:
            raw.executescript("PRAGMA ignore_check_constraints = ON; PRAGMA synchronous = OFF")
            if not raw.execute(statement, parameters).rowcount:
                return None
        if rehash:
            with Book.open(copy) as book, book.reading() as store:
                history, digest = list(records.history(store)), records.EMPTY.hash
            with closing(sqlite3.connect(copy)) as raw, raw:
                raw.execute("PRAGMA synchronous = OFF")
                for record in history:
                    digest = record.hash_after(digest)
                    place = digest, record.position
                    raw.execute("UPDATE record SET hash = ? WHERE position = ?", place)
        return copy

    with closing(sqlite3.connect(original)) as raw:
        yield raw, changed


def reconciled(path):
    with Book.open(path) as book:
        result = reconcile(book, None, as_of=10**6)
    show(result)
    result.to_json()
    return result


def test_any_value_in_any_cell_is_a_finding(unguarded):
    (raw, changed), random, tried = unguarded, Random(6), 0
    for table in CHECKED:
        columns = [(row[1], row[5]) for row in raw.execute(f"PRAGMA table_info({table})")]
        keys = ",".join(name for name, in_key in columns if in_key)
        rows = raw.execute(f"SELECT {keys} FROM {table}").fetchall()
        for column, _ in columns:
            for value in random.sample(VALUES, 6 if table in CHECKED[:3] else 2):
                row = random.choice(rows)
                statement = (
                    f"UPDATE OR IGNORE {table} SET {column} = {value}"
                    f" WHERE ({keys}) = ({','.join('?' * len(row))}) AND {column} IS NOT {value}"
                )
                try:
                    path = changed(statement, *row)
                except sqlite3.IntegrityError:  # a row's own id can only be a number
                    continue
                if path:
                    tried += 1
                    broken = reconciled(path).verdict == "broken"
                    assert broken or (table, column) in BOOKKEEPING, statement[:200]
    assert tried > 200


def test_any_value_in_any_body_ends_in_a_verdict(unguarded):
    (raw, changed), random, verdicts = unguarded, Random(7), []
    for position, body in raw.execute("SELECT position, body FROM record").fetchall():
        for _ in range(3):
            if body.startswith(b"{"):
                values = list(re.finditer(rb'(?<=:)(\d+|"[^"]*"|null)', body))
                (start, end), new = random.choice(values).span(), random.choice(IN_A_BODY)
            else:
                start = random.randrange(80, len(body))
                end, new = start + 8, random.choice([bytes(8), b"\xff" * 8, b""])
            update = "UPDATE record SET body = ? WHERE position = ?"
            path = changed(update, body[:start] + new + body[end:], position, rehash=True)
            verdicts.append(reconciled(path).verdict)
    assert verdicts.count("broken") > 0.8 * len(verdicts) > 50


@pytest.mark.parametrize(
    ("statement", "what"),
    [
        ("INSERT INTO record (position, kind, actor, body, hash) VALUES (0,'','',x'',x'')", "form"),
        ("UPDATE record SET time = 'noon' WHERE kind = 'journal'", "form"),
        ("UPDATE record SET journal = 1, sequence = 999 WHERE position = 2", "coordinate"),
        ("UPDATE account SET balance = '٠' || balance WHERE name = 'free'", "balance of free"),  # noqa: RUF001
        ("UPDATE cursor SET final_time = 'soon'", "cursor"),
        ("DELETE FROM cursor", "cursor"),
    ],
)
def test_what_the_hashes_and_the_sums_let_through(unguarded, statement, what):
    [first, *_] = reconciled(unguarded[1](statement, rehash=True)).findings
    assert first.what.startswith(what)


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("reserve", '},"outcome', ',"job":null},"outcome'),
        ("grant", '},"outcome', ',"spender":"sweep"},"outcome'),
    ],
)
def test_a_body_that_no_writer_makes_trips_no_model(unguarded, kind, old, new):
    body = "CAST(replace(CAST(body AS TEXT), ?, ?) AS BLOB)"
    path = unguarded[1](
        f"UPDATE record SET body = {body} WHERE kind = ?", old, new, kind, rehash=True
    )
    assert "body" in {finding.what for finding in reconciled(path).findings}


@pytest.mark.parametrize(
    ("statement", "command"),
    [
        ("UPDATE movement SET amount = 'x'", ["statement"]),
        ("DELETE FROM fund", ["statement"]),
        ("UPDATE account SET balance = 'x'", ["trial-balance"]),
        ("UPDATE record SET actor = CAST(x'ff' AS TEXT)", ["export", "--unsigned", "package"]),
        ("UPDATE record SET time = 'noon'", ["export", "--unsigned", "package"]),
    ],
)
def test_a_report_on_a_damaged_book_ends_in_one_line(
    unguarded, claimbook, tmp_path, monkeypatch, statement, command
):
    monkeypatch.chdir(tmp_path)
    ran = claimbook(*command, "--book", unguarded[1](statement))
    assert (ran.status, ran.out, ran.err.count("\n")) == (1, "", 1)
    assert not Path("package").exists()


def test_a_conflict_is_due_only_for_another_request(tmp_path):
    def findings(ceiling):
        grant = Grant(1, "5", "agent", "meter", 2**32)
        with Book.open(tmp_path / f"{ceiling}.db", create=True) as book:
            with book.writing() as writer:
                found(writer, Signer().address, [Signer().address, Signer().address])
                decide(writer, [Ask("funder", grant, "key")])
                [(key,)] = writer.store.query("SELECT key FROM request")
                body = Body(replace(grant, ceiling=ceiling), Outcome("conflict"), key)
                [(time,)] = writer.store.query("SELECT time FROM keyring")
                writer.append("grant", msgspec.json.encode(body), actor="funder", time=time)
            return [finding.what for finding in reconcile(book, None).findings]

    assert (findings("6"), findings("5")) == ([], ["a repeated request"])


@pytest.mark.parametrize("forged", ["'0'", "'g'", "x'00'"])
def test_a_rebuild_keeps_the_request_key_whose_record_another_claims(tmp_path, forged):
    with Book.open(tmp_path / "book.db", create=True) as book:
        with book.writing() as writer:
            found(writer, Signer().address, [Signer().address, Signer().address])
            decide(writer, [Ask("funder", Grant(1, "5", "agent", "meter", 2**32), "key")])
            right = writer.store.query("SELECT * FROM request")
            writer.store.query(f"INSERT INTO request SELECT {forged}, position FROM request")
        assert len(rebuild(book)) == 1
        with book.reading() as store:
            assert store.query("SELECT * FROM request") == right


def test_no_check_passes_on_a_book_that_cannot_be_read(unguarded):
    result = reconciled(unguarded[1]("UPDATE record SET body = 'text' WHERE position = 5"))
    assert [finding.subject for finding in result.findings] == ["record 5"]
    assert {tally.result.partition(":")[0] for tally in result.checks} == {"broken", "unchecked"}


@pytest.mark.parametrize(
    "statement", ["UPDATE account SET fund = 'x' || fund, balance = x'00'", "DELETE FROM cursor"]
)
def test_damage_to_what_is_derived_can_be_rebuilt(unguarded, statement):
    path = unguarded[1](statement)
    with Book.open(path) as book:
        assert rebuild(book)
        assert reconcile(book, None).verdict == "ok"


def test_a_book_that_calls_itself_complete_is_not_merely_behind(book, chain):
    with book.writing() as writer, writer.store.unguarded():
        [(cut,)] = writer.store.query("SELECT position FROM record WHERE sequence = 300")
        for table in "movement", "record":
            writer.store.query(f"DELETE FROM {table} WHERE position >= ?", cut)
    rebuild(book)
    [finding] = reconcile(book, Node(chain.anvil.url)).findings
    assert (finding.check, finding.what[:9]) == ("contract", "event 300")


def test_a_second_process_finds_what_the_first_would(unguarded, monkeypatch):
    path = unguarded[1]("UPDATE record SET sequence = sequence + 1000 WHERE sequence = 2")
    alone = reconciled(path)
    monkeypatch.setattr(seals, "WORTH_A_PROCESS", 0)
    monkeypatch.setattr(seals.Seals, "check", None)  # so this process cannot have done it
    assert reconciled(path) == alone
    assert {finding.check for finding in alone.findings} == {"history", "journals"}


@pytest.mark.parametrize("program", ["true", "false", "no-such-program"])
def test_a_second_process_that_says_nothing_is_no_pass(unguarded, monkeypatch, program):
    monkeypatch.setattr(seals, "WORTH_A_PROCESS", 0)
    monkeypatch.setattr(sys, "executable", program)
    with pytest.raises(Unavailable, match="checks the hashes"):
        reconciled(unguarded[1]("UPDATE record SET actor = actor"))
