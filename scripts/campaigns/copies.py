"""One copy of `claimbook serve`, as a process that can be killed, paused and told another time."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from claimbook import Unavailable
from servers import LOOPBACK, START_SECONDS, ServerError, free_port


class Copy:
    """It keeps its port, its clock and its log from one life to the next."""

    def __init__(self, log: Path, options: Sequence[str], variables: Mapping[str, str]) -> None:
        port = free_port()
        self.url, self._log, self._skew = f"http://{LOOPBACK}:{port}", log, log.with_suffix(".skew")
        self._skew.write_bytes(b"")
        log.write_bytes(b"")
        launcher = Path(__file__).with_name("skewed.py")
        self._command = [sys.executable, "-P", str(launcher), str(self._skew), "serve", *options]
        self._command += ["--port", str(port)]
        # The caller's own settings must not point a copy at another book or node.
        foreign = ("CLAIMBOOK_", "PG")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        self._environment = inherited | dict(variables)
        self._process = self._spawn()

    def await_start(self) -> None:
        """Wait until it serves. As a supervisor would, start it again if it says to try again."""
        deadline = time.monotonic() + START_SECONDS
        while b"Serving" not in self._log.read_bytes()[self._born :]:
            status = self._process.poll()
            if status not in (None, Unavailable.exit_status) or time.monotonic() > deadline:
                raise ServerError(f"serve did not start: {self._log.read_text()[-2000:]}")
            if status is not None:
                self._process = self._spawn()
            time.sleep(0.05)

    def kill(self) -> None:
        """End it without warning."""
        self._process.kill()
        self._process.wait()

    def revive(self) -> None:
        """Start it again."""
        self._process = self._spawn()
        self.await_start()

    def pause(self, seconds: float) -> None:
        """Stop it in whatever it is doing, with whatever locks it holds."""
        self._process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self._process.send_signal(signal.SIGCONT)

    def set_clock(self, ahead: int) -> None:
        """Put its clock so many seconds ahead of the machine's."""
        os.truncate(self._skew, ahead)

    def complaints(self) -> Iterator[str]:
        """Whatever no fault excuses: an end of its own accord, a dead duty, a broken book."""
        if (status := self._process.poll()) is not None:
            yield f"{self._log.stem} ended by itself, with status {status}"
        for line in self._log.read_text().splitlines():
            news = json.loads(line) if line[:1] == "{" and line[-1] == "}" else {}
            grave = news.get("level") == "error" and news.get("event") in ("stopped", "broken")
            if grave or news.get("verdict") == "broken" or line.startswith("Traceback"):
                yield f"{self._log.stem} logged {line[:600]}"

    def _spawn(self) -> subprocess.Popen[bytes]:
        self._born = self._log.stat().st_size
        with self._log.open("ab") as log:
            return subprocess.Popen(
                self._command, env=self._environment, cwd=self._log.parent, stdout=log, stderr=log
            )
