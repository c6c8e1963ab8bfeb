"""Every write takes an Idempotency-Key, or stores nothing and lets one pass."""

import hashlib
from types import SimpleNamespace
from uuid import uuid4

import pytest

from claimbook.ledger import notes
from claimbook.service import drafts, once, sessions

TABLES = "session", "reply", "note", "reader", "credential", "budget", "hold", "operation"
JOB = "/api/allocations/{allocation}"
STORE_NOTHING = {
    "POST /api/challenges",
    *(f"POST /api/plans/{what}" for what in ("deposit", "withdraw", "appoint")),
}


def stored(world):
    """How many rows there are where a caller can add any."""
    with world.book.reading() as store:
        return {table: store.query(f"SELECT count(*) FROM {table}")[0][0] for table in TABLES}


def write(who, body=None, other=None, **ids):
    """A request, and what makes it another: fields of its body, or with none, other ids."""
    return SimpleNamespace(who=who, body=body, other=other, ids=ids)


def every_write(world):
    job, *dropped = world.lock(world.march, *map(world.terms, ("keyed", "drop 1", "drop 2")))
    world.finalize()
    budget, agent = world.grant(world.agent, "meter"), world.client("agent")
    hiring = world.ask("funder", "POST", "/api/mandates", world.mandate("boss")).json()["position"]
    calls = [{"call": agent.sign(agent.plan.give_up(each))[0].to_json()} for each in dropped]
    deposit, more = {"deposit": world.march}, {"amount": "3"}
    jobs, readers = (job.id, dropped[0].id), (world.bookkeeper, world.rival)
    claim = {"allocation": job.id, "step": "claim", "result": {"reference": "here"}}
    reserve = {"type": "reserve", "budget": budget, "amount": "1", "seconds": 999}
    return {
        "POST /api/challenges": write(None, {"address": world.agent}),
        "POST /api/session": write(None, world.challenge("agent"), world.challenge("agent")),
        "DELETE /api/session": write(world.session("agent", world.url)),
        "PUT /api/readers/{reader}": write("funder", reader=readers),
        "DELETE /api/readers/{reader}": write("funder", reader=readers),
        f"PUT {JOB}/agreement": write(
            "funder", *(each.model_dump(mode="json") for each in (job, dropped[0])), allocation=jobs
        ),
        f"PUT {JOB}/result": write("agent", {"reference": "there"}, allocation=jobs),
        f"DELETE {JOB}/notes": write("funder", allocation=jobs),
        "POST /api/plans/deposit": write("funder", {"token": world.usdc, "reference": "r"} | more),
        "POST /api/plans/withdraw": write("funder", deposit),
        "POST /api/plans/appoint": write("funder", deposit | {"manager": None}),
        "POST /api/plans/lock": write("funder", world.terms("drafted") | deposit, more),
        "POST /api/plans/step": write("agent", claim, {"amount": "1"}),
        "POST /api/holds": write("agent", reserve, more),
        "POST /api/budgets": write(
            "agent", {"type": "narrow", "budget": budget, "calls": 9}, {"calls": 8}
        ),
        f"POST {JOB}/budgets": write("funder", {"spender": "bot"}, allocation=jobs),
        "POST /api/mandates": write("funder", world.mandate("one"), world.mandate("another")),
        "POST /api/budgets/{budget}/hires": write(
            world.token("boss")[1],
            world.terms("hired"),
            {"reference": "b"},
            budget=(hiring, hiring),
        ),
        "POST /api/review": write("ann", {"way": "look"}, {"id": "1"}),
        "POST /api/relay": write("agent", *calls),
    }


def lasting(answer):
    """An answer, without what is meant to be fresh: a sender's progress, and a signature."""
    assert answer.status == 200, answer.data
    body = answer.json()
    if operation := body.get("operation") or ("transaction" in body and body):
        return operation["id"], body.get("job")
    return body.get("position") or body | {"relayable": None}


