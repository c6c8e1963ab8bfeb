"""Each feature, as a caller of the service asks for it: over HTTP, over MCP and on the page."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import urllib3
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from playwright.sync_api import sync_playwright

from benchmarks.features import Case, Uses
from benchmarks.runs import CLAIMBOOK
from benchmarks.shaping import AGENT_SECRET, FUNDER

ROUTES = {
    "deposits": ("funder", "/api/deposits?limit={page}"),
    "show a deposit": ("funder", "/api/deposits/{deposit}"),
    "a deposit's history": ("funder", "/api/deposits/{deposit}/history?limit={page}"),
    "a deposit's jobs": ("funder", "/api/deposits/{deposit}/allocations?limit={page}"),
    "a deposit's open jobs": ("funder", "/api/deposits/{deposit}/open?limit={page}"),
    "an agent's jobs": ("agent", "/api/allocations?limit={page}"),
    "show a job": ("agent", "/api/allocations/{allocation}"),
    "work, a page": ("agent", "/api/work?limit={page}"),
    "work, a funder's page": ("funder", "/api/work?limit={page}"),
    "review": ("operator", "/api/review?limit={page}"),
    "statement, a quiet month": ("funder", "/api/statement?funder={funder}&month=2099-01"),
    "show a budget": ("agent", "/api/budgets/{budget}"),
    "status": ("operator", "/api/status"),
    "metrics": ("operator", "/metrics"),
}


@contextmanager
def over_http(case: Case, url: str) -> Iterator[Uses]:
    """The lists, a deposit's page, the operator's routes, and a hold."""

    def ask(role: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {case.tokens[role]}", "Idempotency-Key": _fresh()}
        target, method = url + case.words(path)[0], "POST" if body else "GET"
        answer = urllib3.request(method, target, json=body, headers=headers, timeout=600)
        if answer.status != 200:
            raise SystemExit(f"error: {path} answered {answer.status}: {answer.data[:200]!r}")
        return answer

    def hold() -> None:
        post = partial(ask, "meter", "/api/holds")
        reserve = {"type": "reserve", "budget": case.ids["budget"], "amount": "2", "seconds": 600}
        held = post(reserve).json()["position"]
        post({"type": "dispatch", "hold": held})
        post({"type": "reconcile", "hold": held, "cost": "1"})

    yield {**{name: partial(ask, *route) for name, route in ROUTES.items()}, "a hold": hold}


@contextmanager
def over_mcp(case: Case, url: str) -> Iterator[Uses]:
    """An agent's tools."""
    options = ["--rpc", case.chain.url, "--escrow", case.chain.escrow, "--service", url]
    variables = {"CLAIMBOOK_KEY": AGENT_SECRET, "CLAIMBOOK_ACCESS_TOKEN": case.tokens["agent"]}
    server = StdioServerParameters(
        command=sys.executable,
        args=[*CLAIMBOOK[1:], "mcp", *options],
        env=variables,
        cwd=case.folder,
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):

        def call(tool: str, **arguments: object) -> None:
            if (result := portal.call(client.call_tool, tool, arguments)).is_error:
                raise SystemExit(f"error: {tool} answered {result.content}")

        budget = case.ids["budget"]
        yield {
            "work, a page": partial(call, "list_work"),
            "show a budget": partial(call, "show_budget", budget=budget),
            "a hold": lambda: call("reserve", budget=budget, amount="1", request_key=_fresh()),
        }


@contextmanager
def on_the_page(case: Case, url: str) -> Iterator[Uses]:
    """From a signed-in funder's load to the view's heading. Without Chromium, nothing."""
    if not (chromium := shutil.which("chromium")):
        yield {}
        return
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        session = {"token": case.tokens["funder"], "address": FUNDER}
        tab.goto(url)
        tab.evaluate("s => sessionStorage.setItem('claimbook.session', JSON.stringify(s))", session)

        def load(place: str, heading: str) -> None:
            tab.goto("about:blank")
            tab.goto(url + case.words(place)[0])
            tab.locator("h1", has_text=heading).wait_for()

        views = {
            "the first view": ("/", "Overview"),
            "show a deposit": ("/#/deposits/{deposit}", "Deposit"),
        }
        yield {name: partial(load, *view) for name, view in views.items()}


def _fresh() -> str:
    return os.urandom(8).hex()
