"""A command's time from start to exit, and its peak memory. Linux only: it reads /proc."""

import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

LONGEST_SECONDS = 1800
SAMPLE_SECONDS = 0.05


class Run(NamedTuple):
    """What a command took. Its memory is the sum of its processes' peaks, without any server's."""

    seconds: float
    peak_mb: float


def run(
    command: Sequence[str], folder: Path | None = None, environment: Mapping[str, str] | None = None
) -> Run:
    """Run a command, which must succeed."""
    peaks: dict[int, int] = {}
    ended = threading.Event()

    # The kernel's own figure for a child starts at its parent's size, and so would count ours.
    def watch() -> None:
        while not ended.wait(SAMPLE_SECONDS):
            _sample(process.pid, peaks)
            if time.perf_counter() - started > LONGEST_SECONDS:
                process.kill()

    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        ) as process:
            threading.Thread(target=watch, daemon=True).start()
        seconds = time.perf_counter() - started
        ended.set()
        if status := process.returncode:
            output.seek(0)
            raise SystemExit(f"{output.read()[-4000:]}\nerror: {command[0]} exited with {status}")
    return Run(seconds, sum(peaks.values()) / 1e6)


def typical(runs: Sequence[Run]) -> Run:
    """The median time, and the highest peak."""
    return Run(statistics.median(r.seconds for r in runs), max(r.peak_mb for r in runs))


def _sample(process: int, peaks: dict[int, int]) -> None:
    folder = Path("/proc", str(process))
    with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
        if peak := re.search(r"VmHWM:\s*(\d+) kB", (folder / "status").read_text()):
            peaks[process] = int(peak[1]) * 1024
        for thread in (folder / "task").iterdir():
            for child in (thread / "children").read_text().split():
                _sample(int(child), peaks)
