"""A draft is kept for as long as it could be locked, and an agreement that was locked for good."""

from claimbook import Agreement, serving
from claimbook.ledger import notes
from claimbook.service import duties, keeping


def test_only_drafts_that_can_never_be_locked_are_purged(either, monkeypatch):
    world = either

    def draft(reference, act=world.plan, **terms):
        terms = world.terms(reference, deposit=world.march, deadline="2h") | terms
        return Agreement(**act("funder", "lock", **terms)["job"])

    def kept():
        with world.book.reading() as store:
            return {job for job in jobs if job.hash in notes.of_kind(store, job.id, "agreement")}

    abandoned, revised, waiting = draft("a"), draft("b", amount="1"), draft("c", deadline="9d")
    locked = draft("b", world.do)
    jobs = abandoned, revised, waiting, locked
    world.wait(3 * 3600)  # the deadline has passed, but a reorg could yet bring a lock
    [source] = world.running.followed
    keeping.purge_drafts(world.book, source)
    assert kept() == set(jobs)

    world.finalize()
    monkeypatch.setattr(keeping, "DRAFTS_A_COMMIT", 1)
    monkeypatch.setattr(duties, "ROUND_SECONDS", 0.01)
    with serving(world.service()):
        world.until(lambda: kept().isdisjoint({abandoned, revised}))
    keeping.purge_drafts(world.book, source)
    assert kept() == {waiting, locked}
    with world.book.reading() as store:
        assert store.query("SELECT hash FROM note WHERE lapses IS NOT NULL") == [(waiting.hash,)]
