"""Each route's p50 and p99 on a small book and a large one, and holds over HTTP.

One client asks the two books in turn. It reads as the funder of the deposit with the most open
allocations, and as the beneficiary with the most allocations. Each book also follows a small side
chain, on which plans, notes, hires and relayed steps take place, so the played chains never change.
"""

import argparse
import secrets
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from typing import Any

import urllib3

import servers
from benchmarks import chains, service_holds
from benchmarks.served import served, side_chain
from benchmarks.service_holds import percentiles
from benchmarks.service_routes import CASES, Case, Scene, untimed

WARM_UP = {"reads": 10, "writes": 2}
"""How many more requests come first, and are not counted."""
_MOST_RETRIES = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    chains.add_arguments(parser, 1_000_000)
    parser.add_argument("--small", type=int, default=10_000, metavar="N", help="events (10,000)")
    parser.add_argument("--database", choices=("postgres", "sqlite"), default="postgres")
    parser.add_argument("--reads", type=int, default=200, metavar="N", help="of each GET (200)")
    parser.add_argument("--writes", type=int, default=100, metavar="N", help="of each other (100)")
    parser.add_argument("--seconds", type=float, default=3, help="the length of a turn (3)")
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="turns of each side (5)")


def measure(arguments: argparse.Namespace) -> dict[str, object]:
    if min(arguments.runs, arguments.reads, arguments.writes) < 1 or not arguments.seconds > 0:
        raise SystemExit("error: --runs, --reads, --writes and --seconds must be above 0")
    with ExitStack() as stack:
        postgres = stack.enter_context(servers.postgres())
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        small = stack.enter_context(chains.played(arguments.small))
        with (
            served(small, postgres.new_database()) as ours,
            service_holds.bare_route(postgres) as bare,
        ):
            document = urllib3.request("GET", f"{ours.url}/openapi.json").json()
            if missing := untimed(document, CASES.values()):
                raise SystemExit(f"error: nothing times {', '.join(missing)}")
            holds = service_holds.compared(ours, bare, arguments.seconds, arguments.runs)
        large = stack.enter_context(
            chains.chosen(arguments.events, arguments.rpc, arguments.escrow)
        )
        scenes = {}
        for name, chain in ("small", small), ("large", large):
            on_file = arguments.database == "sqlite"
            location = f"{folder}/{name}.db" if on_file else postgres.new_database()
            side = stack.enter_context(side_chain(chain, arguments.writes + WARM_UP["writes"]))
            scenes[name] = Scene(stack.enter_context(served(chain, location, side)), side)
        timed: dict[str, dict[str, Any]] = {kind: {} for kind in WARM_UP}
        for name, case in CASES.items():
            print(f"Timing {name}", file=sys.stderr)
            kind = "reads" if case.route.startswith("GET") else "writes"
            timed[kind][name] = _timed(scenes, name, vars(arguments)[kind], WARM_UP[kind])
    read, write = (max(each, key=lambda name: each[name]["ratio"]) for each in timed.values())
    return {
        "read_ratio": timed["reads"][read]["ratio"],
        "worst_read": read,
        "write_ratio": timed["writes"][write]["ratio"],
        "worst_write": write,
        **holds,
        "database": arguments.database,
        "events": {"small": small.events, "large": large.events},
        "routes": len({case.route for case in CASES.values()}),
        **timed,
    }


def _timed(scenes: dict[str, Scene], name: str, count: int, warm_up: int) -> dict[str, Any]:
    case, sizes = CASES[name], {}
    waits: dict[str, list[float]] = {book: [] for book in scenes}
    for n in range(min(warm_up + count, case.most or sys.maxsize)):
        for book in sorted(scenes, reverse=n % 2 == 1):  # neither is always first
            wait, answer = _ask(scenes[book], case, n)
            if "json" in answer.headers["content-type"] and (n == 0 or case.route[:3] != "GET"):
                scenes[book].answers[name].append(answer.json())
            if n >= warm_up:
                waits[book].append(wait)
                sizes[book] = len(answer.data)
    return {
        "route": case.route,
        "requests": len(waits["large"]),
        "ratio": round(statistics.median(waits["large"]) / statistics.median(waits["small"]), 2),
        **{book: percentiles(each) | {"bytes": sizes[book]} for book, each in waits.items()},
    }


def _ask(scene: Scene, case: Case, n: int) -> tuple[float, urllib3.BaseHTTPResponse]:
    """One request, which must succeed. The limit on callers with no token is waited out."""
    ids = {"bearer": scene.served.tokens.get(case.role or ""), **scene.served.ids}
    ids |= case.ids(scene, n)
    method, path = case.request.format_map(ids).split()
    headers = {"Authorization": f"Bearer {ids['bearer']}"} if ids["bearer"] else {}
    if method != "GET":
        headers["Idempotency-Key"] = secrets.token_hex(8)
    url, body = scene.served.url + path, case.body(scene, n)
    for _ in range(_MOST_RETRIES):
        started = time.perf_counter()
        answer = urllib3.request(method, url, json=body, headers=headers, retries=False, timeout=60)
        if answer.status == 200:
            return time.perf_counter() - started, answer
        if answer.status != 429:
            break
        time.sleep(1)
    raise SystemExit(f"error: {case.request} answered {answer.status}: {answer.data[:300]!r}")
