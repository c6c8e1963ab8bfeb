"""The bytecode that ships in the wheel is what the sources compile to."""

import subprocess
import sys

import artifacts


def test_the_committed_artifacts_are_fresh():
    command = [sys.executable, artifacts.__file__, "--check"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
