"""Holds over HTTP from 16 clients, beside a bare FastAPI route that runs the baseline SQL transfer.

Both are served by uvicorn in a process of their own, on PostgreSQL, and take turns.
"""

import asyncio
import itertools
import json
import os
import secrets
import statistics
import sys
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import psycopg
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

import servers
from benchmarks import runs
from benchmarks.holds import CALLERS, COST, HOLD, TABLES, TRANSFER
from benchmarks.served import Served
from claimbook.ledger.budgets import state

Script = Generator[tuple[str, dict[str, object]], dict[str, Any], None]
"""One client: what it posts, given each answer."""


def compared(ours: Served, bare: str, seconds: float, turns: int) -> dict[str, object]:
    """The rates of a service and of the bare route, and their ratio."""
    budget, spent = ours.ids["budget"], []

    def metering() -> Script:
        while True:
            reserve = {"type": "reserve", "budget": budget, "amount": str(HOLD), "seconds": 3600}
            hold = (yield "/api/holds", reserve)["position"]
            yield "/api/holds", {"type": "dispatch", "hold": hold}
            receipt = yield "/api/holds", {"type": "reconcile", "hold": hold, "cost": str(COST)}
            spent.append(int(receipt["outcome"]["committed"]))

    def transferring() -> Script:
        while True:
            yield "/transfers", {"source": 1, "target": 2, "amount": COST}

    sides = {"baseline": (bare, transferring), "holds": (ours.url, metering)}
    rates: dict[str, list[float]] = {name: [] for name in sides}
    waits: dict[str, list[float]] = {name: [] for name in sides}
    for _, (name, (url, script)) in itertools.product(range(turns), sides.items()):
        started = time.perf_counter()
        done = asyncio.run(_turn(url, ours.tokens["meter"], script, started + seconds))
        rates[name].append(len(done) / (time.perf_counter() - started))
        waits[name] += done
    with ours.book.reading() as store:
        if (committed := state.budget(store, budget).committed) != sum(spent):
            raise SystemExit(f"error: the book has {committed}, its clients were told {sum(spent)}")
    rate = {name: statistics.median(each) for name, each in rates.items()}
    return {
        "holds_ratio": round(rate["holds"] / rate["baseline"], 2),
        "clients": CALLERS,
        **{name: {"a_second": round(rate[name]), **percentiles(waits[name])} for name in sides},
    }


async def _turn(url: str, token: str, script: Callable[[], Script], until: float) -> list[float]:
    """Plain sockets, so that the clients take little of the machine from the servers."""
    host, port = url.removeprefix("http://").split(":")
    common = f"Host: {host}\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"
    waits: list[float] = []

    async def client() -> None:
        reader, writer = await asyncio.open_connection(host, int(port))
        path, body = next(steps := script())
        while (started := time.perf_counter()) < until or not waits:
            text = json.dumps(body)
            head = f"Idempotency-Key: {secrets.token_hex(8)}\r\nContent-Length: {len(text)}"
            writer.write(f"POST {path} HTTP/1.1\r\n{common}\r\n{head}\r\n\r\n{text}".encode())
            headers = await reader.readuntil(b"\r\n\r\n")
            length = headers.partition(b"content-length: ")[2].partition(b"\r")[0]
            answer = await reader.readexactly(int(length))
            if not headers.startswith(b"HTTP/1.1 200"):
                raise SystemExit(f"error: {path} answered {answer!r}")
            waits.append(time.perf_counter() - started)
            path, body = steps.send(json.loads(answer))
        writer.close()

    await asyncio.gather(*(client() for _ in range(CALLERS)))
    return waits


@contextmanager
def bare_route(postgres: servers.Postgres) -> Iterator[str]:
    """Serve the baseline, and give its URL."""
    with psycopg.connect(location := postgres.new_database(), autocommit=True) as plain:
        plain.execute(TABLES)
    variables = {"DATABASE": location, "PYTHONPATH": str(Path(__file__).parents[1])}
    with runs.server(["-m", __name__], variables, "/openapi.json", b"transfers", 1) as (url, _):
        yield url


def percentiles(waits: list[float]) -> dict[str, float]:
    """p50 and p99, in milliseconds."""
    ordered = sorted(waits)
    return {f"p{p}_ms": round(ordered[len(ordered) * p // 100] * 1000, 2) for p in (50, 99)}


class Transfer(BaseModel):
    source: int
    target: int
    amount: int


def _serve_baseline(location: str, port: int) -> None:
    """One asynchronous route, a connection for each client, and no middleware."""
    idle: asyncio.Queue[psycopg.AsyncConnection[Any]] = asyncio.Queue()

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        for _ in range(CALLERS):
            idle.put_nowait(await psycopg.AsyncConnection.connect(location, autocommit=True))
        yield

    app = FastAPI(lifespan=lifespan)

    @app.post("/transfers")
    async def transfer(asked: Transfer) -> dict[str, bool]:
        connection = await idle.get()
        await connection.execute(TRANSFER, dict(asked), prepare=True)
        idle.put_nowait(connection)
        return {"done": True}

    uvicorn.run(app, host=servers.LOOPBACK, port=port, log_level="warning", access_log=False)


if __name__ == "__main__":
    _serve_baseline(os.environ["DATABASE"], int(sys.argv[-1]))
