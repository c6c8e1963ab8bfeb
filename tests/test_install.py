"""Claimbook as a user installs it: no pins, no Node, no solc, and modules of their own nearby."""

import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from toolchain import ROOT

UV = find_uv_bin()


@pytest.fixture(autouse=True)
def _outside_any_repository(monkeypatch):
    """Inside a git hook, these variables would point git at the project's own repository."""
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"):
        monkeypatch.delenv(name, raising=False)


def run(*command: str | Path, cwd: Path, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built_wheel(folder: Path) -> str:
    """uv builds the wheel from the source distribution, so this tries both."""
    run(UV, "build", "--python", sys.executable, "--out-dir", folder, ROOT, cwd=folder)
    [wheel] = folder.glob("*.whl")
    return str(wheel)


def git_url(folder: Path) -> str:
    """A new repository that holds the work tree as it is now, committed or not."""
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    run("git", "init", cwd=folder)
    run("git", "--git-dir", folder / ".git", "--work-tree", ROOT, "add", ".", cwd=ROOT)
    run("git", *author, "commit", "--no-gpg-sign", "--no-verify", "--message=Copy", cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_the_demo_runs_once_installed(source, tmp_path):
    package, venv, home = tmp_path / "package", tmp_path / "venv", tmp_path / "home"
    package.mkdir()
    home.mkdir()
    for name in ("ledger.py", "bridge.py"):
        (home / name).write_text(f"raise SystemExit('imported the wrong {name}')\n")
    run(UV, "venv", "--python", sys.executable, venv, cwd=home)
    run(UV, "pip", "install", "--python", venv, source(package), cwd=home)

    # PYTHONPATH puts the user's modules first, as `python their_script.py` would.
    bare = {"PATH": str(venv / "bin"), "HOME": str(home), "PYTHONPATH": str(home)}
    run("python", "-c", "import claimbook.bridge, claimbook.ledger", cwd=home, env=bare)
    output = run("claimbook", "demo", cwd=home, env=bare)

    assert "paid 200 + refunded 60 + locked 0 + free 40 = deposited 300" in output
