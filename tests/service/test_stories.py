"""What wallets, agents and operators do through the API, on both databases."""

import json

import pytest

from claimbook import Agreement, Denied, Refused, Remote, reconcile, work
from claimbook.bridge.reads.shapes import AllocationView, DepositView, EventView, Moment
from claimbook.service.forms import OfferForm
from worlds import USDC


def totals(paid=0, refunded=0, locked=0, free=0):
    terms = {"paid": paid, "refunded": refunded, "locked": locked, "free": free}
    return {k: str(int(v * USDC)) for k, v in (terms | {"deposited": sum(terms.values())}).items()}


def steps(world, name, job):
    return next((each.steps for each in world.remote(name).work() if each.id == job), None)


def test_a_job_from_typed_words_to_a_ruling(either):
    world = either
    deposit = world.do("funder", "deposit", token=world.usdc, amount="20", reference="a")["subject"]
    terms = world.terms("logo", amount="12.50", arbiter=world.arbiter, deposit=deposit, task="Draw")
    first = world.plan("funder", "lock", **terms)
    job = Agreement(**world.do("funder", "lock", **terms)["job"])
    assert job == Agreement(**first["job"]) == world.remote("agent").agreement(job.id)
    assert world.plan("funder", "lock", **terms)["transactions"] == []
    assert world.get("funder", f"/api/deposits/{deposit}")["expected"] == totals(0, 0, 12.5, 7.5)
    assert steps(world, "agent", job.id) == ["claim", "give_up"]
    assert steps(world, "verifier", job.id) is None

    result = {"reference": "file:///etc/hostname"}
    world.do("agent", "step", allocation=job.id, step="claim", amount="10", result=result)
    assert steps(world, "verifier", job.id) == ["verdict"]
    kept = world.get("verifier", f"/api/allocations/{job.id}/result")
    assert kept["reference"] == result["reference"]
    world.do("verifier", "step", allocation=job.id, step="verdict", amount="none")
    for _ in "pending", "final":
        assert steps(world, "funder", job.id) == steps(world, "agent", job.id) == ["dispute"]
        assert steps(world, "verifier", job.id) is None
        world.finalize()
    world.do("agent", "step", allocation=job.id, step="dispute")
    shown = world.remote("arbiter").allocation(job.id)
    assert (shown.state, shown.booked_state, shown.claim) == ("disputed", "decided", 10 * USDC)
    assert [event.final for event in shown.events] == [True, True, True, False]
    world.finalize()
    assert steps(world, "arbiter", job.id) == ["rule"]
    assert steps(world, "funder", job.id) is None
    world.do("arbiter", "step", allocation=job.id, step="rule", amount="all")
    world.do("funder", "withdraw", deposit=deposit)
    shown = world.get("funder", f"/api/deposits/{deposit}")
    assert (shown["booked"], shown["expected"]) == (totals(0, 0, 12.5, 7.5), totals(10, 10))
    world.finalize()

    moments = list(world.remote("funder").each(f"/api/deposits/{deposit}/history", Moment, limit=2))
    assert [each.totals.model_dump(mode="json") for each in moments] == [
        *(totals(10, 10), totals(10, 2.5, 0, 7.5)),
        *[totals(0, 0, 12.5, 7.5)] * 4,
        totals(free=20),
    ]
    statement = world.ask("funder", "GET", f"/api/statement/file?deposit={deposit}")
    assert "logo" in statement.data.decode()
    assert not world.ask("stranger", "DELETE", f"/api/allocations/{job.id}/notes").json()["changed"]
    assert world.ask("funder", "DELETE", f"/api/allocations/{job.id}/notes").json()["changed"]
    assert world.ask("agent", "GET", f"/api/allocations/{job.id}/agreement").status == 404
    assert not list(world.folder.glob("logo*"))
    assert reconcile(world.book, world.node).findings == []


def test_pages_join_the_book_and_what_is_not_final(either):
    world, deposit = either, either.deposit("pages")
    offers = [
        world.terms(f"p{n}", deadline=f"{hours}h", beneficiary=world.rival)
        for n, hours in enumerate((9, 5, 7, 6, 8))
    ]
    jobs = world.lock(deposit, *offers[:3])
    world.finalize()
    newest = world.deposit("newest")
    world.finalize()
    jobs += world.lock(deposit, *offers[3:])
    world.client("rival").give_up(jobs[1])
    world.look()

    def listed(name, path, item=AllocationView):
        return [each.id for each in world.remote(name).each(path, item, limit=2)]

    by_deadline, by_age = [jobs[n].id for n in (3, 2, 4, 0)], [job.id for job in reversed(jobs)]
    assert listed("rival", "/api/work") == by_deadline
    assert [each.id for each in work(world.book, world.node, world.rival)] == by_deadline
    assert listed("funder", f"/api/deposits/{deposit}/open") == by_deadline
    assert listed("funder", f"/api/deposits/{deposit}/allocations") == by_age
    assert listed("rival", "/api/allocations") == by_age
    assert listed("funder", "/api/deposits", DepositView)[:2] == [newest, deposit]
    assert listed("manager", "/api/deposits", DepositView) == [world.march]


