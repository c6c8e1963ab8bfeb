"""A short campaign passes, and what it rests on can fail."""

import re
import subprocess
import sys

import psycopg
import pytest

from campaigns.plants import PLANTS, planted
from campaigns.verdict import Outcome
from campaigns.wire import PLAIN, Cut, wire
from toolchain import ROOT


@pytest.mark.usefixtures("postgres")
def test_a_short_campaign_meets_every_fault_and_finds_nothing():
    command = [sys.executable, ROOT / "scripts" / "campaign.py", "--seed", "1", "--seconds", "3"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout[-12:]) == (0, "Verdict: ok\n"), done.stdout + done.stderr


@pytest.mark.parametrize("bug", PLANTS)
def test_each_planted_bug_still_fits_the_source(bug):
    with planted(bug) as source:
        for patch in PLANTS[bug]:
            file = source / "claimbook" / patch.file
            assert file.read_text() != (ROOT / patch.file).read_text()
            # With a name that is gone, the campaign would catch a crash and not the bug.
            lint = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache"]
            assert subprocess.call([*lint, "--target-version=py311", "--select=F821", file]) == 0


def test_what_never_happened_does_not_pass():
    met = Outcome({"copy killed": 1}, {"calls": 1}, {"claims": 1}, [])
    assert met.verdict == "ok"
    for counts in "faults", "refusals", "checks":
        assert met._replace(**{counts: {"rare": 0}}).verdict == "not exercised"
    assert met._replace(findings=["a hold is lost"]).verdict == "broken"


@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize("committed", [False, True])
def test_a_cut_falls_on_its_side_of_the_commit(postgres, committed, prepared):
    def write(connection, word):
        connection.execute("BEGIN")
        with connection.cursor().copy("COPY said FROM STDIN") as copy:
            copy.write_row([word])
        connection.execute("COMMIT", prepare=prepared)

    url, cut = postgres.new_database(), Cut(re.compile(b"this"), committed)
    with wire(postgres.port, [cut]) as proxy:
        proxied = url.replace(f":{postgres.port}/", f":{proxy.port}/") + f"?{PLAIN}"
        with psycopg.connect(proxied, autocommit=True) as connection:
            connection.execute("CREATE TABLE said (word text)")
            write(connection, "other")
            with pytest.raises(psycopg.OperationalError):
                write(connection, "this")
    assert cut.done.is_set()
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT count(*) FROM said").fetchone() == (1 + committed,)
