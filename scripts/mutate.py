"""Plant faults in the escrow, one at a time in a temporary copy, and report what catches each.

A fault names the proof or the test file that should catch it, and only that is run. This takes
several minutes, so it is not part of scripts/check.py.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import toolchain


@dataclass(frozen=True)
class Fault:
    what: str
    file: str
    right: str
    wrong: str
    check: str  # a proof's name, or a test file's path


FAULTS = {
    "short-deposit": Fault(
        "A deposit is accepted though less arrives",
        "Deposits.sol",
        "found != expected",
        "found > expected",
        "check_deposit",
    ),
    "lost-carry": Fault(
        "`paid` loses its carry at 2^96",
        "Payouts.sol",
        "if (paid >> 96 != 0) funds.paidHigh += uint16(paid >> 96);",
        "",
        "check_collect",
    ),
    "unlocked-fees": Fault(
        "Locking leaves the fees free",
        "Locks.sol",
        "uint112(free - ceiling)",
        "uint112(free - job.amount)",
        "check_lock",
    ),
    "settled-twice": Fault(
        "A settled allocation can expire again",
        "Escrow.sol",
        "(state != State.Settled, true)",
        "(true, true)",
        "check_wrong_state",
    ),
    "unsealed-terms": Fault(
        "A step accepts terms other than those locked",
        "Escrow.sol",
        "_allocations[row.id].seal == _seal(termsHash, move.job)",
        "_allocations[row.id].seal != 0",
        "check_wrong_terms",
    ),
    "silent-dispute": Fault(
        "A dispute leaves no event",
        "Escrow.sol",
        '_record(Disputed.selector, row.id, by, "");',
        "",
        "check_dispute",
    ),
    "unchained-digest": Fault(
        "The digest leaves out the previous head",
        "Journal.sol",
        "mstore(add(entry, 64), last)",
        "mstore(add(entry, 64), 0)",
        "check_withdraw",
    ),
    "child-moves-parent": Fault(
        "Settling a child restarts its parent's window",
        "Escrow.sol",
        "_enter(allocation, State.Settled);",
        "_enter(allocation, State.Settled);"
        " _allocations[terms.parent].since = uint40(block.timestamp);",
        "check_giveUp",
    ),
    "blocked-payee": Fault(
        "A failing transfer reverts the settlement",
        "Payouts.sol",
        "if (left < GAS_FOR_A_FAIR_TRY) revert",
        "revert",
        "check_expire_locked",
    ),
    "endless-window": Fault(
        "A window may be of any length",
        "Locks.sol",
        "window == 0 || window > LONGEST_WAIT",
        "window == 0",
        "check_lock",
    ),
    # The proofs say nothing of who earns what, of signatures, or of re-entry.
    "paid-silence": Fault(
        "A silent verifier earns its fee",
        "Escrow.sol",
        "allocation.unjudged = !judged;",
        "",
        "tests/contracts/test_life.py",
    ),
    "endless-signature": Fault(
        "A relayed step's signature never expires",
        "Consents.sol",
        "if (block.timestamp > consent.expiry) revert SignatureExpired(consent.expiry);",
        "",
        "tests/contracts/test_signatures.py",
    ),
    "re-entry": Fault(
        "An allocation's steps have no re-entry guard",
        "Escrow.sol",
        "private nonReentrant returns",
        "private returns",
        "tests/contracts/test_tokens.py",
    ),
}

REBUILD_ESCROW = "import artifacts; artifacts.CONTRACTS = ('Escrow',); artifacts.main()"


def copy_project(copy: Path) -> None:
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "dist")
    shutil.copytree(toolchain.ROOT, copy, symlinks=True, ignore=unwanted)
    (copy / "node_modules").symlink_to(toolchain.NODE_MODULES)


def run(copy: Path, *arguments: str, must_work: bool = False) -> str:
    """Run Python in the copy, with the copy's own package and scripts."""
    environment = toolchain.environment() | {"PYTHONPATH": f"{copy / 'src'}:{copy / 'scripts'}"}
    command = [sys.executable, *arguments]
    done = subprocess.run(
        command, cwd=copy, env=environment, capture_output=True, text=True, check=False
    )
    if must_work and done.returncode:
        sys.exit(f"The fault does not compile:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def catcher(fault: Fault, copy: Path) -> str | None:
    """The counterexample's properties or the failing test. A check that only crashed is neither."""
    if fault.check.endswith(".py"):
        run(copy, "scripts/toolchain.py", "ape", "compile", "--force", must_work=True)
        output = run(copy, "-m", "pytest", "-q", "-x", "-p", "ape_test", fault.check)
        if failed := re.search(r"^FAILED \S+::(\w+)", output, re.MULTILINE):
            return f"`{failed[1]}`"
    else:
        run(copy, "-c", REBUILD_ESCROW, must_work=True)
        output = run(copy, "scripts/prove.py", fault.check)
        if broken := re.search(r"BROKEN: (.*)", output):
            return f"`{fault.check}`: {broken[1]}"
    print(output, file=sys.stderr)
    return None


def plant(fault: Fault, copy: Path) -> str | None:
    path = copy / "contracts" / fault.file
    source = path.read_text()
    if source.count(fault.right) != 1:
        sys.exit(f"contracts/{fault.file} must hold this exactly once: {fault.right}")
    path.write_text(source.replace(fault.right, fault.wrong))
    try:
        return catcher(fault, copy)
    finally:
        path.write_text(source)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=f"any of: {', '.join(FAULTS)}")
    names = parser.parse_args().faults or list(FAULTS)
    if unknown := [name for name in names if name not in FAULTS]:
        parser.error(f"no fault is named {unknown[0]}; the faults are {', '.join(FAULTS)}")

    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "claimbook"
        copy_project(copy)
        print("| Fault | Caught by |\n|---|---|")
        for name in names:
            caught = plant(FAULTS[name], copy)
            missed += caught is None
            print(f"| {FAULTS[name].what} | {caught or 'NOT CAUGHT'} |", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
