"""What a wallet that the operator never heard of gets for a deposit of its own: little."""

from dataclasses import replace

import pytest

from claimbook import Mandate, Offer, serving
from claimbook.service.limits import BYTES_A_WRITE, Rate, RateLimits
from claimbook.service.routes import statements


@pytest.fixture(scope="module")
def own(world):
    """A stranger's job for itself, on a deposit of which it has made the sender manager."""
    world.poke(world.usdc, "mint", world.stranger, 10**7)
    stranger = world.client("stranger")
    deposit = stranger.deposit(world.usdc, "10", reference="own").id
    stranger.appoint(deposit, world.manager)
    job = stranger.lock(deposit, Offer(**world.terms("own", beneficiary=world.stranger)))
    world.finalize()
    return job


def test_it_starts_no_budget_without_a_token(world, own):
    mandate = Mandate(**world.mandate("boss") | {"deposit": own.deposit})
    starts = {
        f"/api/allocations/{own.id}/budgets": {"spender": "bot"},
        "/api/mandates": mandate.signed(world.keys["stranger"]).model_dump(mode="json"),
    }
    for caller, status in ("stranger", 403), (world.token(world.stranger)[1], 200):
        for path, body in starts.items():
            assert world.ask(caller, "POST", path, body).status == status

    [served] = world.lock(world.march, world.terms("served"))
    world.finalize()
    path = f"/api/allocations/{served.id}/budgets"
    assert world.ask("agent", "POST", path, {"spender": "bot"}).status == 200


def test_it_writes_only_so_much(world, own):
    def write(caller, method, path, body=None):
        return world.ask(caller, method, f"/api/{path}", body, url=url).status

    [job] = world.lock(world.march, world.terms("noted"))
    with serving(world.service(limits=RateLimits(a_stranger=Rate(0.001, 4)))) as url:
        draft = world.terms("long", deposit=own.deposit, task="x" * 2 * BYTES_A_WRITE)
        assert write("stranger", "POST", "plans/lock", draft) == 200
        reader = f"readers/{world.bookkeeper}"
        assert [write("stranger", method, reader) for method in ("PUT", "DELETE")] == [200, 429]
        assert write("rival", "DELETE", f"allocations/{own.id}/notes") == 429
        assert write("funder", "PUT", reader) == 200
        assert write("agent", "PUT", f"allocations/{job.id}/result", {"reference": "r"}) == 200
        assert write(world.token(world.stranger)[1], "POST", "plans/lock", draft) == 200


def test_its_statements_leave_a_turn_for_others(world):
    def status(name):
        return world.ask(name, "GET", f"/api/statement?payee={getattr(world, name)}").status

    with statements._STRANGERS_TURN, statements._TURNS:  # as while a stranger's is being made
        assert list(map(status, ("rival", "funder", "ann"))) == [503, 200, 200]
    assert status("rival") == 200


def test_it_spends_no_gas_on_jobs_that_it_cannot_see(world):
    [due] = world.lock(world.march, world.terms("due", deadline="2h"))
    world.anvil.call("evm_increaseTime", 3 * 3600)
    world.finalize()
    [call] = world.client("agent").plan.expire(due)
    made_up = call.jobs[0]._replace(ref="0x" + "ab" * 32)
    terms, [move] = call.arguments
    padded = replace(call, arguments=(terms, (move, move._replace(job=made_up))))
    for caller, sent, status in (
        ("stranger", call, 404),
        ("agent", padded, 404),
        ("agent", call, 200),
    ):
        assert world.ask(caller, "POST", "/api/relay", {"call": sent.to_json()}).status == status
