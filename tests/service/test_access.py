"""Every route against every kind of caller, and then whatever Schemathesis can think of."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from claimbook.ledger import credentials

WALLETS = {"funder", "bookkeeper", "agent", "rival", "verifier", "stranger", "ann"}
TOKENS = {"bot", "gateway", "boss", "funder's", "monitor"}
SIGNED_IN = WALLETS | TOKENS
ANYONE = SIGNED_IN | {"nobody", "revoked"}
READERS = SIGNED_IN - {"monitor"}
ALL_SCOPES = READERS - {"funder's"}
ADDRESSES = WALLETS | {"funder's"}
OVERSEERS = {"funder", "funder's", "bookkeeper", "ann"}
PARTIES = OVERSEERS | {"agent", "verifier"}
BUDGETED = {"bot", "gateway", "ann"}

JOB, DEPOSIT = "/api/allocations/{allocation}", "/api/deposits/{deposit}"
TERMS = {"beneficiary": "{agent}", "amount": "1", "deadline": "3d", "verifier": "{verifier}"}
TERMS |= {"silence": "pays", "reference": "table"}


def row(admitted, served=None, seeing=None, body=None, query=""):
    """Who has the scope, who is served, and who may know that the thing exists."""
    served = admitted if served is None else served
    return SimpleNamespace(
        admitted=admitted, served=served, seeing=seeing or served, body=body, query=query
    )


TABLE = {
    "GET /health": row(ANYONE),
    "GET /ready": row(ANYONE),
    "GET /metrics": row(ANYONE),
    "GET /api/about": row(ANYONE),
    "POST /api/challenges": row(ANYONE, body={"address": "{agent}"}),
    "POST /api/session": row(ANYONE, body="challenge"),
    "GET /api/session": row(SIGNED_IN),
    "DELETE /api/session": row(SIGNED_IN),
    "GET /api/readers": row(READERS),
    "PUT /api/readers/{reader}": row(WALLETS, {"funder"}, WALLETS),
    "DELETE /api/readers/{reader}": row(WALLETS),
    "GET /api/funders": row(READERS),
    "GET /api/deposits": row(READERS, query="?funder={funder}"),
    f"GET {DEPOSIT}": row(READERS, OVERSEERS),
    f"GET {DEPOSIT}/history": row(READERS, OVERSEERS),
    f"GET {DEPOSIT}/allocations": row(READERS, OVERSEERS),
    f"GET {DEPOSIT}/open": row(READERS, OVERSEERS),
    "GET /api/allocations": row(READERS),
    f"GET {JOB}": row(READERS, PARTIES),
    "GET /api/work": row(READERS, query="?address={agent}"),
    "GET /api/pending": row(READERS),
    f"GET {JOB}/agreement": row(READERS, PARTIES),
    f"PUT {JOB}/agreement": row(ALL_SCOPES, PARTIES & ALL_SCOPES, body="agreement"),
    f"GET {JOB}/result": row(READERS, PARTIES),
    f"PUT {JOB}/result": row(ALL_SCOPES, {"agent"}, PARTIES, {"reference": "the work"}),
    f"DELETE {JOB}/notes": row(ALL_SCOPES),
    "GET /api/statement": row(READERS, OVERSEERS, query="?deposit={deposit}"),
    "GET /api/statement/file": row(READERS, OVERSEERS, query="?deposit={deposit}"),
    "POST /api/plans/deposit": row(
        ADDRESSES,
        {"funder", "funder's"},
        ADDRESSES,
        {"token": "{usdc}", "amount": "1", "reference": "table"},
    ),
    "POST /api/plans/withdraw": row(
        READERS, {"funder", "funder's"}, OVERSEERS, {"deposit": "{deposit}"}
    ),
    "POST /api/plans/appoint": row(
        READERS, {"funder", "funder's"}, OVERSEERS, {"deposit": "{deposit}", "manager": None}
    ),
    "POST /api/plans/lock": row(
        ALL_SCOPES, {"funder"}, OVERSEERS, TERMS | {"deposit": "{deposit}"}
    ),
    "POST /api/plans/step": row(
        READERS,
        {"verifier"},
        PARTIES,
        {"allocation": "{allocation}", "step": "verdict", "amount": "all"},
    ),
    "POST /api/holds": row(
        ALL_SCOPES,
        {"bot", "gateway"},
        BUDGETED,
        {"type": "reserve", "budget": "#budget", "amount": "1", "seconds": 999},
    ),
    "POST /api/budgets": row(
        ALL_SCOPES, {"bot", "ann"}, BUDGETED, {"type": "narrow", "budget": "#budget", "calls": 99}
    ),
    f"POST {JOB}/budgets": row(ALL_SCOPES, set(), PARTIES, {"spender": "bot"}),
    "POST /api/mandates": row({"funder", "boss", "ann"}, body="mandate"),
    "GET /api/budgets": row(READERS),
    "GET /api/budgets/{budget}": row(READERS, BUDGETED),
    "GET /api/budgets/{budget}/children": row(READERS, BUDGETED),
    "GET /api/holds/{hold}": row(READERS, BUDGETED),
    "POST /api/budgets/{budget}/hires": row(ALL_SCOPES, set(), BUDGETED, TERMS),
    "POST /api/relay": row(ALL_SCOPES, body="call"),
    "GET /api/operations/{operation}": row(READERS, {"boss", "ann"}),
    "GET /api/status": row({"ann", "monitor"}),
    "GET /api/review": row({"ann"}),
    "POST /api/review": row({"ann"}, body={"way": "look"}),
}


@pytest.fixture(scope="module")
def scene(world):
    """Two payees on one deposit, a metered budget with a hold, a hire, and everyone's tokens."""
    tokens = {name: world.token(name)[1] for name in ("bot", "gateway", "boss")}
    tokens["funder's"] = world.token(world.funder, "read")[1]
    tokens["monitor"] = world.token("monitor", "metrics", kind="operator")[1]
    revoked, tokens["revoked"] = world.token(world.funder)
    with world.book.writing() as writer:
        credentials.revoke(writer, revoked, by="x", now=1)
    offers = world.terms("logo"), world.terms("rival", beneficiary=world.rival), world.terms("drop")
    job, rivals, dropped = world.lock(world.march, *offers)
    result = {"reference": "the work"}
    world.do("agent", "step", allocation=job.id, step="claim", result=result)
    world.remote("funder").keep_agreement(job)
    world.ask("funder", "PUT", f"/api/readers/{world.bookkeeper}")
    budget = world.grant("bot", "gateway")
    reserve = {"type": "reserve", "budget": budget, "amount": "1", "seconds": 999}
    hold = world.ask(tokens["bot"], "POST", "/api/holds", reserve).json()["position"]
    hiring = world.ask("funder", "POST", "/api/mandates", world.mandate("boss")).json()["position"]
    terms = world.terms("hired", beneficiary=world.gasless)
    hire = world.ask(tokens["boss"], "POST", f"/api/budgets/{hiring}/hires", terms).json()
    agent = world.client("agent")
    [call] = agent.sign(agent.plan.give_up(dropped))
    world.finalize()
    world.until(lambda: world.ask(None, "GET", "/ready").status == 200)
    real = {"deposit": world.march, "allocation": job.id, "budget": budget, "hold": hold}
    real |= {"operation": hire["operation"]["id"], "reader": world.arbiter}
    ghost = {"deposit": world.funder + "ab" * 12, "allocation": "0x" + "ab" * 32}
    ghost |= dict.fromkeys(("budget", "hold", "operation"), 10**9)
    bodies = {
        "challenge": lambda: world.challenge("stranger"),
        "agreement": lambda: job.model_dump(mode="json"),
        "mandate": lambda: world.mandate("boss"),
        "call": lambda: {"call": call.to_json()},
    }
    return SimpleNamespace(tokens=tokens, real=real, ghost=ghost, bodies=bodies, rivals=rivals)


