"""Envio, the fastest indexer that we measured, writing the book's postings from the same node.

Its project is the folder `envio` beside this file. Only the benchmarks install it.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psycopg

import artifacts
import servers
import toolchain
from benchmarks import runs
from benchmarks.chains import Chain

PROJECT = Path(__file__).with_suffix("")
ARTIFACT = artifacts.FOLDER / "Escrow.json"

BLOCK_INTERVAL = 100
"""The blocks in each of Envio's requests. On the workload, 25 to 500 are about as fast."""


class Contents(NamedTuple):
    """What a sync leaves, in a form that does not depend on who wrote it."""

    events: int
    movements: int
    balances: dict[str, int]
    """By the deposit's id and the account's name, with a space between them."""
    allocations: dict[str, tuple[str, int | None, int]]
    """Each one's state, deadline and unpaid shares."""


@dataclass(frozen=True)
class Envio:
    """An installed copy of the project."""

    folder: Path
    block_interval: int

    def sync(self, chain: Chain, database: str) -> runs.Run:
        """Index a chain into the empty PostgreSQL database at this URL."""
        address = urlsplit(database)
        settings = {
            "RPC": chain.url,
            "CHAIN": chain.id,
            "ESCROW": chain.escrow,
            "FIRST_BLOCK": chain.first_block,
            "LAST_BLOCK": chain.last_block,
            "BLOCK_INTERVAL": self.block_interval,
            "ENVIO_PG_HOST": address.hostname,
            "ENVIO_PG_PORT": address.port,
            "ENVIO_PG_USER": address.username,
            "ENVIO_PG_DATABASE": address.path[1:],
            "ENVIO_PG_SSL_MODE": "false",
            "ENVIO_HASURA": "false",
            "ENVIO_TUI": "false",
            "ENVIO_INDEXER_PORT": servers.free_port(),
            "NODE_OPTIONS": "--require ./loopback.cjs",
            "DO_NOT_TRACK": 1,
        }
        # Nothing else is inherited, so that no token or setting of the user's sends it elsewhere.
        environment = {name: str(value) for name, value in settings.items()}
        environment["PATH"] = toolchain.environment()["PATH"]
        return runs.run(["node", "node_modules/envio/bin.mjs", "start"], self.folder, environment)


@contextmanager
def installed(block_interval: int = BLOCK_INTERVAL) -> Iterator[Envio]:
    """Install the project in a temporary folder."""
    print("Installing Envio", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="claimbook-envio-") as name:
        folder = Path(shutil.copytree(PROJECT, name, dirs_exist_ok=True))
        (folder / ARTIFACT.name).write_text(json.dumps(json.loads(ARTIFACT.read_text())["abi"]))
        subprocess.run(["npm", "ci"], cwd=folder, env=toolchain.environment(), stdout=2, check=True)
        yield Envio(folder, block_interval)


def events_a_second(chain: Chain, postgres: servers.Postgres, times: int = 3) -> float:
    """Envio's speed on a chain, from start to exit: the median of some cold syncs."""
    measured = []
    with installed() as envio:
        for _ in range(times):
            measured.append(envio.sync(chain, database := postgres.new_database()))
            if (indexed := contents(database).events) != chain.events:
                raise SystemExit(f"error: Envio indexed {indexed:,} of {chain.events:,} events")
    return chain.events / runs.typical(measured).seconds


def contents(database: str) -> Contents:
    """What Envio wrote."""
    with psycopg.connect(database) as connection:
        query = connection.execute
        [(events,)] = query('SELECT count(*) FROM "Record"')
        [(movements,)] = query('SELECT count(*) FROM "Movement"')
        balances = query('SELECT id, balance FROM "Account"')
        allocations = query('SELECT id, state, due, unpaid FROM "Allocation"')
        return Contents(
            events,
            movements,
            {account: int(balance) for account, balance in balances},
            {row[0]: row[1:] for row in allocations},
        )
