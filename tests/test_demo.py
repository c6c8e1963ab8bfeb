"""The demo, as a newcomer runs it."""

import shlex
import subprocess
import sys
from functools import partial

import pytest

from claimbook.demo import gallery


@pytest.fixture
def run(claimbook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(claimbook, status=0)


def test_it_shows_both_laws_and_leaves_nothing_behind(run, tmp_path):
    out = run("demo").out
    budget = "reserved 2.40 = committed 0.21 + released 1.39 + retained 0.80 + outstanding 0.00"
    assert out.index(budget) < out.index("Verdict: ok")
    assert out.endswith("paid 200 + refunded 60 + locked 0 + free 40 = deposited 300\n")
    assert list(tmp_path.iterdir()) == []


def test_the_commands_that_it_suggests_work_as_they_stand(run):
    printed = run("demo", "--json", "--keep", "my demo")
    result = printed.json
    assert (result["verdict"], result["events"]) == ("ok", 6)

    lines = [shlex.split(line) for line in printed.err.splitlines() if "  claimbook " in line]
    shown = {words[1]: run(*words[1:]).out for words in lines}
    assert list(shown) == ["reconcile", "statement", "budget", "export", "verify"]
    assert "report" in shown["statement"]
    assert "1.39" in shown["budget"]
    assert "Verdict: ok" in shown["verify"]
    assert "is not empty" in run("demo", "--keep", "my demo", status=2).err


def test_it_shows_each_wrong_book_exposed(run):
    printed = run("demo", "--faults", "--json")
    faults = printed.json["faults"]
    assert [each["fault"] for each in faults] == list(gallery.GALLERY)
    assert printed.err.count("sums pass, hashes pass; verdict broken, exposed by") == 10


def test_it_fails_if_a_book_is_not_exposed(run, monkeypatch):
    monkeypatch.setattr(gallery, "GALLERY", {"no fault": lambda forger: forger.deposit})
    assert "verdict ok, NOT EXPOSED" in run("demo", "--faults", status=1).out


def test_deeply_nested_json_cannot_kill_a_process_that_has_the_embedded_chain():
    program = "import json, claimbook.demo.chain; json.loads('[' * 200_000)"
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert (ran.returncode, b"RecursionError" in ran.stderr) == (1, True)
