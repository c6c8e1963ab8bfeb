"""A command's time from start to exit, and its peak memory. Linux only: it reads /proc."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import urllib3

import servers

CLAIMBOOK = sys.executable, "-m", "claimbook"
LONGEST_SECONDS = 1800
SAMPLE_SECONDS = 0.05


class Run(NamedTuple):
    """What a command took. Its memory is the sum of its processes' peaks, without any server's."""

    seconds: float
    peak_mb: float
    notes: str = ""
    """What it wrote to standard error."""


class Server(NamedTuple):
    """Where a server listens, and its process."""

    url: str
    process: int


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

    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=errors
        ) as process:
            threading.Thread(target=watch, daemon=True).start()
        seconds = time.perf_counter() - started
        ended.set()
        errors.seek(0)
        if status := process.returncode:
            output.seek(0)
            said = output.read()[-2000:] + errors.read()[-2000:]
            raise SystemExit(f"{said}\nerror: {command[0]} exited with {status}")
        return Run(seconds, sum(peaks.values()) / 1e6, errors.read())


def typical(runs: Sequence[Run]) -> Run:
    """The median time, and the highest peak."""
    return Run(statistics.median(r.seconds for r in runs), max(r.peak_mb for r in runs))


def served(use: Callable[[], object], process: int, times: int) -> Run:
    """The median time of some uses, and the peak of a running process while it serves them.

    After a second it makes do with the uses that it has.
    """
    Path("/proc", str(process), "clear_refs").write_text("5")  # its peak starts afresh
    seconds, peaks = list[float](), dict[int, int]()
    while len(seconds) < times and sum(seconds) < 1:
        started = time.perf_counter()
        use()
        seconds.append(time.perf_counter() - started)
    _sample(process, peaks)
    return Run(statistics.median(seconds), peaks[process] / 1e6)


@contextmanager
def server(
    command: list[str], variables: dict[str, str], probe: str, sign: bytes, times: int
) -> Iterator[Server]:
    """Run a server in Python, from when its answer to `probe` holds `sign` this many times."""
    port = servers.free_port()
    url, deadline = f"http://{servers.LOOPBACK}:{port}", time.monotonic() + LONGEST_SECONDS
    command = [sys.executable, *command, "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | variables, stdout=sys.stderr) as process:
        try:
            while _answer(url + probe).count(sign) < times:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit("error: a server did not come up")
                time.sleep(0.25)
            yield Server(url, process.pid)
        finally:
            process.terminate()


def _answer(url: str) -> bytes:
    try:
        return urllib3.request("GET", url, retries=False, timeout=60).data
    except urllib3.exceptions.HTTPError:
        return b""


def _sample(process: int, peaks: dict[int, int]) -> None:
    folder = Path("/proc", str(process))
    with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
        if peak := re.search(r"VmHWM:\s*(\d+) kB", (folder / "status").read_text()):
            peaks[process] = int(peak[1]) * 1024
        for thread in (folder / "task").iterdir():
            for child in (thread / "children").read_text().split():
                _sample(int(child), peaks)
