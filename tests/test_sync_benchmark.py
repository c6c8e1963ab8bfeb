"""The sync benchmark's own instruments. Envio itself is installed by the benchmark alone."""

import sys

import pytest

from benchmarks import chains, runs, sync
from benchmarks.envio import Contents

CHAIN = chains.Chain("", 1, "", events=2, first_block=1, last_block=2)
RIGHT = Contents(2, 2, {"0x01 free": 10**30 + 1}, {"0x02": ("locked", 60, 0)})

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


@pytest.mark.parametrize(
    "fault",
    [
        {"events": 1},
        {"movements": 3},
        {"balances": {"0x01 free": 10**30}},
        {"allocations": {"0x02": ("claimed", 60, 0)}},
    ],
)
def test_sides_that_differ_give_no_figure(fault):
    sync.require_same(CHAIN, {"sqlite": RIGHT, "envio": RIGHT})
    with pytest.raises(SystemExit, match=next(iter(fault))):
        sync.require_same(CHAIN, {"sqlite": RIGHT, "envio": RIGHT._replace(**fault)})


def test_a_command_that_fails_gives_no_figure():
    with pytest.raises(SystemExit, match="out of order"):
        runs.run([sys.executable, "-c", "raise SystemExit('out of order')"])


@on_linux
def test_peak_memory_counts_a_commands_children_and_not_its_parent():
    child = "import time; held = b'x' * 60_000_000; time.sleep(1)"
    command = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    _held_by_parent = b"x" * 120_000_000
    assert 60 < runs.run([sys.executable, "-c", command]).peak_mb < 120


def test_a_played_chain_is_synced_whole(book_url):
    with chains.played(300) as chain:
        sync.sync(chain, book_url)
    written = sync.contents(book_url)
    assert written.events == chain.events >= 300
    assert 10**30 + 1 in written.balances.values()
