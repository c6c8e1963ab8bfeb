"""The history holds no personal data, and an anchor commits to the history and to nothing else."""

import json
import re
import sqlite3
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from sqlalchemy import Integer, Numeric

from claimbook import Trust, verify
from claimbook.bridge import events
from claimbook.bridge.syncing import cursor
from claimbook.ledger import credentials, tables
from claimbook.ledger.budgets.requests import Reserve
from claimbook.ledger.records import history

ADDRESS, HASH, WORD = "0x[0-9a-f]{40}", "0x[0-9a-f]{64}", "[a-z_]{1,24}"
ID = "[a-z0-9][a-z0-9_:-]{0,65}"
ACCOUNT = f"{WORD}(:{ADDRESS}|:[0-9]+)?"
WORDS = f"{WORD}( {WORD})*"
KEYED = "[0-9a-f]{32,}"
DIGEST = ".{32}"
SUMS = r'[\[\]{}":, 0-9a-z]+'
NOTE = "free text: it can be erased, and is in no record"
SECRET = "random bytes that are in no record"
SYMBOL = "what a token's contract tells everyone"
CALL = "a call to the escrow, as the chain will show it to everyone"
BODY = "an event as the chain has it, or JSON of ids, addresses, hashes, numbers and words"

COLUMNS = {
    "account": {"name": ACCOUNT},
    "allocation": {"id": HASH, "parent": HASH, "state": WORD}
    | dict.fromkeys(("beneficiary", "verifier", "arbiter"), ADDRESS),
    "asset": {"token": ADDRESS, "symbol": SYMBOL},
    "attempt": {"raw": CALL},
    "budget": {"grantor": ID, "spender": ID, "meter": ID, "bound_to": "[0-9a-fx: /]+"},
    "claimbook": {"closed": NOTE},
    "credential": {"digest": HASH, "kind": WORD, "holder": ID, "scopes": WORDS},
    "cursor": {"halted": NOTE},
    "deposit": {"id": HASH, "manager": ADDRESS},
    "envelope": {"call": CALL, "seen_hash": HASH},
    "folio": {"scope": f"{WORD}( {ADDRESS}| {HASH})?", "positions": SUMS, "carried": SUMS},
    "journal": {"address": ADDRESS},
    "keyring": {"book": HASH, "key": ADDRESS, "operators": f"{ADDRESS}( {ADDRESS})+"},
    "movement": {"source": ACCOUNT, "target": ACCOUNT},
    "note": {"allocation": HASH, "kind": WORD, "hash": HASH, "author": ID, "body": NOTE}
    | {"escrow": ADDRESS},
    "operation": {"intent": HASH, "digest": HASH, "allocation": HASH, "state": WORD},
    "pepper": {"secret": SECRET},
    "reader": {"funder": ADDRESS, "reader": ADDRESS},
    "record": {"kind": WORD, "actor": ID, "body": BODY, "hash": DIGEST},
    "reply": {"key": KEYED, "request": KEYED},
    "request": {"key": KEYED},
    "secret": {"secret": SECRET},
    "sender": {"address": ADDRESS},
    "session": {"nonce": HASH, "digest": HASH, "address": ADDRESS},
    "stake": {"funder": ADDRESS},
}
"""What each column that is not a number holds. A new one belongs here before it goes in a book."""

PERSONAL = "Jane Doe <jane@example.org>"


def columns(*kinds):
    every = [(table, *pair) for table, held in COLUMNS.items() for pair in held.items()]
    return [each for each in every if each[2] in kinds] if kinds else every


