"""Statements over HTTP."""

from claimbook.bridge.statements import folios
from claimbook.service.routes import statements


def test_a_reference_is_spelled_as_the_command_spells_it(world):
    deposit = world.deposit("spelling")
    [job] = world.lock(deposit, world.terms(" cafe\u0301\n"))
    world.remote("funder").keep_agreement(job)
    world.finalize()
    shown = world.get("funder", f"/api/statement?deposit={deposit}")["entries"]
    assert [entry["reference"] for entry in shown] == [None, "caf\u00e9"]


def test_a_statement_past_the_limit_is_refused(world, monkeypatch):
    deposit = world.deposit("long")
    world.lock(deposit, world.terms("one"), world.terms("two"))
    world.finalize()
    for most, status in (3, 200), (2, 409):
        monkeypatch.setattr(statements, "MOST_ENTRIES", most)
        assert world.ask("funder", "GET", f"/api/statement?deposit={deposit}").status == status


def test_the_service_carries_its_book_forward(world):
    def carried():
        with world.book.reading() as store:
            return store.query("SELECT 1 FROM folio WHERE scope = ?", f"deposit {deposit}")

    deposit = world.deposit("busy", "1000")
    world.lock(deposit, *(world.terms(f"job {n}") for n in range(folios.EVENTS)))
    world.finalize()
    world.until(carried)
    [usdc] = world.get("funder", f"/api/statement?deposit={deposit}&month=2099-01")["assets"]
    assert usdc["opening"]["locked"] == str(folios.EVENTS * 2 * 10**6)
