"""Giving part of a long job to another interpreter, since threads would only take turns."""

import subprocess
import sys
from typing import IO

_PIPE = 2**20


def start(module: str, output: IO[bytes] | int = subprocess.PIPE) -> "subprocess.Popen[bytes]":
    """Run one of Claimbook's modules. Tell it things on its input, where `ps` shows nothing."""
    # `-P` keeps the working folder, which may be a stranger's package, out of the import path.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.DEVNULL,
        pipesize=_PIPE,
    )
