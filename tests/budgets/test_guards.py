"""The rules that the store itself holds, against raw SQL."""

import pytest

from claimbook import Refused
from claimbook.ledger.budgets.deciding import decide
from claimbook.ledger.budgets.requests import Ask, Dispatch, Reconcile, Reserve, Reverse, Revoke

ATTEMPTS = {
    # What is released comes from the hold's own record.
    "UPDATE hold SET amount = '99' WHERE id = {sent}": "keeps its terms",
    "UPDATE hold SET budget = {revoked} WHERE id = {sent}": "keeps its terms",
    "UPDATE hold SET ended = 99, committed = '11' WHERE id = {sent}": "at_most_the_hold",
    "UPDATE hold SET ended = 99, committed = '100' WHERE id = {sent}": "at_most_the_hold",
    "UPDATE hold SET ended = 99, committed = '-1' WHERE id = {sent}": "at_most_the_hold",
    "UPDATE hold SET ended = 99, committed = '1' WHERE id = {idle}": "in_order",
    # Every hold has a deadline, and keeps it.
    "INSERT INTO hold (id, budget, amount) VALUES (99, {budget}, '1')": "(?i)not.null",
    "INSERT INTO hold (id, budget, amount, deadline) VALUES (99, 1, '1', 9e15)": "has_a_deadline",
    "UPDATE hold SET deadline = deadline + 1 WHERE id = {sent}": "keeps its terms",
    "DELETE FROM hold WHERE id = {sent}": "never deleted",
    # A step happens once, and a request key has one outcome.
    "UPDATE hold SET dispatched = NULL WHERE id = {sent}": "each step once",
    "UPDATE hold SET dispatched = 99 WHERE id = {sent}": "each step once",
    "UPDATE hold SET retained = NULL WHERE id = {retained}": "each step once",
    "UPDATE hold SET retained = 99 WHERE id = {idle}": "in_order",
    "UPDATE request SET position = 1": "never updated",
    "DELETE FROM request": "never deleted",
    "INSERT INTO request SELECT key, 1 FROM request": "never replaced|duplicate",
    "UPDATE secret SET secret = secret": "never updated",
    "DELETE FROM secret": "never deleted",
    # An end is never left.
    "UPDATE hold SET ended = NULL, committed = NULL WHERE id = {reversed}": "has ended",
    "UPDATE hold SET committed = '0' WHERE id = {reconciled}": "has ended",
    "UPDATE budget SET revoked = NULL WHERE id = {revoked}": "stays revoked",
    "DELETE FROM budget WHERE id = {revoked}": "never deleted",
    # A budget only narrows, and time only goes on.
    "UPDATE budget SET ceiling = '1000' WHERE id = {budget}": "only narrows",
    "UPDATE budget SET expires = expires + 1": "only narrows",
    "UPDATE budget SET call_limit = NULL": "only narrows",
    "UPDATE budget SET meter = 'friend'": "only narrows",
    "UPDATE keyring SET time = time - 1": "never goes back",
    "DELETE FROM keyring": "never deleted",
}
ON_ONE_DATABASE = {
    "sqlite": {
        "REPLACE INTO hold SELECT id, budget, amount, deadline, NULL, NULL, NULL, NULL FROM hold"
        " WHERE id = {reversed}": "has ended",
        "REPLACE INTO hold SELECT id, budget, amount, deadline, NULL, NULL, NULL, NULL FROM hold"
        " WHERE id = {sent}": "each step once",
        "UPDATE OR REPLACE hold SET id = {reversed} WHERE id = {idle}": "keeps its terms",
        "REPLACE INTO budget SELECT * FROM earlier": "stays revoked",
        "REPLACE INTO request SELECT key, 1 FROM request": "never replaced",
        "REPLACE INTO keyring VALUES (1, '', '', '', 1, NULL, 0)": "never goes back",
    },
    "postgresql": {f"TRUNCATE {name}": "never deleted" for name in ("hold", "budget", "request")},
}


def test_raw_sql_cannot_break_the_rules(office):
    budget, revoked = office.grant(100, calls=9), office.grant()
    office.sql("CREATE TABLE earlier AS SELECT * FROM budget WHERE call_limit IS NULL")
    office.do("funder", Revoke(revoked))
    office.ask("meter", Reserve(budget, "1", 60), "a key")
    ids = {
        "budget": budget,
        "revoked": revoked,
        "idle": office.hold(budget, 10),
        "sent": office.hold(budget, 10, Dispatch),
        "retained": office.retained(budget, 10),
        "reversed": office.hold(budget, 10, Reverse),
        "reconciled": office.hold(budget, 10, Dispatch, lambda hold: Reconcile(hold, "5")),
    }
    dialect = office.read(lambda store: store.dialect)
    for statement, reason in (ATTEMPTS | ON_ONE_DATABASE[dialect]).items():
        with pytest.raises(Refused, match=reason):
            office.sql(statement.format(**ids))


def test_a_forged_total_cannot_be_spent(office):
    budget = office.grant(100)
    office.sql("UPDATE budget SET available = '1000'")
    with pytest.raises(Refused, match="overdrawn"):
        office.hold(budget, 101)


def test_a_writer_that_began_on_a_small_book_does_not_scan_it_once_it_is_large(postgres, local):
    office = type(local)(postgres.new_database())
    with office.book:
        hold = office.hold(office.grant(), 1)
        office.sql("ANALYZE")
        with office.book.writing() as writer:
            scans = "SELECT sum(seq_scan) FROM pg_stat_xact_user_tables WHERE relname = ANY(?)"
            before = writer.store.query(scans, ["request", "hold"])
            for key in "abcdefghijkl":  # often enough for the plans to be kept
                decide(writer, [Ask("meter", Dispatch(hold), key)], office.now)
            assert writer.store.query(scans, ["request", "hold"]) == before
