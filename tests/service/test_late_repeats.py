"""A repeat gets its first outcome, whatever has happened since. Or its client would ask twice."""

from types import SimpleNamespace

import pytest

from claimbook import Agreement, GasLimits, Sender, serving
from claimbook.bridge.parties import offers
from claimbook.service import drafts, once


def repeatable(world, who, path, body, key=None):
    headers = {"Idempotency_Key": key} if key else {}
    return lambda **options: world.ask(who, "POST", path, body, **headers | options)


def accepted(answer):
    assert answer.status == 200, answer.data
    return answer.json()


def decision(answer):
    return accepted(answer)["position"]


def hire_of(answer):
    hire = accepted(answer)
    return hire["job"], hire["hold"], hire["operation"]["id"]


def managed(world, reference):
    deposit = world.deposit(reference)
    world.client("funder").appoint(deposit, world.manager)
    world.finalize()
    return deposit


def hiring(world, spender, **changes):
    """A new hiring budget, and the path for its hires."""
    world.anvil.await_mining()  # of an earlier test's hire
    mandate = world.mandate(spender, **changes)
    budget = decision(world.ask("funder", "POST", "/api/mandates", mandate))
    return budget, f"/api/budgets/{budget}/hires"


def locked(world, job):
    job = Agreement(**job)
    world.until(lambda: world.client("agent").escrow.standing(job).state)
    world.finalize()
    return job


@pytest.mark.parametrize("key", ["late", None])
def test_a_hire_outlasts_its_job_its_budget_and_its_manager(world, key):
    deposit, boss = managed(world, f"hires {key}"), world.token("boss")[1]
    budget, path = hiring(world, "boss", deposit=deposit)
    ask = repeatable(world, boss, path, world.terms("late"), key)
    first = hire_of(ask())
    job = locked(world, first[0])
    world.client("agent").claim(job, "2")
    assert hire_of(ask()) == first
    world.client("verifier").verdict(job, "2")
    accepted(world.ask("funder", "POST", "/api/budgets", {"type": "revoke", "budget": budget}))
    world.client("funder").appoint(deposit, None)
    world.client("funder").withdraw(deposit)
    world.finalize()
    assert hire_of(ask()) == first


def test_a_hire_outlasts_the_sight_of_its_parent(world):
    [parent] = world.lock(world.march, world.terms("parent"))
    world.finalize()
    reader, (_, path) = f"/api/readers/{world.rival}", hiring(world, world.rival)
    accepted(world.ask("funder", "PUT", reader))
    ask = repeatable(world, "rival", path, world.terms("child", parent=parent.id), "child")
    first = hire_of(ask())
    accepted(world.ask("funder", "DELETE", reader))
    assert hire_of(ask()) == first
    assert world.ask("rival", "POST", path, world.terms("twin", parent=parent.id)).status == 404
    assert world.ask("rival", "POST", path, world.terms("child")).status == 409


def test_a_hire_outlasts_the_service_of_its_funder(world):
    def sender_for(bridge):
        limits = GasLimits(10**18)
        return Sender(
            world.book,
            bridge,
            world.keys["manager"],
            funders=[world.rival],
            limits=limits,
            keeper=False,
        )

    boss, (_, path) = world.token("boss")[1], hiring(world, "boss")
    ask = repeatable(world, boss, path, world.terms("served"))
    first = hire_of(ask())
    with serving(world.service(sender_for=sender_for)) as url:
        assert hire_of(ask(url=url)) == first
        assert world.ask(boss, "POST", path, world.terms("unserved"), url=url).status == 409


def test_a_hire_that_its_keyless_repeat_overtakes_is_the_same_hire(world, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.undo()
        job = drafts.draft(*arguments)
        repeats.append(hire_of(ask()))
        return job

    boss, (_, path), repeats = world.token("boss")[1], hiring(world, "boss"), []
    ask = repeatable(world, boss, path, world.terms("overtaken"))
    monkeypatch.setattr(drafts, "draft", overtaken)
    assert hire_of(ask()) == repeats[0] == hire_of(ask())


def test_so_is_one_whose_repeat_is_mined_while_it_is_drafted(world, monkeypatch):
    def overtaken():
        monkeypatch.undo()
        repeats.append(hire_of(ask()))
        locked(world, repeats[0][0])
        return offers.new_salt()

    boss, (_, path), repeats = world.token("boss")[1], hiring(world, "boss"), []
    ask = repeatable(world, boss, path, world.terms("mined"), "mined")
    monkeypatch.setattr(offers, "new_salt", overtaken)
    assert hire_of(ask()) == repeats[0]


def test_a_hire_whose_agreement_was_erased_is_said_to_stand(world):
    boss, (_, path) = world.token("boss")[1], hiring(world, "boss")
    ask = repeatable(world, boss, path, world.terms("erased"), "erased")
    job = locked(world, hire_of(ask())[0])
    accepted(world.ask("ann", "DELETE", f"/api/allocations/{job.id}/notes"))
    assert f"that reference is hired, as {job.id}" in ask().json()["detail"]


def test_a_lock_plan_outlasts_its_job_and_its_parent(world):
    deposit = world.deposit("plans")
    [parent] = world.lock(deposit, world.terms("above"))
    form = world.terms("below", deposit=deposit, parent=parent.id, deadline="2h")
    ask = repeatable(world, "funder", "/api/plans/lock", form, "plan")
    first = accepted(ask())["job"]
    world.do("funder", "lock", **form)
    for job in Agreement(**first), parent:
        world.client("agent").claim(job, "2")
        world.client("verifier").verdict(job, "2")
    world.client("funder").withdraw(deposit)
    world.wait(3 * 3600)
    world.finalize()
    again = accepted(ask())
    assert (again["job"], again["transactions"]) == (first, [])
    accepted(world.ask("funder", "DELETE", f"/api/allocations/{again['subject']}/notes"))
    assert f"is locked already, as {again['subject']}" in ask().json()["detail"]


def test_a_metering_budget_outlasts_the_claim_and_a_week(world, monkeypatch):
    [job] = world.lock(world.march, world.terms("metered"))
    world.finalize()
    path, form = f"/api/allocations/{job.id}/budgets", {"spender": "bot", "ceiling": "1"}
    ask = repeatable(world, "funder", path, form | {"expires": "9h"}, "metered")
    refused = repeatable(world, "funder", path, form | {"ceiling": "3"}, "too much")
    first, refusal = decision(ask()), refused().json()["receipt"]["position"]
    world.client("agent").claim(job, "1")
    world.finalize()
    assert (decision(ask()), refused().json()["receipt"]["position"]) == (first, refusal)
    assert b"claimed already" in ask(Idempotency_Key="another").data
    assert b"claimed already" in world.ask("funder", "POST", path, form).data
    later = once.time.time() + 2 * once.KEPT_SECONDS
    monkeypatch.setattr(once, "time", SimpleNamespace(time=lambda: later))
    assert decision(ask()) == first


def test_a_mandate_outlasts_its_manager(world):
    deposit = managed(world, "mandated")
    mandate = world.mandate("boss", deposit=deposit)
    ask = repeatable(world, "funder", "/api/mandates", mandate, "mandate")
    first = decision(ask())
    world.client("funder").appoint(deposit, None)
    world.finalize()
    assert decision(ask()) == first
    assert b"as the deposit's manager" in ask(Idempotency_Key="another").data
    forged = repeatable(world, "funder", "/api/mandates", mandate | {"calls": 1}, "mandate")
    assert b"not signed by" in forged().data