def filled(value, names):
    if isinstance(value, dict):
        return {key: filled(each, names) for key, each in value.items()}
    if isinstance(value, str):
        return names[value[1:]] if value[0] == "#" else value.format_map(names)
    return value


def test_the_table_has_every_route(world):
    paths = world.get(None, "/openapi.json")["paths"]
    assert {f"{m.upper()} {path}" for path, methods in paths.items() for m in methods} == set(TABLE)


@pytest.mark.parametrize("route", TABLE)
def test_each_caller_gets_its_due(world, scene, route):
    due, (method, path) = TABLE[route], route.split()

    def ask(caller, ids):
        names = vars(world) | ids
        body = scene.bodies[due.body]() if isinstance(due.body, str) else filled(due.body, names)
        who = None if caller == "nobody" else scene.tokens.get(caller, caller)
        if route == "DELETE /api/session" and caller in SIGNED_IN:  # one that can be spared
            who = world.session(caller, world.url) if caller in WALLETS else world.token("x")[1]
        return world.ask(who, method, filled(path + due.query, names), body)

    # Erasing has a test of its own. Here it must leave the notes for the other rows.
    ids = scene.real | (scene.ghost if route.endswith("/notes") else {})
    for caller in sorted(ANYONE):
        answer = ask(caller, ids)
        if caller not in due.admitted:
            assert answer.status == (403 if caller in SIGNED_IN else 401), (caller, answer.data)
        elif caller in due.served:
            assert answer.status == 200, (caller, answer.data)
        elif caller in due.seeing:
            assert answer.status == 409, (caller, answer.data)
        else:
            absent = ask(caller, ids | scene.ghost)
            assert answer.status == 404, (caller, answer.data)
            assert (answer.status, answer.data) == (absent.status, absent.data)
            assert {**answer.headers, "date": ""} == {**absent.headers, "date": ""}


