"""Kills and a full disk. `KILLS=200 pytest tests/bridge/test_crashes.py` is the long run."""

import multiprocessing
import os
import resource
import signal
import time
from contextlib import suppress
from random import Random

import psycopg
import pytest

import servers
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.syncing.sync import sync
from claimbook.ledger.book import Book

KILLS = int(os.environ.get("KILLS", "8"))
BOTH = False, True  # whether a bridge writes from a second process, as in a long sync

# The real command, with commits so small that a short chain gives many moments to die in.
BRIDGE = """
import resource, sys
from claimbook.bridge.syncing import ranges, sync
from claimbook.cli import main
sync.EVENTS_A_COMMIT, ranges.WIDEST = 1, 1
if apart:
    sync.WORTH_A_PROCESS = 0
sys.stderr = open(errors, "a", buffering=1)
if room:
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
main(arguments)
"""


@pytest.fixture
def start_bridge(played, tmp_path):
    """Its processes have their code loaded already, so that the kills fall within their work."""
    context = multiprocessing.get_context("forkserver")
    modules = "cli", "bridge.syncing.chains", "ledger.postgres"
    context.set_forkserver_preload(["pytest", *(f"claimbook.{name}" for name in modules)])

    def start(location, room=None, *, apart=False):
        arguments = "sync", "--rpc", played.url, "--escrow", played.escrow, "--book", location
        names = {
            "arguments": arguments,
            "room": room,
            "apart": apart,
            "errors": tmp_path / "errors",
        }
        process = context.Process(target=exec, args=(BRIDGE, names))
        process.start()
        return process

    return start


def statuses(processes):
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def test_two_racing_bridges_killed_at_random_end_as_a_clean_run(
    played, book_url, start_bridge, tmp_path, request
):
    def new_book():
        if "://" in book_url:
            return request.getfixturevalue("postgres").new_database()
        return f"{book_url}.{kills}.{len(locations)}"

    random, kills, locations = Random(0), 0, [book_url]
    racing, start = [start_bridge(book_url, apart=each) for each in BOTH], time.monotonic()
    ended = statuses(racing)
    whole_run = time.monotonic() - start
    assert ended == [0, 0]

    while kills < KILLS:
        if 0 in ended:
            locations.append(new_book())
        racing = [start_bridge(locations[-1], apart=each) for each in random.sample(BOTH, 2)]
        for process in racing:
            time.sleep(random.uniform(0, whole_run / 2))
            process.kill()
        ended = statuses(racing)
        assert set(ended) <= {0, -signal.SIGKILL}
        kills += ended.count(-signal.SIGKILL)

    assert (tmp_path / "errors").read_text() == ""
    for location in locations:
        with Book.open(location, create=True) as book:
            sync(book, Node(played.url), played.escrow)
            assert book.head() == played.head


@pytest.mark.parametrize("apart", BOTH)
def test_a_full_disk_is_a_clear_error_and_leaves_a_book_that_opens(
    played, book, booked, start_bridge, tmp_path, apart
):
    book.close()
    assert statuses([start_bridge(book.name, room=600_000, apart=apart)]) == [3]
    [line] = (tmp_path / "errors").read_text().splitlines()
    assert "disk" in line
    with Book.open(book.name) as reopened:
        assert 0 < booked(reopened, played.source) < len(played.logs)
        sync(reopened, Node(played.url), played.escrow)
        assert reopened.head() == played.head


@pytest.mark.usefixtures("postgres")
def test_a_postgresql_whose_log_cannot_grow_is_a_clear_error_too(
    played, booked, start_bridge, tmp_path
):
    with servers.postgres() as server:  # one of its own, since it is going to crash
        url = server.new_database()
        Book.open(url, create=True).close()
        with psycopg.connect(url) as connection:
            where = "SELECT file_offset FROM pg_walfile_name_offset(pg_current_wal_lsn())"
            [(written,)] = connection.execute(where)
        # Or this process may meet the limit first, and the bridge then hears only of a crash.
        server.sql("ALTER SYSTEM SET wal_writer_delay = '10s'")
        server.stop()
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (written + 300_000, limits[1]))
        try:
            server.start()  # it inherits the limit
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

        assert statuses([start_bridge(url)]) == [3]
        [line] = (tmp_path / "errors").read_text().splitlines()
        assert "could not write" in line
        with suppress(servers.ServerError):  # it may have stopped by itself
            server.crash()
        server.start()
        with Book.open(url) as book:
            assert 0 < booked(book, played.source) < len(played.logs)
            sync(book, Node(played.url), played.escrow)
            assert book.head() == played.head
