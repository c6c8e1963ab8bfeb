"""Throwaway servers on loopback, for tests and benchmarks: an anvil node and PostgreSQL."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import urllib3

import manual
import toolchain

LOOPBACK = "127.0.0.1"
START_SECONDS = 60
CALL_SECONDS = 300
MOST_BLOCKS_TO_FINALITY = 1024


class ServerError(Exception):
    """A server did not start, or refused a request."""


@dataclass(frozen=True)
class Anvil:
    """A running development node."""

    url: str

    def call(self, method: str, *params: object) -> Any:
        """Make one JSON-RPC call and return its result."""
        return _result(method, self._post(_request(1, method, params)))

    def call_each(self, method: str, calls: Sequence[Sequence[object]]) -> list[Any]:
        """Make many calls of one method in one request, and return their results in order."""
        batch = [_request(key, method, params) for key, params in enumerate(calls)]
        answers = sorted(self._post(batch), key=lambda answer: answer["id"]) if batch else []
        return [_result(method, answer) for answer in answers]

    def height(self, tag: str = "latest") -> int:
        """The number of the block that has this tag."""
        return int(self.call("eth_getBlockByNumber", tag, False)["number"], 16)

    def await_mining(self) -> None:
        """Wait for what was sent. On demand, anvil answers first and mines a moment later."""
        deadline = time.monotonic() + START_SECONDS
        while self.call("anvil_getAutomine") and int(self.call("txpool_status")["pending"], 16):
            if time.monotonic() > deadline:
                raise ServerError("anvil does not mine what it was sent")
            time.sleep(0.001)

    def finalize(self) -> None:
        """Mine until the present head is final, with whatever is about to be mined on demand."""
        self.await_mining()
        head = self.height()
        for _ in range(MOST_BLOCKS_TO_FINALITY):
            if self.height("finalized") >= head:
                return
            self.call("evm_mine")
        raise ServerError(f"block {head} is not final {MOST_BLOCKS_TO_FINALITY} blocks later")

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Afterwards, put the chain back as it is now, with an empty pool and mining on demand."""
        snapshot = self.call("evm_snapshot")
        base_fee = self.call("eth_getBlockByNumber", "pending", False)["baseFeePerGas"]
        try:
            yield
        finally:
            self.await_mining()
            self.call("anvil_dropAllTransactions")
            self.call("evm_setAutomine", True)
            self.call("evm_revert", snapshot)
            self.call("anvil_setNextBlockBaseFeePerGas", base_fee)  # a snapshot leaves it out

    def _post(self, message: object) -> Any:
        reply = urllib3.request("POST", self.url, json=message, timeout=CALL_SECONDS, retries=False)
        return reply.json()


@contextmanager
def anvil(*options: str) -> Iterator[Anvil]:
    """Run anvil with these options. By default `finalized` trails the head by two blocks."""
    if not any(option.startswith("--slots-in-an-epoch") for option in options):
        options += ("--slots-in-an-epoch", "1")
    binary, port = toolchain.anvil(), free_port()
    with tempfile.TemporaryDirectory(prefix="claimbook-anvil-") as folder:
        log = Path(folder, "log")
        command = [str(binary), "--quiet", "--host", LOOPBACK, "--port", str(port)]
        command += ["--cache-path", str(Path(folder, "cache")), *options]
        with log.open("wb") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            if not _comes_up(process, port):
                raise ServerError(f"anvil did not start: {log.read_text()}")
            yield Anvil(f"http://{LOOPBACK}:{port}")
        finally:
            _end(process)