def test_lists_hold_only_what_the_caller_may_see(world, scene):
    world.finalize()
    world.lock(world.march, world.terms("fresh", beneficiary=world.rival))
    lists = {
        f"/api/deposits?funder={world.funder}": OVERSEERS,
        "/api/deposits": OVERSEERS - {"bookkeeper"},
        f"/api/work?address={world.agent}": {"agent", "ann"},
        "/api/allocations": {"agent", "rival"},
        "/api/pending": {"funder", "funder's", "rival", "verifier", "ann"},
        "/api/funders": {"bookkeeper"},
        "/api/readers": {"funder", "funder's"},
        "/api/budgets": {"bot", "gateway", "boss", "funder", "funder's", "ann"},
    }
    for path, due in lists.items():
        pages = {caller: world.get(scene.tokens.get(caller, caller), path) for caller in READERS}
        empty = {"items": [], "next": None}
        assert {caller for caller, page in pages.items() if page != empty} == due, path


def test_a_payee_sees_nothing_of_other_payees(world, scene):
    world.client("rival").claim(scene.rivals)
    world.client("verifier").verdict(scene.rivals, "all")
    world.finalize()
    paths = "/api/allocations", "/api/work", "/api/pending", f"/api/statement?payee={world.agent}"
    assert world.rival in json.dumps(world.get("rival", f"/api/statement?payee={world.rival}"))
    for path in paths:
        seen = json.dumps(world.get("agent", path)).lower()
        assert world.rival not in seen
        assert scene.rivals.id not in seen
    for query in f"?payee={world.rival}", f"?funder={world.funder}":
        assert world.ask("agent", "GET", f"/api/statement{query}").status == 404
    for path in "/api/statement", "/api/statement/file":
        assert [world.ask(who, "GET", path).status for who in ("agent", "ann")] == [403, 200]


def test_a_stranger_leaves_no_record(world, scene):
    reserve = {"type": "reserve", "budget": scene.real["budget"], "amount": "1", "seconds": 9}
    assert world.ask("stranger", "POST", "/api/holds", reserve).status == 404
    with world.book.reading() as store:
        assert not store.query("SELECT 1 FROM record WHERE actor = ?", world.stranger)


def test_schemathesis_finds_no_server_error(world, scene, tmp_path):
    real = scene.real | {"allocation": world.lock(world.march, world.terms("fuzzed"))[0].id}
    given = {f"path.{name}": value for name, value in real.items()}
    given |= {f"body.{name}": real[name] for name in ("deposit", "allocation", "budget", "hold")}
    settings = "".join(f'"{name}" = {json.dumps(value)}\n' for name, value in given.items())
    (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{settings}")
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis as s; s()", "run"]
    command += [f"{world.url}/openapi.json", "--checks", checks, "--seed", "1", "--no-color"]
    command += ["--phases", "fuzzing", "--max-examples", os.environ.get("FUZZ_EXAMPLES", "6")]
    command += ["--exclude-operation-id", "sign_out", "--suppress-health-check", "all"]
    command += ["--header", f"Authorization: Bearer {world.session('ann')}"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout[-6000:] + ran.stderr
    assert f"Tested: {len(TABLE) - 1}" in ran.stdout, ran.stdout
