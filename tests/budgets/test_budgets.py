"""Budgets: their limits, their children and their bindings."""

import re

import msgspec
import pytest
from msgspec.structs import replace

from claimbook import BadInput
from claimbook.ledger.amounts import LARGEST
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.deciding import decide
from claimbook.ledger.budgets.requests import (
    SENDER,
    Ask,
    Close,
    Commit,
    Dispatch,
    Grant,
    Hiring,
    Job,
    Metering,
    Narrow,
    Reconcile,
    Request,
    Reserve,
    Retain,
    Reverse,
    Revoke,
    Settle,
    Share,
)

ESCROW, FUNDER, VERIFIER, FRIEND = (f"0x{digit * 40}" for digit in "1234")
ONE_ID, OTHER_ID = (f"0x{digit * 64}" for digit in "ab")
HIRING = Hiring(1, ESCROW, ONE_ID, FUNDER, (VERIFIER,), 3600, ONE_ID, "0x" + "cd" * 65)


def test_a_child_is_paid_out_of_its_parent(office):
    parent = office.grant(100)
    child = office.share(parent, 60)
    assert office.refusal("agent", Share(parent, "41", "other")) == "insufficient"
    assert office.refusal("meter", Reserve(parent, "41", 60)) == "insufficient"
    assert office.refusal("meter", Reserve(child, "61", 60)) == "insufficient"
    assert office.totals(parent) == {"ceiling": 100, "available": 40, "shared": 60}


def test_revoking_returns_only_what_is_neither_spent_nor_held(office):
    parent = office.grant(100)
    child = office.share(parent, 60)
    office.spend(child, 10, cost=10)
    held = office.hold(child, 20, Dispatch)
    assert office.do("agent", Revoke(child)).outcome.returned == "30"
    assert office.totals(parent) == {"ceiling": 100, "available": 70, "shared": 30}
    assert office.refusal("meter", Reserve(child, "1", 60)) == "revoked"

    office.do("meter", Reconcile(held, "5"))
    assert office.totals(parent) == {"ceiling": 100, "available": 85, "shared": 15}
    assert office.totals(child) == {"ceiling": 15, "reserved": 30, "committed": 15, "released": 15}


@pytest.mark.parametrize("reason", ["revoked", "expired", "calls"])
def test_a_child_cannot_escape_a_limit_above_it(local, reason):
    root = local.grant()
    leaf = local.share(local.share(root, 50), 20, "grandchild")
    local.hold(leaf, 1)
    requests = Revoke(root), Narrow(root, expires=local.now - 1), Narrow(root, calls=1)
    local.do("funder", requests[["revoked", "expired", "calls"].index(reason)])
    assert local.refusal("grandchild", Reserve(leaf, "1", 60)) == reason


def test_a_budget_serves_through_its_last_second_and_a_reversed_hold_is_no_call(local):
    budget = local.grant(calls=1)
    local.now += 1000
    local.hold(budget, 1, Reverse)
    local.hold(budget, 1)
    assert local.refusal("meter", Reserve(budget, "1", 60)) == "calls"
    local.now += 1
    assert local.refusal("meter", Reserve(budget, "1", 60)) == "expired"
    local.now -= 500
    assert local.refusal("meter", Reserve(budget, "1", 60)) == "expired"


def test_limits_only_narrow(office):
    budget = office.grant(100, calls=5)
    office.hold(budget, 30)
    for wider in {"ceiling": "101"}, {"calls": 6}, {"expires": office.now + 1001}:
        assert office.refusal("funder", Narrow(budget, **wider)) == "wider"
    assert office.refusal("agent", Share(budget, "1", "child", office.now + 1001)) == "wider"
    assert office.refusal("funder", Narrow(budget, "29")) == "insufficient"
    assert office.do("funder", Narrow(budget, "30")).outcome.returned == "70"
    assert office.totals(budget) == {"ceiling": 30, "reserved": 30, "outstanding": 30}


def test_who_may_change_a_budget(local):
    parent = local.grant()
    child = local.share(parent, 10)
    assert local.refusal("meter", Revoke(child)) == "unauthorised"
    assert local.refusal("meter", Share(parent, "1", "friend")) == "unauthorised"
    assert local.refusal("agent", Reserve(child, "1", 60)) == "unauthorised"
    assert local.refusal("agent", Share(parent, "1", "meter")) == "own_meter"
    assert local.refusal("funder", local.granting(spender="meter")) == "own_meter"
    assert local.refusal("funder", replace(local.granting(), asset=999)) == "unknown"
    # What a caller has no part in looks like what does not exist.
    for target in parent, 999:
        decision = local.ask("child", Revoke(target))
        assert (decision.outcome.refused, decision.budgets) == ("unknown", ())
    local.do(local.operators[0].address, Revoke(child))


def test_a_tree_has_a_greatest_depth(local):
    budget = local.grant()
    for _ in range(7):
        budget = local.share(budget, 1)
    assert local.refusal("agent", Share(budget, "1", "child")) == "too_deep"


def test_the_largest_amounts_stay_exact_however_often_they_turn_over(office):
    budget = office.grant(LARGEST)
    for _ in range(3):
        office.spend(budget, LARGEST, cost=0)
    turnover = {"reserved": 3 * LARGEST, "released": 3 * LARGEST}
    assert office.totals(budget) == {"ceiling": LARGEST, "available": LARGEST, **turnover}


