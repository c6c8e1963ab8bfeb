"""A commit that no standby has is neither acknowledged nor acted on, though it can be read."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import servers
from claimbook import Unavailable, Wallet, anchor
from claimbook.bridge.reads.cut import Viewer, cut_of
from claimbook.bridge.reads.tail import Watcher
from claimbook.ledger.budgets.requests import Ask, Narrow


@pytest.fixture
def pair(postgres):
    """A primary and its synchronous standby. It is skipped wherever `postgres` is."""
    with servers.postgres() as primary, servers.postgres(primary) as standby:
        yield primary, standby


@pytest.fixture
def book_url(pair):
    """The standby comes first, so only a client that looks for the primary can write."""
    primary, standby = pair
    return primary.new_database().replace("@", f"@{servers.LOOPBACK}:{standby.port},")


def strand(primary, request, how):
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(request)
        while not answer.done():
            primary.interrupt_waits(how)
    with pytest.raises(Unavailable):
        answer.result()


def fail_over(world, primary, standby):
    primary.crash()
    standby.start()
    standby.promote()
    world.book.close()


def test_nothing_rests_on_a_commit_that_the_standby_lacks(world, pair):
    primary, standby = pair
    sender = world.sender()
    job = sender.draft(world.march, world.offer())
    ask = Ask(world.boss, Narrow(world.budget, calls=9), "once")

    def narrow():
        return world.budgets.desk.decide(ask)

    def hire():
        return sender.hire(world.budget, job, spender=world.boss)

    notary = Wallet(world.node, world.keys["notary"])
    anchor(world.book, notary, world.create("AnchorLog"))
    kept = world.book.head()
    standby.crash()
    for request in narrow, hire:
        strand(primary, request, "cancel")
        strand(primary, request, "terminate")  # the repeat, which has nothing to write
    strand(primary, sender.tick, "terminate")
    strand(primary, lambda: anchor(world.book, notary), "terminate")
    assert (len(world.operations()), world.sent()) == (1, 0)

    fail_over(world, *pair)
    assert world.book.head() == kept
    assert narrow().accepted().position == kept.position + 1
    assert (hire().nonce, world.sent()) == (0, 1)


def test_what_is_not_final_is_read_anew_when_the_book_has_gone_back(world, pair):
    primary, standby = pair
    watcher = Watcher(world.book, world.node, world.bridge.source)
    job = world.client("funder").lock(world.march, world.offer())
    standby.crash()
    strand(primary, world.sync, "cancel")
    world.client("agent").claim(job)
    before = watcher.read()
    assert len(before.events) == 1

    fail_over(world, *pair)
    with cut_of(world.book, [before], Viewer(world.funder)) as cut:
        assert cut.tails == []
    assert len(watcher.read().events) == 2