def test_a_list_goes_on_from_where_it_was_though_that_has_become_final(either):
    world, deposits = either, [either.deposit(f"between {n}") for n in range(3)]
    offers = (world.terms(f"b{n}", beneficiary=world.bookkeeper) for n in range(4))
    jobs = [job.id for job in world.lock(deposits[0], *offers)]
    lists = {
        ("funder", "deposits"): deposits[::-1],
        ("funder", f"deposits/{deposits[0]}/allocations"): jobs[::-1],
        ("funder", f"deposits/{deposits[0]}/open"): jobs,
        ("bookkeeper", "allocations"): jobs[::-1],
        ("bookkeeper", "work"): jobs,
    }
    ended = {(who, path): world.get(who, f"/api/{path}?limit=2")["next"] for who, path in lists}
    world.finalize()
    for (who, path), ids in lists.items():
        rest = world.get(who, f"/api/{path}?limit={len(ids) - 2}&after={ended[who, path]}")
        assert [each["id"] for each in rest["items"]] == ids[2:], path


def test_a_reorg_takes_back_what_was_shown_as_pending(world):
    world.finalize()
    snapshot = world.anvil.call("evm_snapshot")
    [lost] = world.lock(world.march, world.terms("lost"))
    assert steps(world, "agent", lost.id)
    world.anvil.call("evm_revert", snapshot)
    [kept] = world.lock(world.march, world.terms("kept"))
    [event] = world.get("agent", "/api/pending")["items"]
    assert event["allocation"] == kept.id


def test_what_is_not_final_is_paged_and_can_be_one_deposits(world):
    def listed(name, **query):
        events = world.remote(name).each("/api/pending", EventView, limit=2, **query)
        return [event.allocation or event.deposit for event in events]

    world.finalize()
    quiet = world.deposit("quiet")
    jobs = world.lock(world.march, *(world.terms(f"busy {n}") for n in range(4)))
    assert listed("funder") == [*(job.id for job in reversed(jobs)), quiet]
    assert listed("funder", deposit=quiet) == [quiet]
    assert listed("agent", deposit=quiet) == listed("stranger", deposit=world.march) == []


def test_a_failed_payout_is_work_and_is_up_for_review(either):
    world = either
    [job] = world.lock(world.march, world.terms("blocked", beneficiary=world.bookkeeper))
    world.client("bookkeeper").claim(job)
    world.poke(world.usdc, "setBlocked", world.bookkeeper, True)
    world.client("verifier").verdict(job, "all")
    world.anvil.call("evm_increaseTime", 2)
    world.poke(world.usdc, "setBlocked", world.bookkeeper, False)
    world.finalize()
    assert steps(world, "bookkeeper", job.id) == ["collect"]
    [item] = world.get("ann", "/api/review")["items"]
    assert world.get("ann", "/api/status")["oldest_open"] == item["since"]
    assert world.ask("ann", "POST", "/api/review", {"way": "collect", "id": job.id}).status == 200
    world.until(lambda: not world.client("agent").escrow.standing(job).owed)
    world.finalize()
    shown = world.remote("bookkeeper").allocation(job.id)
    assert [event.kind for event in shown.events] == ["locked", "claimed", "settled", "collected"]
    assert (shown.owed, shown.award, shown.deadline) == ({}, 2 * USDC, None)


def test_an_agent_with_no_ether_works_through_the_commands(world, monkeypatch, claimbook):
    def run(*words):
        return claimbook(*words, status=0).out

    [job] = world.lock(world.march, world.terms("free", beneficiary=world.gasless))
    [file] = world.folder.glob("free-*")
    monkeypatch.setenv("CLAIMBOOK_KEY", world.secrets["gasless"])
    assert "As beneficiary: claim, give up" in run("work", "--service", world.url)
    assert "claimed 2" in run("claim", file, "--rpc", world.anvil.url, "--relay", world.url)
    listed = json.loads(run("work", "--book", world.location, "--rpc", world.anvil.url, "--json"))
    assert [(each["id"], each["state"]) for each in listed["work"]] == [(job.id, "claimed")]

    issue = "token", "issue", world.gasless, "--book", world.location, "--json"
    assert "not one of the book's operators" in claimbook(*issue, status=1).err
    monkeypatch.setenv("CLAIMBOOK_KEY", world.secrets["ann"])
    made = json.loads(run(*issue))
    assert world.get(made["token"], "/api/session")["scopes"] == ["read"]
    monkeypatch.delenv("CLAIMBOOK_KEY")
    monkeypatch.setenv("CLAIMBOOK_BOOK_KEY", world.secrets["notary"])
    run("token", "revoke", made["id"], "--book", world.location)
    assert world.ask(made["token"], "GET", "/api/session").status == 401
    assert "revoked" in run("token", "list", "--book", world.location)
    with world.book.reading() as store:
        select = "SELECT actor FROM record WHERE position >= ? AND kind LIKE ? ORDER BY position"
        assert store.query(select, made["id"], "token%") == [(world.ann,), (world.notary,)]