def test_budgets_bound_to_an_allocation_share_its_amount_and_close_once(office):
    binding = Metering(1, ESCROW, ONE_ID, "100", office.now + 1001)

    def refusal(ceiling, **changes):
        return office.refusal("funder", office.granting(ceiling, **{"binding": binding} | changes))

    first = office.grant(60, binding=binding)
    assert refusal(41) == "over_allocation"
    assert refusal(41, binding=replace(binding, amount="200")) == "mismatch"
    assert refusal(1, expires=binding.claim_by) == "outlives_claim"
    office.spend(office.share(first, 20), 20, cost=7)
    office.do("funder", Revoke(first))
    assert refusal(81) == "over_allocation"
    second = office.grant(80, binding=binding)
    office.spend(second, 10, cost=15)
    retained = office.retained(second, 5)

    assert office.refusal("agent", Close(second)) == "unauthorised"
    assert office.refusal("meter", Close(office.grant())) == "wrong_kind"
    assert office.do("meter", Close(second)).outcome.claim == "17"
    office.do("meter", Reconcile(retained, "5"))
    assert office.refusal("meter", Close(first)) == "closed"
    assert office.refusal("meter", Reserve(second, "1", 60)) == refusal(1) == "closed"


def test_one_batch_cannot_slip_two_grants_past_a_binding(office):
    metering = office.granting(60, binding=Metering(1, ESCROW, OTHER_ID, "100", office.now + 9999))
    hiring = office.granting(meter=SENDER, binding=HIRING)
    with office.book.writing() as writer:
        asks = [Ask("funder", request) for request in (metering, metering, hiring, hiring)]
        refusals = [decision.outcome.refused for decision in decide(writer, asks, office.now)]
    assert refusals == [None, "over_allocation", None, "nonce_used"]


def test_a_hiring_budget_pins_its_judges_and_its_longest_job(local):
    budget = local.share(local.grant(meter=SENDER, binding=HIRING), 50)
    job = Job(OTHER_ID, VERIFIER, 3600)
    for wrong, reason in [
        (None, "wrong_kind"),
        (replace(job, verifier=FRIEND), "judge"),
        (replace(job, arbiter=FRIEND), "judge"),
        (replace(job, seconds=3601), "too_long"),
    ]:
        assert local.refusal("child", Reserve(budget, "1", 60, wrong)) == reason
    assert local.refusal("meter", Reserve(local.grant(), "1", 60, job)) == "wrong_kind"
    local.do("child", Reserve(budget, "1", 60, job))


def test_only_the_sender_closes_a_hiring_hold_and_only_with_evidence(office):
    budget = office.grant(meter=SENDER, binding=HIRING)
    hold = office.do(SENDER, Reserve(budget, "60", 60, Job(OTHER_ID, VERIFIER, 60))).position
    office.do(SENDER, Dispatch(hold))
    office.do(SENDER, Retain(hold))
    one, two, _ = office.operators
    for actor, request, reason in [
        ("agent", Settle(hold, "0", hold + 2), "unauthorised"),
        (one.address, Settle(hold, "0", hold + 2), "unauthorised"),
        (one.address, office.releasing(hold, one, two), "wrong_kind"),
        (one.address, Commit(hold), "wrong_kind"),
        (SENDER, Reconcile(hold, "0"), "wrong_kind"),
        (SENDER, Reverse(hold), "dispatched"),
        (SENDER, Settle(hold, "0", hold), "evidence"),
        (SENDER, Settle(hold, "0", 10_000), "evidence"),
    ]:
        assert office.refusal(actor, request) == reason

    with office.book.writing() as writer:
        evidence = writer.append("seen", b"{}", actor=SENDER)
        decide(writer, [Ask(SENDER, Settle(hold, "45", evidence))], office.now)[0].accepted()
        assert state.budget(writer.store, budget).available == 55
    plain = office.hold(office.grant(), 1, Dispatch)
    assert office.refusal("meter", Settle(plain, "0", plain + 1)) == "wrong_kind"


@pytest.mark.parametrize(
    "make",
    [
        *(lambda a=a: Ask("meter", Reserve(1, a, 60)) for a in ("0", "-1", "01", "1.5", "1\n", 1)),
        lambda: Ask("meter", Reserve(1, "9" * 35, 60)),
        lambda: Ask("meter", Reserve(2**63, "1", 60)),
        lambda: Ask("meter", Reserve(True, "1", 60)),
        lambda: Ask("meter", Reserve(1, "1", 0)),
        lambda: Ask("meter", Reserve(1, "1", 60), ""),
        lambda: Ask("meter", Reserve(1, "1", 60), "\ud800"),
        lambda: Ask("meter", object()),
        lambda: Ask("Jo Bloggs", Revoke(1)),
        lambda: Ask("funder", Share(1, "1", "jo@example.com")),
        lambda: Ask("funder", Share(1, "1", "sweep")),
        lambda: Ask("funder", Grant(1, str(LARGEST + 1), "agent", "meter", 1)),
        lambda: Ask("funder", Grant(1, "1", "agent", SENDER, 1)),
        lambda: Ask("funder", Grant(1, "1", "agent", "meter", 1, binding=HIRING)),
    ],
)
def test_a_malformed_request_cannot_be_asked(make):
    with pytest.raises(BadInput):
        make()


def test_no_field_of_a_request_takes_free_text():
    def texts(schema):
        if isinstance(schema, dict) and schema.get("type") == "string":
            yield schema
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from texts(part) if isinstance(part, dict | list) else ()

    patterns = [text.get("pattern", "") for text in texts(msgspec.json.schema(Request))]
    assert len(patterns) > 20
    for text in "Jo Bloggs", "jo@example.com", "0x\n":
        assert not any(re.search(pattern, text) for pattern in patterns)
