"""Run the linters and every test: `uv run --group test scripts/check.py [STEP ...]`.

The contract tools are installed first. A step that fails does not stop the later ones.
"""

import argparse
import shlex
import shutil
import subprocess
import sys
import time

import servers
import toolchain

STEPS = {
    "lint": ["ruff check", "ruff format --check"],
    "types": ["mypy --package claimbook", "mypy scripts"],
    "solidity": ["solhint --disc --noPoster --max-warnings 0 contracts/**/*.sol"],
    "slither": ["python scripts/analyse.py"],
    "proofs": ["python scripts/prove.py"],
    "imports": ["lint-imports --no-cache --no-logo"],
    # Compiling first keeps the workers from each doing it, into the same files.
    "contracts": ["ape compile", "pytest -q -n 2 -p ape_test tests/contracts"],
    "tests": ["pytest -q -n 2"],
}


def passes(step: str) -> bool:
    """Run all of a step's commands."""
    environment = toolchain.environment()
    statuses = []
    for command in STEPS[step]:
        print(f"\n[{step}] {command}", flush=True)
        statuses.append(subprocess.call(shlex.split(command), cwd=toolchain.ROOT, env=environment))
    return not any(statuses)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"any of: {', '.join(STEPS)}")
    steps = parser.parse_args().steps or list(STEPS)
    if unknown := [step for step in steps if step not in STEPS]:
        parser.error(f"no step is named {unknown[0]}; the steps are {', '.join(STEPS)}")

    results = []
    for step in steps:
        started = time.monotonic()
        results.append((step, passes(step), time.monotonic() - started))

    print()
    for step, passed, seconds in results:
        print(f"{step:<10} {'ok' if passed else 'FAILED':<6} {seconds:4.0f} s")
    if "tests" in steps and servers.postgres_programs() is None:
        print("PostgreSQL is not installed, so the book was tested on SQLite alone.")
    if "tests" in steps and shutil.which("chromium") is None:
        print("Chromium is not installed, so the page was not tested.")
    return 0 if all(passed for _, passed, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
