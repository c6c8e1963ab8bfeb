"""Giving part of a long job to another interpreter, since threads would only take turns."""

import subprocess
import sys
from contextlib import suppress
from typing import IO

Process = subprocess.Popen[bytes]

_PIPE = 2**20
_GREETING = b"claimbook is listening\n"


def start(module: str, output: IO[bytes] | int = subprocess.PIPE) -> Process:
    """Run one of Claimbook's modules. Tell it things on its input, where `ps` shows nothing."""
    # `-P` keeps the working folder, which may be a stranger's package, out of the import path.
    command = [sys.executable, "-P", "-m", module]
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL
    )
    if sys.platform == "linux" and process.stdin:
        import fcntl

        with suppress(PermissionError):  # a narrow pipe is only slower
            fcntl.fcntl(process.stdin, fcntl.F_SETPIPE_SZ, _PIPE)
    return process


def greet() -> None:
    """Mark where a module's own output begins. The interpreter's start-up may have printed some."""
    sys.stdout.flush()
    sys.stdout.buffer.write(b"\n" + _GREETING)
    sys.stdout.buffer.flush()


def greeted(process: Process) -> bool:
    """Wait for `greet`. False if the process ends first."""
    return _GREETING in (process.stdout or ())