class Postgres:
    """A PostgreSQL cluster in a temporary folder. Commits are as durable as in production."""

    def __init__(self, programs: Path, folder: Path, primary: "Postgres | None" = None) -> None:
        self._programs = programs
        self._folder = folder
        self.port = free_port()
        self._databases = itertools.count(1)
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        if primary:
            (_, command), *_ = manual.blocks("standby.md", "sh")
            words = command.replace("db1", LOOPBACK).replace("DATA", "data").split()
            self._run(*words, "-p", str(primary.port), "-U", "postgres", "--checkpoint=fast")
        else:
            self._run("initdb", "-U", "postgres", "--auth=trust", "--encoding=UTF8", "--no-locale")

    def new_database(self) -> str:
        """Create an empty database and return its URL."""
        name = f"book_{next(self._databases)}"
        self._run("createdb", *self._address, name)
        return f"postgresql://postgres@{LOOPBACK}:{self.port}/{name}"

    def start(self) -> None:
        """Start the server, always on the same port, and wait until it takes connections."""
        settings = f"-h {LOOPBACK} -p {self.port} -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", "--log=log", "--options", settings)

    def stop(self) -> None:
        """Stop the server, if it runs, and drop every connection."""
        if (self._folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def restart(self) -> None:
        """Drop every connection and come back with the same data."""
        self.stop()
        self.start()

    def crash(self) -> None:
        """End every process of the server at once, with no checkpoint. `start` then recovers."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def promote(self) -> None:
        """Make a standby the primary."""
        self._run("pg_ctl", "promote", "--wait")

    def sql(self, statement: str) -> str:
        """Run one statement outside any book, and return its rows as lines."""
        return self._run("psql", *self._address, "-XAtc", statement).strip()

    def interrupt_waits(self, how: Literal["cancel", "terminate"]) -> int:
        """Stop the commits that wait for a standby, and count them. Each is then visible here."""
        waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        return int(self.sql(f"SELECT count(pg_{how}_backend(pid)) {waiting}"))

    @property
    def _address(self) -> tuple[str, ...]:
        return "-h", LOOPBACK, "-p", str(self.port), "-U", "postgres"

    def _run(self, program: str, *arguments: str) -> str:
        # The caller's own PG* variables must not point these programs at another server.
        environment = {name: value for name, value in os.environ.items() if name[:2] != "PG"}
        done = subprocess.run(
            [str(self._programs / program), *arguments],
            cwd=self._folder,
            env=environment | {"PGDATA": str(self._folder / "data"), "HOME": str(self._folder)},
            user=self._user,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            log = self._folder / "log"
            raise ServerError(f"{program}: {done.stderr}{log.read_text() if log.exists() else ''}")
        return done.stdout


@contextmanager
def postgres(primary: Postgres | None = None) -> Iterator[Postgres]:
    """Run a new PostgreSQL cluster, or a primary's synchronous standby. Delete it afterwards.

    A standby is set up by the very commands of docs/standby.md, so that page cannot drift.
    """
    programs = postgres_programs()
    if programs is None:
        raise ServerError("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory(prefix="claimbook-postgres-") as folder:
        server = Postgres(programs, Path(folder), primary)
        try:
            server.start()
            if primary:
                _await_standby(primary)
            yield server
        finally:
            server.stop()


def postgres_programs() -> Path | None:
    """The folder of PostgreSQL's server programs, or None where they are not installed."""
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    # Debian and Ubuntu keep them off PATH, in a folder for each version.
    found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((initdb.parent for initdb in found), default=None)


def free_port() -> int:
    """A loopback port that nothing listens on, and that nobody else is given for a minute.

    It is left in TIME_WAIT, where only a server that asks for it by number can take it.
    """
    with (
        socket.create_server((LOOPBACK, 0)) as listener,
        socket.create_connection(listener.getsockname()),
    ):
        listener.accept()[0].close()
        return int(listener.getsockname()[1])


def _request(key: int, method: str, params: Sequence[object]) -> dict[str, object]:
    return {"jsonrpc": "2.0", "id": key, "method": method, "params": params}


def _result(method: str, answer: dict[str, Any]) -> Any:
    if "error" in answer:
        raise ServerError(f"anvil refused {method}: {answer['error']}")
    return answer["result"]


def _await_standby(primary: Postgres) -> None:
    # Set only now, so that the standby's copy lacks it and waits for nobody once it is promoted.
    [(_, script)] = manual.blocks("standby.md", "sql")
    *settings, check = script.splitlines()
    for statement in settings:
        primary.sql(statement)
    deadline = time.monotonic() + START_SECONDS
    while primary.sql(check).replace("|", ", ") != check.partition("-- ")[2]:
        if time.monotonic() > deadline:
            raise ServerError("the standby did not become synchronous")


def _comes_up(process: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((LOOPBACK, port)) == 0:
                return True
        time.sleep(0.01)
    return False


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(timeout=10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