def test_every_write_in_the_openapi_document_keeps_the_rule(world):
    def ask(route, other=False):
        (method, path), it = route.split(), writes[route]
        body = it.body | it.other if other and it.other else it.body
        path = path.format_map({name: pair[other] for name, pair in it.ids.items()})
        return world.ask(it.who, method, path, body, Idempotency_Key=f"the key for {route}")

    declared = {
        f"{method.upper()} {path}": {each["name"] for each in operation.get("parameters", ())}
        for path, methods in world.get(None, "/openapi.json")["paths"].items()
        for method, operation in methods.items()
        if method != "get"
    }
    keyless = {route for route, names in declared.items() if "Idempotency-Key" not in names}
    writes = every_write(world)
    assert (writes.keys(), keyless) == (declared.keys(), STORE_NOTHING)
    for name in "funder", "agent", "ann":
        world.session(name)
    for route, it in writes.items():
        before, first, after = stored(world), lasting(ask(route)), stored(world)
        again = lasting(ask(route))
        assert stored(world) == after, route
        if route in STORE_NOTHING:
            assert after == before, route
            continue
        assert again == first, route
        if it.other or it.ids:
            refusal = ask(route, other=True)
            assert (refusal.status, b"already used" in refusal.data) == (409, True), route
            assert stored(world) == after, route


def test_a_sign_in_is_repeated_only_with_its_key_and_never_revives_a_session(either):
    def sign_in(**headers):
        return world.ask(None, "POST", "/api/session", signed, **headers)

    world, signed, key = either, either.challenge("rival"), str(uuid4())
    token = sign_in(Idempotency_Key=key).json()["token"]
    assert [sign_in().status, sign_in(Idempotency_Key=str(uuid4())).status] == [401, 401]
    copy = {"url": getattr(world, "other", None), "Host": world.url.removeprefix("http://")}
    assert sign_in(Idempotency_Key=key, **copy).json()["token"] == token

    with world.book.reading() as store:
        kept = str([store.query(f"SELECT * FROM {table}") for table in ("session", "reply")])
    nonce = signed["message"].partition("Nonce: ")[2].split()[0]
    assert hashlib.sha256(token.encode()).hexdigest() in kept
    for secret in token.removeprefix(sessions.SESSION_PREFIX), nonce[:32], signed["signature"][2:]:
        assert secret not in kept

    assert world.ask(token, "DELETE", "/api/session").status == 200
    assert sign_in(Idempotency_Key=key).status == 401


def test_a_seen_signature_and_a_key_that_could_be_guessed_give_no_token(world):
    def sign_in():
        return world.ask(None, "POST", "/api/session", signed, Idempotency_Key="1")

    signed = world.challenge("rival")
    token, guess = sign_in().json()["token"], sign_in()
    assert (guess.status, b"20 random characters" in guess.data) == (401, True)
    assert world.ask(token, "GET", "/api/session").status == 200


@pytest.mark.parametrize("kind", ["session", "token"])
def test_a_sign_outs_key_is_its_tokens_own(world, kind):
    def sign_out(token, **headers):
        return world.ask(token, "DELETE", "/api/session", **headers).status

    one, two = (
        world.session("rival", world.url) if kind == "session" else world.token("bot")[1]
        for _ in range(2)
    )
    assert [sign_out(one, Idempotency_Key=key) for key in ("out", "out", "new")] == [200, 200, 401]
    assert [sign_out(one), sign_out(None, Idempotency_Key="out")] == [401, 401]
    assert sign_out(two, Idempotency_Key="out") == 200
    assert [world.ask(each, "GET", "/api/session").status for each in (one, two)] == [401, 401]


def test_a_request_that_its_repeat_overtakes_gives_the_job_that_was_kept(world, monkeypatch):
    def ask():
        form = world.terms("overtaken", deposit=world.march)
        return world.ask("funder", "POST", "/api/plans/lock", form, Idempotency_Key="slow")

    def overtaken(*arguments):
        monkeypatch.undo()
        job = drafts.draft(*arguments)
        repeats.append(ask().json())
        return job

    repeats = []
    monkeypatch.setattr(drafts, "draft", overtaken)
    plan = ask().json()
    assert (plan["job"], plan["transactions"]) == (repeats[0]["job"], repeats[0]["transactions"])
    with world.book.writing() as writer:
        assert notes.erase(writer.store, plan["subject"], None, None)
    assert b"has been erased" in ask().data


def test_a_repeat_counts_a_duration_from_the_first_request(world, monkeypatch):
    def ask():
        form, path = {"spender": "bot", "expires": "2h"}, f"/api/allocations/{job.id}/budgets"
        return lasting(world.ask("funder", "POST", path, form, Idempotency_Key="2h"))

    [job] = world.lock(world.march, world.terms("metered"))
    world.finalize()
    first, later = ask(), once.time.time() + 600
    world.wait(600)
    world.look()
    monkeypatch.setattr(once, "time", SimpleNamespace(time=lambda: later))
    assert ask() == first
