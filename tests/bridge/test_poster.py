"""Batches that are drafted ahead of the book, whatever happens to it meanwhile."""

from random import Random

import msgspec
import pytest

from claimbook import Book, Node, reconcile
from claimbook.bridge import events
from claimbook.bridge.nodes import tokens
from claimbook.bridge.syncing import poster as posting
from claimbook.bridge.syncing import postings, ranges
from claimbook.bridge.syncing import sync as syncing
from claimbook.bridge.syncing.cursor import halt
from claimbook.bridge.syncing.poster import Poster, post
from claimbook.ledger.errors import Broken


@pytest.fixture
def book(book_url):
    with Book.open(book_url, create=True) as opened:
        yield opened


@pytest.fixture(autouse=True)
def _short_runs(monkeypatch):
    monkeypatch.setattr(postings, "_RUN", 7)


@pytest.fixture
def history(played):
    return [events.observe(log) for log in msgspec.convert(played.logs, list[events.Log])]


@pytest.fixture
def describe(played):
    node = Node(played.url)
    return lambda new: tokens.describe_all(node, new, node.block("latest")) if new else []


@pytest.fixture
def drafts(monkeypatch):
    """A list that grows by one for each draft."""
    draft, made = posting.draft_postings, []
    monkeypatch.setattr(posting, "draft_postings", lambda *a: made.append(1) or draft(*a))
    return made


def post_ahead(book, played, history, describe, size, meanwhile=lambda _end: None):
    """Each batch is drafted before the last is stored. Returns how many events each posted."""
    poster, posted = Poster(book, played.source, describe, book), []
    ready = [poster.prepare(history[:size])]
    for end in range(size, len(history) + size, size):
        meanwhile(end)
        following = history[end : end + size]
        posted.append(
            poster.commit(ready.pop(), lambda f=following: ready.append(poster.prepare(f)))
        )
    return posted


def assert_right(book, played):
    report = reconcile(book, Node(played.url))
    assert (report.verdict, report.events) == ("ok", len(played.logs))


@pytest.mark.parametrize("size", [3, 40])
def test_alone_each_batch_is_drafted_once(book, played, history, describe, drafts, size):
    posted = post_ahead(book, played, history, describe, size)
    assert (book.head(), sum(posted), len(drafts)) == (played.head, len(history), len(posted) + 1)
    assert_right(book, played)


def test_no_commit_stores_anything_of_the_next_draft(book, played, history, describe):
    def check(_end):
        assert not reconcile(book, []).findings

    post_ahead(book, played, history, describe, 25, check)


def test_a_draft_rests_on_the_book_once_that_holds_the_last(
    book, played, history, describe, drafts
):
    poster = Poster(book, played.source, describe, book)
    poster.commit(poster.prepare(history[:50]))
    post(book, played.source, history[:70], describe)
    assert poster.commit(poster.prepare(history[50:])) == len(history) - 70
    assert (book.head(), len(drafts)) == (played.head, 3)


def test_a_batch_is_drafted_again_after_another_writer(book, played, history, describe, drafts):
    def another_escrow(end):
        if end % 60 == 20:
            halt(book, played.source._replace(address=f"0x{end:040x}"), "only for its record")

    posted = post_ahead(book, played, history, describe, 20, another_escrow)
    assert len(drafts) == len(posted) + 1 + len(posted[::3])
    with book.reading() as store:
        assert store.query("SELECT count(sequence) FROM record") == [(len(history),)]
    assert not reconcile(book, []).findings


def test_another_bridge_may_post_any_part_of_a_drafted_batch(book, played, history, describe):
    random, theirs = Random(1), []

    def rival(end):
        through = max(1, end + random.choice([-30, -20, -7, 0, 9, 45]))
        theirs.append(post(book, played.source, history[:through], describe))

    ours = post_ahead(book, played, history, describe, 20, rival)
    assert 0 < sum(ours) == len(history) - sum(theirs) < len(history)
    assert book.head() == played.head
    assert_right(book, played)


def test_a_halt_stops_a_batch_that_is_already_drafted(book, played, history, describe):
    poster = Poster(book, played.source, describe, book)
    batch = poster.prepare(history)
    halt(book, played.source, "a test")
    with pytest.raises(Broken, match="halted: a test"):
        poster.commit(batch)
    assert book.head().position == 1


def test_a_long_sync_is_written_from_a_second_process(book, played, monkeypatch):
    monkeypatch.setattr(syncing, "WORTH_A_PROCESS", len(played.logs))
    monkeypatch.setattr(syncing, "EVENTS_A_COMMIT", 20)
    monkeypatch.setattr(ranges, "WIDEST", 1)
    with book.reading() as store:
        monkeypatch.setattr(type(store), "save", lambda *_: pytest.fail("written from here"))
    assert syncing.sync(book, Node(played.url), played.escrow).posted == len(played.logs)
    assert book.head() == played.head
    assert_right(book, played)