def test_a_wallet_signs_a_plan_for_the_relay(world):
    plan = world.plan("funder", "deposit", token=world.usdc, amount="3", reference="signed")
    [relayable] = plan["relayable"]
    relayable["call"]["consent"]["signature"] = world.keys["funder"].sign(relayable["typed_data"])
    assert world.ask("funder", "POST", "/api/relay", {"call": relayable["call"]}).status == 200
    world.until(lambda: world.client("funder").escrow.find_deposit(plan["subject"]))


def test_the_meters_block_over_http(either):
    world, budget = either, either.grant("bot", "gateway", 2 * USDC)
    remote = Remote(world.url, token=world.token("gateway", "read", "hold")[1])
    meter = remote.meter(budget)
    with meter.call("0.80") as call:
        call.cost("0.21")
    call.receipts[-1].check(world.notary)
    with pytest.raises(TimeoutError), meter.call("0.80"):
        raise TimeoutError
    with pytest.raises(Denied, match="too little") as denial, meter.call("1"):
        pass
    denial.value.decision.check(world.notary)
    shown = remote.budget(budget)
    assert (shown.committed, shown.released, shown.retained) == (210_000, 590_000, 800_000)

    [item] = [each for each in world.get("ann", "/api/review")["items"] if each["kind"] == "hold"]
    assert item["what"].startswith("0.80 USDC of budget")
    signed = [world.keys[name].signer.sign(item["release_message"]) for name in ("ann", "ben")]
    release = {"way": "release", "id": item["id"]}
    assert (
        world.ask("ann", "POST", "/api/review", release | {"signatures": signed[:1]}).status == 409
    )
    assert world.ask("ann", "POST", "/api/review", release | {"signatures": signed}).status == 200
    assert remote.budget(budget).retained == 0


def test_hiring_twice_is_one_hire(either):
    world = either
    boss = Remote(world.url, token=(token := world.token("boss")[1]))
    budget = world.ask(token, "POST", "/api/mandates", world.mandate("boss")).json()["position"]
    offer = OfferForm(**world.terms("hired"))
    first, again = boss.hire(budget, offer, "k"), boss.hire(budget, offer, "k")
    assert (first.job, first.hold) == (again.job, again.hold)
    assert first.receipts[0]["position"] == first.hold
    with pytest.raises(Refused, match="already used"):
        boss.hire(budget, OfferForm(**world.terms("other")), "k")
    with pytest.raises(Denied, match="too little"):
        boss.hire(budget, OfferForm(**world.terms("dear", amount="99")))
    world.until(lambda: boss.hire(budget, offer).operation.transaction)
    world.finalize()
    assert boss.allocation(first.job.id).reference == "hired"
    shown = boss.budget(budget)
    assert shown.outstanding == 2 * USDC
    assert (shown.verifiers, shown.longest_job) == ([world.verifier], 10**7)


def test_what_is_overdue_awaits_its_funder(world):
    [job] = world.lock(world.march, world.terms("late", deadline="2h"))
    world.finalize()
    assert steps(world, "funder", job.id) is None
    world.wait(3 * 3600)
    world.look()
    assert steps(world, "funder", job.id) == ["expire"]


def test_an_overspent_budget_says_by_how_much_and_starts_nothing(world):
    def decide(kind, **fields):
        return world.ask("agent", "POST", "/api/holds", {"type": kind, **fields})

    budget = world.grant("bot", world.agent, 100)
    reserve = {"budget": budget, "amount": "10", "seconds": 999}
    hold = decide("reserve", **reserve).json()["position"]
    assert decide("dispatch", hold=hold).status == 200
    assert decide("reconcile", hold=hold, cost="130").status == 200
    shown = world.get("agent", f"/api/budgets/{budget}")
    assert (shown["status"], shown["withheld"], shown["deficit"]) == ("overspent", "90", "30")
    refusal = decide("reserve", **reserve)
    assert refusal.status == 409
    assert refusal.json()["receipt"]["outcome"]["refused"] == "overspent"
