"""Run a seeded campaign of faults against real processes, and say whether the book held.

    python scripts/campaign.py --seed S --seconds N [--standby] [--plant BUG]

docs/campaign.md says what it does, and what it does not cover.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from campaigns import faults, verdict
from campaigns.crowd import crowd, mining, started
from campaigns.plants import PLANTS, planted
from campaigns.scene import Scene, staged, until
from campaigns.verdict import Outcome

GRACE_SECONDS = 120
"""How long the clients may go on after the faults, to do what they have not yet."""
FINDINGS_SHOWN = 20


def run(
    folder: Path, seed: int, seconds: float, *, standby: bool = False, plant: str | None = None
) -> Outcome:
    """One campaign. The copies' logs and the clients' receipts are left in `folder`."""
    names = [name for track in faults.TRACKS for name in track]
    names += [faults.STRANDED, faults.FAILOVER] if standby else []
    with planted(plant) as source, staged(folder, source, standby=standby) as scene, mining(scene):
        with crowd(scene, seed):
            if standby:
                _fail_over(scene, Random(f"failover {seed}"))
            _strike(scene, seed, seconds)
            scene.book.close()  # its connections did not outlive the crashes
            notes = scene.notes
            until(lambda: notes.findings or verdict.played_out(scene), GRACE_SECONDS)
        lines = (receipt.to_json() + "\n" for receipt in notes.receipts)
        (folder / "receipts.jsonl").write_text("".join(lines))
        return verdict.judge(scene, names)


def _fail_over(scene: Scene, random: Random) -> None:
    time.sleep(random.uniform(1, 3))
    scene.notes.faults[faults.FAILOVER] += faults.fail_over(scene, random)


def _strike(scene: Scene, seed: int, seconds: float) -> None:
    end = time.monotonic() + seconds
    tracks = [
        started(scene, faults.run_track, scene, track, Random(f"faults {seed} {track}"), end)
        for track in range(len(faults.TRACKS))
    ]
    for track in tracks:
        track.join()


def show(outcome: Outcome) -> None:
    """Print the counts, the findings and the verdict."""
    tables = {"Faults": outcome.faults, "Refusals": outcome.refusals, "Checks": outcome.checks}
    for title, counts in tables.items():
        print(title)
        for name, count in counts.items():
            print(f"  {name:44}{count or 'not exercised':>13}")
    print(f"Refusals not aimed at: {', '.join(verdict.NOT_AIMED_AT)}")
    for finding in outcome.findings[:FINDINGS_SHOWN]:
        print(f"Finding: {finding}")
    if (more := len(outcome.findings) - FINDINGS_SHOWN) > 0:
        print(f"and {more:,} more findings")
    print(f"Verdict: {outcome.verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a campaign of faults on real processes.")
    parser.add_argument("--seed", default=0, type=int, metavar="S", help="which run (default: 0)")
    parser.add_argument(
        "--seconds", default=10, type=float, metavar="N", help="of faults, at least"
    )
    parser.add_argument("--standby", action="store_true", help="fail over to a standby first")
    parser.add_argument("--plant", choices=PLANTS, help="put a bug into a copy of the source")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for logs, receipts")
    arguments = parser.parse_args()
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists already")
    sys.setswitchinterval(0.001)  # both proxies share this process with the clients
    with tempfile.TemporaryDirectory(prefix="claimbook-campaign-") as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        options = {"standby": arguments.standby, "plant": arguments.plant}
        outcome = run(folder, arguments.seed, arguments.seconds, **options)
    show(outcome)
    sys.exit(outcome.verdict != "ok")


if __name__ == "__main__":
    main()
