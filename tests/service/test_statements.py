"""Statements over HTTP."""

from itertools import product
from unittest.mock import ANY

from claimbook.bridge.statements import folios
from claimbook.service.answers import EntryView
from claimbook.service.routes import statements


def test_a_reference_is_spelled_as_the_command_spells_it(world):
    deposit = world.deposit("spelling")
    [job] = world.lock(deposit, world.terms(" cafe\u0301\n"))
    world.remote("funder").keep_agreement(job)
    world.finalize()
    shown = world.get("funder", f"/api/statement?deposit={deposit}")["items"]
    assert [entry["reference"] for entry in shown] == [None, "caf\u00e9"]


def test_a_file_past_the_limit_is_refused_and_pages_are_not(world, monkeypatch):
    deposit = world.deposit("long")
    world.lock(deposit, world.terms("one"), world.terms("two"))
    world.finalize()
    for most, status in (3, 200), (2, 409):
        monkeypatch.setattr(statements, "MOST_ENTRIES", most)
        assert world.ask("funder", "GET", f"/api/statement/file?deposit={deposit}").status == status
    assert len(list(world.remote("funder").each("/api/statement", EntryView, deposit=deposit))) == 3


def test_the_pages_are_the_statement_as_it_was_at_the_first(either):
    world, deposit = either, either.deposit("paged")
    terms = [world.terms(name, verifier_fee="0.1") for name in ("one", "two", "three")]
    one, two, three = world.lock(deposit, *terms)
    world.client("agent").claim([one, two, three])
    world.client("verifier").verdict([one, two], "all")
    world.finalize()
    query = f"?deposit={deposit}&from=2020-01-01&tz=Asia/Kathmandu"
    whole = world.get("funder", f"/api/statement/file{query}&format=json")

    pages = [world.get("funder", f"/api/statement{query}&limit=5")]
    world.client("verifier").verdict(three, "all")
    world.finalize()
    while after := pages[-1]["next"]:
        pages.append(world.get("funder", f"/api/statement{query}&limit=2&after={after}"))

    assert [len(page["items"]) for page in pages] == [5, 2, 1]
    assert [entry for page in pages for entry in page["items"]] == whole.pop("entries")
    del whole["assets"][0]["totals"]
    whole["complete_through"] = ANY  # the service's own sync may move it
    assert [page["summary"] for page in pages] == [whole, None, None]
    assert len(world.get("funder", f"/api/statement{query}")["items"]) == 10
    later = f"/api/statement{query}&after={pages[0]['next']}"
    assert world.ask("stranger", "GET", later).status == 404
    assert world.ask("funder", "GET", f"{later}-1").status == 400
    assert world.ask("funder", "GET", f"/api/statement?payee={world.funder}&after=").status == 400


def test_days_are_named_as_the_command_names_them_and_no_name_is_passed_over(world):
    path = f"/api/statement?deposit={world.march}"
    summary = world.get("funder", f"{path}&from=2099-01-01&to=2099-01-02")["summary"]
    assert (summary["from"], summary["to"]) == ("2099-01-01", "2099-01-02")
    for name in "since", "first", "format":
        refusal = world.ask("funder", "GET", f"{path}&{name}=2099-01-01")
        assert (refusal.status, name in refusal.json()["detail"]) == (400, True)


def test_the_service_carries_its_book_forward(world):
    def carried():
        with world.book.reading() as store:
            return store.query("SELECT 1 FROM folio WHERE scope = ?", f"deposit {deposit}")

    deposit = world.deposit("busy", "1000")
    world.lock(deposit, *(world.terms(f"job {n}") for n in range(folios.EVENTS)))
    world.finalize()
    world.until(carried)
    quiet = world.get("funder", f"/api/statement?deposit={deposit}&month=2099-01")
    [usdc] = quiet["summary"]["assets"]
    assert usdc["opening"]["locked"] == str(folios.EVENTS * 2 * 10**6)


def test_a_made_up_next_shows_only_an_end_of_the_callers_own_statement(either):
    world, deposit = either, either.deposit("made up")
    terms = world.terms("own", beneficiary=world.rival), world.terms("other", verifier_fee="0.1")
    own, other = world.lock(deposit, *terms)
    for name, job in ("rival", own), ("agent", other):
        world.client(name).claim(job)
        world.client("verifier").verdict(job, "all")
    world.finalize()
    path, most = f"/api/statement?payee={world.rival}", 10**18 - 1
    [entry] = world.get("rival", path)["items"]
    for through, *place in product((0, most), (0, 1, most), (0, most), (0, most)):
        after = "-".join(map(str, (through, *place)))
        shown = [entry] if through and place[0] < most else []
        assert world.get("rival", f"{path}&after={after}")["items"] == shown, after
