"""The benchmark of the service, at a tiny size."""

import argparse

import pytest

from benchmarks import service, service_routes

TINY = {"small": 300, "events": 600, "rpc": None, "escrow": None, "database": "sqlite"}
TINY |= {"reads": 2, "writes": 2, "seconds": 0.1, "runs": 1}


@pytest.mark.usefixtures("postgres")
def test_every_route_is_timed():
    figures = service.measure(argparse.Namespace(**TINY))
    timed = figures["reads"] | figures["writes"]
    assert {name: each["requests"] for name, each in timed.items()} == dict.fromkeys(
        service_routes.CASES, 2
    )
    assert all(each["large"]["p99_ms"] >= each["large"]["p50_ms"] > 0 for each in timed.values())
    quiet = timed["statement_of_a_quiet_month"]["large"]["bytes"]
    assert timed["statement_of_a_funder"]["large"]["bytes"] > quiet + 5000


def test_a_route_that_is_not_timed_is_named():
    document = {"paths": {"/api/session": {"get": {}, "patch": {}}, "/api/new": {"get": {}}}}
    missing = service_routes.untimed(document, service_routes.CASES.values())
    assert missing == ["GET /api/new", "PATCH /api/session"]
