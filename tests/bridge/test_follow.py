"""`sync --follow`, as an operator runs it."""

import json
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import servers
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.syncing import chains
from claimbook.bridge.syncing.follow import Follower, Phase
from claimbook.bridge.syncing.sync import Bridge, Waiting
from claimbook.cli.crew import Crew
from claimbook.ledger.book import Book
from node_faults import fails, finalized_at, other_hashes
from proxy import HangUp, proxy


@contextmanager
def following(book, bridge):
    follower, stop = Follower(book, bridge, interval=0.01), threading.Event()
    thread = threading.Thread(target=follower.run, args=(stop,))
    thread.start()
    try:
        yield follower
    finally:
        stop.set()
        thread.join()


def test_it_outlives_the_node_and_the_database(played, faulty, postgres, eventually):
    def becomes(phase, block):
        sequence = played.events_through(block)
        eventually(lambda: follower.status[1:3] == (phase, sequence))

    faulty.faults = [finalized_at(5)]
    bridge = Bridge(Node(faulty.url), played.escrow)
    with (
        Book.open(postgres.new_database(), create=True) as book,
        following(book, bridge) as follower,
    ):
        becomes(Phase.CAUGHT_UP, 5)
        faulty.faults = [fails(HangUp())]
        becomes(Phase.FAILING, 5)
        faulty.faults = [finalized_at(9)]
        becomes(Phase.CAUGHT_UP, 9)
        assert follower.status.node_errors > 0

        postgres.stop()
        try:
            faulty.faults = []
            becomes(Phase.FAILING, 9)
        finally:
            postgres.start()
        becomes(Phase.CAUGHT_UP, played.workload.last_block)
        assert book.head() == played.head


def test_its_status_names_waits_halts_and_a_frozen_finality(
    played, faulty, book, eventually, monkeypatch
):
    faulty.faults = [finalized_at(0)]
    bridge = Bridge(Node(faulty.url), played.escrow)
    with following(book, bridge) as follower:
        eventually(lambda: follower.status.waiting is Waiting.NO_FINALITY)
        faulty.faults = [finalized_at(9)]
        eventually(lambda: follower.status.phase is Phase.CAUGHT_UP)
        frozen = follower.status
        assert frozen.lag == len(played.logs) - played.events_through(9)

        faulty.faults = [other_hashes()]
        eventually(lambda: follower.status.phase is Phase.HALTED)
        faulty.faults = []
        Bridge(Node(played.url), played.escrow).recheck(book)
        eventually(lambda: follower.status.sequence == len(played.logs))
    monkeypatch.setattr("time.time", lambda: frozen.finalized.time + 3600)
    assert frozen.finalized_age == 3600


def test_several_escrows_and_chains_in_one_book_until_sigterm(
    played, stage_on, book, booked, eventually
):
    with servers.anvil("--chain-id", "7") as other:
        stages = stage_on(other), stage_on(other)
        options = [f"--rpc={url}" for url in (played.url, other.url + "/?key=SecretKey")]
        options += [f"--escrow={each.escrow}" for each in (played, *stages)]
        command = [sys.executable, "-m", "claimbook", "sync", "--follow", "--book", book.name]
        with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True) as process:
            try:
                eventually(lambda: booked(book, played.source) == len(played.logs))
                for stage in stages:
                    stage.deposit(1)
                other.finalize()
                eventually(lambda: all(booked(book, stage.source) == 1 for stage in stages))
            finally:
                process.send_signal(signal.SIGTERM)
            log = process.communicate()[1]
    lines = [json.loads(line) for line in log.splitlines()]
    assert (process.returncode, lines[0]["event"], lines[-1]["event"]) == (0, "started", "stopped")
    seen = {(line["chain"], line["escrow"]) for line in lines[1:-1]}
    assert seen == {each.source for each in (played, *stages)}
    assert "SecretKey" not in log


def test_a_chain_that_is_down_at_the_start_is_not_forgotten(
    stage, stage_on, book, booked, claimbook_sync, eventually, monkeypatch
):
    monkeypatch.setattr(chains, "LOOK_AGAIN_SECONDS", 0.01)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with servers.anvil("--chain-id", "7") as other, proxy(other.url) as down:
        twin = stage_on(other)
        stage.anvil.finalize()
        other.finalize()
        options = f"--rpc={stage.url}", f"--rpc={down.url}", "--escrow", twin.escrow
        options += "--book", book.name
        assert claimbook_sync(*options)[0] == 0
        twin.deposit(1)
        other.finalize()
        down.faults = [fails(HangUp())]
        status, out, errors = claimbook_sync(*options, "--json")
        assert (status, json.loads(out)["caught_up"]) == (3, False)
        assert "on chain 7 too" in errors[-1]

        def once_it_is_back(crew, _halted):
            down.faults = []
            eventually(lambda: booked(book, twin.source) == 1)
            return not wait(crew, lambda: True)

        wait = Crew.wait
        monkeypatch.setattr(Crew, "wait", once_it_is_back)
        assert claimbook_sync(*options, "--follow")[0] == 0
