"""What the benchmark asks of each route. Every write is a new one, never a repeat."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from benchmarks.served import RESULT, Served, Side, terms
from claimbook import Mandate
from claimbook.bridge.parties.times import DAY

PAGE = 20
"""Small enough that both books fill most pages."""


@dataclass
class Scene:
    """One of the two services, and what it has answered so far, by the name of each case."""

    served: Served
    side: Side
    answers: defaultdict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))


class Case(NamedTuple):
    """The `n`th request of a case comes from `body(scene, n)` and `ids(scene, n)`."""

    role: str | None
    """Whose token it bears."""
    request: str
    """The method, the path as the OpenAPI document has it, and any query."""
    body: Callable[[Scene, int], object] = lambda _scene, _n: None
    ids: Callable[[Scene, int], Mapping[str, object]] = lambda _scene, _n: {}
    most: int | None = None
    """A limit on its requests, for a route that waits on purpose."""

    @property
    def route(self) -> str:
        """Without the query."""
        return self.request.partition("?")[0]


def untimed(document: Mapping[str, Any], cases: Iterable[Case]) -> list[str]:
    """The routes of an OpenAPI document that none of these cases asks."""
    paths = document["paths"].items()
    routes = {f"{method.upper()} {path}" for path, methods in paths for method in methods}
    return sorted(routes - {case.route for case in cases})


def _form(**fields: object) -> Callable[[Scene, int], object]:
    """A body whose strings are filled in from the ids."""
    return lambda scene, n: {
        name: value.format(n=n, **scene.served.ids) if isinstance(value, str) else value
        for name, value in fields.items()
    }


def _job(scene: Scene, n: int) -> dict[str, object]:
    return {"allocation": scene.side.jobs[n].id}


def _claimed(scene: Scene, _n: int) -> dict[str, object]:
    return {"allocation": scene.side.claimed.id}


def _session(scene: Scene, n: int) -> dict[str, object]:
    return {"bearer": scene.answers["sign_in"][n]["token"]}


def _reader(scene: Scene, n: int) -> dict[str, object]:
    return _session(scene, 0) | {"reader": f"0x{n + 1:040x}"}


def _signed_in(scene: Scene, n: int) -> object:
    message = scene.answers["challenge"][n]["message"]
    return {"message": message, "signature": scene.side.key("owner").signer.sign(message)}


def _reserve(scene: Scene, _n: int) -> object:
    return {"type": "reserve", "budget": scene.served.ids["budget"], "amount": "1", "seconds": DAY}


def _grant(scene: Scene, n: int) -> object:
    limits = {"asset": scene.served.ids["asset"], "ceiling": "9", "expires": int(time.time()) + DAY}
    return {"type": "grant", "spender": f"spender-{n}", "meter": f"meter-{n}", **limits}


def _mandate(scene: Scene, _n: int) -> object:
    ids, side = scene.served.ids, scene.side
    mandate = Mandate(
        book=scene.answers["about"][0]["book"],
        chain=ids["chain"],
        escrow=side.escrow,
        deposit=ids["own"],
        spender="spender",
        ceiling=10**9,
        expires=int(time.time()) + 60 * DAY,
        verifiers=(ids["verifier"],),
        longest_job=60 * DAY,
    )
    return mandate.signed(side.key("owner")).model_dump(mode="json")


def _signed_claim(scene: Scene, n: int) -> object:
    agent = scene.side.agent
    [call] = agent.sign(agent.plan.claim(scene.side.jobs[n]))
    return {"call": call.to_json()}


_JOB, _DEPOSIT = "/api/allocations/{allocation}", "/api/deposits/{deposit}"
_STATEMENT, _LIMIT = "GET /api/statement/file?format=json&", f"?limit={PAGE}"
_PAGES = f"GET /api/statement{_LIMIT}"

CASES = {
    "about": Case(None, "GET /api/about"),
    "identity": Case("funder", "GET /api/session"),
    "deposits": Case("funder", f"GET /api/deposits{_LIMIT}"),
    "deposit": Case("funder", f"GET {_DEPOSIT}"),
    "deposit_history": Case("funder", f"GET {_DEPOSIT}/history{_LIMIT}"),
    "deposit_allocations": Case("funder", f"GET {_DEPOSIT}/allocations{_LIMIT}"),
    "deposit_open": Case("funder", f"GET {_DEPOSIT}/open{_LIMIT}"),
    "allocations": Case("payee", f"GET /api/allocations{_LIMIT}"),
    "allocation": Case("funder", f"GET {_JOB}"),
    "work_of_a_payee": Case("payee", f"GET /api/work{_LIMIT}"),
    "work_of_a_funder": Case("funder", f"GET /api/work{_LIMIT}"),
    "pending": Case("funder", "GET /api/pending"),
    "readers": Case("funder", "GET /api/readers"),
    "funders": Case("funder", "GET /api/funders"),
    # Each shows the same entries on both books. All but the first come after the whole history.
    "statement_of_a_deposit": Case("operator", _STATEMENT + "deposit={first}"),
    "statement_of_a_funder": Case("funder", _STATEMENT + "funder={funder}&from={day}"),
    "statement_of_a_payee": Case("payee", _STATEMENT + "payee={payee}&from={day}"),
    "statement_of_the_book": Case("operator", _STATEMENT + "from={day}"),
    "statement_of_a_quiet_month": Case("funder", _STATEMENT + "funder={funder}&month=2099-01"),
    "first_page_of_a_statement": Case("funder", _PAGES + "&funder={funder}"),
    "first_page_of_the_last_days": Case("operator", _PAGES + "&from={day}"),
    "deep_page_of_a_statement": Case(
        "operator",
        _PAGES + "&after={after}",
        ids=lambda s, _n: {"after": s.answers["first_page_of_the_last_days"][0]["next"]},
    ),
    "budgets": Case("meter", "GET /api/budgets"),
    "budget": Case("meter", "GET /api/budgets/{budget}"),
    "budget_children": Case("meter", "GET /api/budgets/{budget}/children"),
    "hold": Case("meter", "GET /api/holds/{hold}"),
    "review": Case("operator", f"GET /api/review{_LIMIT}"),
    "status": Case("operator", "GET /api/status"),
    "metrics": Case("operator", "GET /metrics"),
    "ready": Case(None, "GET /ready"),
    "health": Case(None, "GET /health"),
    # From here on, a case may need what one before it did.
    "challenge": Case(None, "POST /api/challenges", _form(address="{owner}")),
    "sign_in": Case(None, "POST /api/session", _signed_in),
    "add_reader": Case(None, "PUT /api/readers/{reader}", ids=_reader),
    "remove_reader": Case(None, "DELETE /api/readers/{reader}", ids=_reader),
    "sign_out": Case(None, "DELETE /api/session", ids=_session, most=12),
    "keep_agreement": Case(
        "owner", f"PUT {_JOB}/agreement", lambda s, n: s.side.jobs[n].model_dump(mode="json"), _job
    ),
    "keep_result": Case(
        "agent",
        f"PUT {_JOB}/result",
        _form(reference=RESULT),
        lambda s, n: _job(s, n) if n else _claimed(s, n),
    ),
    "agreement": Case("agent", f"GET {_JOB}/agreement", ids=lambda s, _n: _job(s, 0)),
    "result": Case("owner", f"GET {_JOB}/result", ids=_claimed),
    "erase_notes": Case("owner", f"DELETE {_JOB}/notes", ids=_job),
    "plan_deposit": Case(
        "owner",
        "POST /api/plans/deposit",
        lambda s, n: {
            **{name: s.served.ids[name] for name in ("chain", "token")},
            "escrow": s.side.escrow,
            "amount": "1",
            "reference": f"planned {n}",
        },
    ),
    "plan_withdraw": Case("owner", "POST /api/plans/withdraw", _form(deposit="{own}")),
    "plan_appoint": Case("owner", "POST /api/plans/appoint", _form(deposit="{own}", manager=None)),
    "plan_lock": Case(
        "owner",
        "POST /api/plans/lock",
        lambda s, n: terms(s.served.ids, f"planned {n}") | {"deposit": s.served.ids["own"]},
    ),
    "plan_step": Case("agent", "POST /api/plans/step", lambda s, n: _job(s, n) | {"step": "claim"}),
    "reserve": Case("meter", "POST /api/holds", _reserve),
    "grant": Case("operator", "POST /api/budgets", _grant),
    "bind_budget": Case("owner", f"POST {_JOB}/budgets", _form(spender="spender"), _job),
    "mandate": Case("owner", "POST /api/mandates", _mandate),
    "look_again": Case("operator", "POST /api/review", _form(way="look")),
    "hire": Case(
        "spender",
        "POST /api/budgets/{budget}/hires",
        lambda s, n: terms(s.served.ids, f"hired {n}"),
        lambda s, n: {"budget": s.answers["mandate"][n]["position"]},
    ),
    "relay": Case("agent", "POST /api/relay", _signed_claim),
    "operation": Case(
        "spender",
        "GET /api/operations/{operation}",
        ids=lambda s, _n: {"operation": s.answers["hire"][0]["operation"]["id"]},
    ),
}
"""In the order in which they are timed."""
