"""Run slither on the contracts, and fail unless docs/assurance.md answers exactly what it finds.

The page's table is the triage list. slither's own knows a finding by its line numbers, so any
edit above one would bring it back, and it has no place for the answer.
"""

import json
import re
import subprocess
import sys
from collections import Counter
from typing import Any

import toolchain

SLITHER = [
    *("uvx", "--from", "slither-analyzer==0.11.6", "slither", "."),
    *("--compile-force-framework", "foundry", "--json", "-"),
]
# `--filter-paths` would also hide a finding of ours that so much as passes through a library.
NOT_DEPLOYED_BY_US = ("node_modules/", "contracts/testing/")
ANSWERS = toolchain.ROOT / "docs" / "assurance.md"


def findings() -> list[Any]:
    done = subprocess.run(
        SLITHER,
        cwd=toolchain.ROOT,
        env=toolchain.environment(),
        capture_output=True,
        text=True,
        check=False,  # it exits non-zero whenever it finds anything
    )
    report = json.loads(done.stdout or "{}")
    if not report.get("success"):
        sys.exit(f"slither did not run: {report.get('error') or done.stderr}")
    found = report["results"].get("detectors", [])
    return [finding for finding in found if not source_of(finding).startswith(NOT_DEPLOYED_BY_US)]


def source_of(finding: Any) -> str:
    return str(subject(finding).get("source_mapping", {}).get("filename_relative", ""))


def subject(finding: Any) -> Any:
    """What a finding is about. One about the whole project has nothing."""
    return next(iter(finding["elements"]), {})


def place(finding: Any) -> tuple[str, str]:
    """A finding's detector, and the function or variable that it is about, or `project`."""
    name = subject(finding).get("name", "")
    return finding["check"], name if name.isidentifier() else "project"


def answered() -> Counter[tuple[str, str]]:
    """From rows such as: | `calls-loop` | `_pay` (6), `_owe` | Why that is no fault. |"""
    section = ANSWERS.read_text().partition("\n## Slither")[2].partition("\n## ")[0]
    return Counter(
        {
            (detector, name): int(count or 1)
            for detector, names in re.findall(r"^\| `([\w-]+)` \|(.*?)\|", section, re.MULTILINE)
            for name, count in re.findall(r"`(\w+)`(?: \((\d+)\))?", names)
        }
    )


def main() -> int:
    found, answers = findings(), answered()
    places = Counter(map(place, found))
    new, gone = places - answers, answers - places
    for finding in found:
        if place(finding) in new:
            print(f"Not answered ({finding['check']}): {finding['description']}")
    for detector, name in gone:
        print(f"Answered, but no longer found: {detector} in {name}")
    print(f"{len(found)} findings, {new.total()} of them without an answer in docs/assurance.md")
    return 1 if new or gone else 0


if __name__ == "__main__":
    sys.exit(main())
