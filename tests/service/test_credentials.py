"""Tokens and readers in the book: against raw SQL, and in the replay."""

import msgspec
import pytest

from claimbook import BadInput, Book, Key, Refused, found, reconcile
from claimbook.ledger import credentials

FUNDER, READER = "0x" + "aa" * 20, "0x" + "bb" * 20


def issue(book, holder="bot", scopes=("read",), kind="agent"):
    with book.writing() as writer:
        return credentials.issue(writer, kind, holder, scopes, expires=99, by="operator", now=1)


@pytest.fixture
def book(book_url):
    """Token 1 is live and token 2 revoked. One leave to read was taken back, and one stands."""
    with Book.open(book_url, create=True) as opened:
        issue(opened), issue(opened)
        with opened.writing() as writer:
            credentials.revoke(writer, 2, by="operator", now=2)
            for change in credentials.add_reader, credentials.remove_reader, credentials.add_reader:
                assert change(writer, FUNDER, READER, 3)
        yield opened


def test_raw_sql_cannot_widen_or_revive_a_credential(book):
    for statement in (
        "UPDATE credential SET scopes = 'hold read' WHERE id = 1",
        "UPDATE credential SET kind = 'operator' WHERE id = 1",
        "UPDATE credential SET holder = 'other' WHERE id = 1",
        "UPDATE credential SET expires = 100 WHERE id = 1",
        "UPDATE credential SET revoked = NULL WHERE id = 2",
        "DELETE FROM credential",
        "INSERT INTO credential VALUES (3, '0x00', 'operator', 'bot', 'read', 99, NULL)",
        "UPDATE reader SET removed = NULL",
        "UPDATE reader SET chain = 1 WHERE removed IS NULL",
        "UPDATE reader SET funder = 'other' WHERE removed IS NULL",
        f"INSERT INTO reader VALUES (1, '{READER}', '{FUNDER}', NULL, NULL)",
    ):
        with pytest.raises(Refused), book.writing() as writer:
            writer.store.query(statement)
    assert reconcile(book, None).findings == []

    with book.writing() as writer, writer.store.unguarded():
        writer.store.query("UPDATE credential SET kind = 'operator' WHERE id = 1")
        writer.store.query("UPDATE reader SET removed = NULL")
    found = {each.what for each in reconcile(book, None).findings}
    assert found == {"stored kind", "stored removed"}


def test_the_replay_decides_each_record_again(book):
    wide = credentials.Issued("0x" + "11" * 32, "agent", "bot", "review", 99)
    with book.writing() as writer:
        for kind, body, actor in (
            ("token_issued", wide, "operator"),
            ("token_revoked", credentials.Revoked(2), "operator"),
            ("reader_added", credentials.Leave(READER, FUNDER), FUNDER),
            ("reader_removed", credentials.Leave(READER, FUNDER), READER),
        ):
            writer.append(kind, msgspec.json.encode(body), actor=actor, time=5)
    found = [each.what for each in reconcile(book, None).findings]
    assert found == ["scopes", "token to revoke", "actor", "leave to read so far"]


def test_only_hashes_and_names_go_on_record(book):
    _, token = issue(book)
    with book.reading() as store:
        assert token not in repr([store.query(f"SELECT * FROM {t}") for t in store.tables()])
    with pytest.raises(BadInput, match="cannot go on record"):
        issue(book, "Jane Doe")
    with pytest.raises(BadInput, match="scopes"):
        issue(book, scopes=["review"])
    found(book, Key.generate(), [FUNDER, READER])
    with pytest.raises(Refused, match="operators"):
        issue(book, FUNDER)