@pytest.fixture
def full(operator, world):
    """A book with a refusal, a request key, a token, a note, an anchor log and a rotation too."""
    assert operator.ask(Reserve(operator.budget, "5000", 60), key=PERSONAL).outcome.refused
    with operator.book.writing() as writer:
        terms = {"expires": 2**32, "by": world.first, "now": 1}
        _, operator.token = credentials.issue(writer, "agent", "agent", ["read", "hold"], **terms)
        credentials.add_reader(writer, world.ann, world.bob, now=1)
        note = "0x" + "11" * 32, "result", "0x" + "22" * 32, world.ann, 1, PERSONAL.encode()
        writer.store.query(
            "INSERT INTO note VALUES (?, ?, ?, ?, ?, ?, 1, ?, NULL)", *note, world.bob
        )
    operator.anchor()
    operator.rotate("second")
    operator.spend(5)
    return operator


def strings(value):
    if isinstance(value, dict):
        return strings([each for name, each in value.items() if name != "symbol"])
    if isinstance(value, list):
        return [text for each in value for text in strings(each)]
    return [value] if isinstance(value, str) else []


def test_every_column_of_text_or_bytes_is_accounted_for():
    found = {
        (table.name, column.name)
        for table in tables.ALL
        for column in table.columns
        if not isinstance(column.type, Integer | Numeric)
    }
    assert found == {(table, column) for table, column, _ in columns()}


def test_each_holds_what_it_is_said_to(full):
    with full.book.reading() as store:
        for table, column, kind in set(columns()) - set(columns(NOTE, SECRET, SYMBOL, CALL, BODY)):
            for (value,) in store.query(f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL"):
                text = value.decode("latin-1") if isinstance(value, bytes) else value
                assert re.fullmatch(kind, text, re.DOTALL), (table, column, value)
        for record in history(store):
            if record.sequence:
                assert events.decode(record.body).sequence == record.sequence
            else:
                for text in strings(json.loads(record.body)):
                    assert re.fullmatch(f"{ID}|{WORDS}|0x[0-9a-f]*", text), record


def test_a_note_can_be_erased_and_neither_an_anchor_nor_an_export_shows_it(full, world):
    anchored = full.anchor().head
    before = Path(full.export("before"), "records.jsonl").read_bytes()
    for note in "another", "":
        with closing(sqlite3.connect("book.db")) as raw, raw:
            for table, column, _ in columns(NOTE):
                raw.execute(f"UPDATE {table} SET {column} = ?", [note])
        assert Path(full.export(f"after {note}"), "records.jsonl").read_bytes() == before
        assert full.book.head() == anchored


def test_no_secret_request_key_note_or_url_reaches_an_export(full, world):
    cursor.halt(full.book, cursor.Source(world.node.chain_id, world.escrow), world.rpc)
    files = [path.read_bytes() for path in Path(full.export()).iterdir()]
    lines = Path("package/records.jsonl").read_text().splitlines()
    everything = b"".join(files + [b64decode(json.loads(line)[8]) for line in lines])

    with full.book.reading() as store:
        [(secret,)] = store.query("SELECT secret FROM secret")
    keys = [bytes.fromhex(key) for key in world.secrets.values()]
    for hidden in secret, *keys, full.token.encode(), PERSONAL.encode(), b"127.0.0.1", b"book.db":
        assert hidden not in everything
        assert hidden.hex().encode() not in everything
    assert world.second.encode() in everything


def test_an_anchor_commits_to_every_kind_of_record_before_it_and_to_none_after(full, repackage):
    position, digest = full.anchor().head
    full.spend(7)
    trust = Trust.of(anchors=[f"{position}:{digest.hex()}"])
    with full.book.reading() as store:
        records = list(history(store))

    def exposed(index):
        changed = msgspec.structs.replace(records[index], actor="another")
        folder = repackage(Path(str(index)), [*records[:index], changed, *records[index + 1 :]])
        return "anchors" in {finding.check for finding in verify(folder, trust).report.findings}

    firsts = {(r.kind, b"refused" in r.body): r.position - 1 for r in reversed(records)}
    assert {"journal", "asset", "settled", "found", "rotate", "grant", "token_issued"} < {
        kind for kind, _ in firsts
    }
    assert ("reserve", True) in firsts
    assert all(map(exposed, [*firsts.values(), position - 1]))
    assert not exposed(position)
