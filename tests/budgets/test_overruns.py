"""A cost above its hold is money that is gone: nothing in its tree may spend it again."""

import pytest

from claimbook import reconcile
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.requests import (
    Dispatch,
    Metering,
    Narrow,
    Reconcile,
    Reserve,
    Reverse,
    Revoke,
    Share,
)


@pytest.fixture(autouse=True)
def _replayed(office):
    """Whatever a test does, the model must decide it alike."""
    yield
    assert reconcile(office.book, None).findings == []


def available(office, *budgets):
    return [office.read(state.budget, each).available for each in budgets]


def test_a_cost_above_the_hold_is_kept_and_cannot_be_spent_again(office):
    budget = office.grant(100)
    outcome = office.spend(budget, 10, cost=35)
    assert (outcome.committed, outcome.released, outcome.overrun) == ("10", "0", "25")
    assert available(office, budget) == [65]
    office.spend(budget, 10, cost=10**34 - 1)
    totals = {"reserved": 20, "committed": 20, "withheld": 80, "overrun": 10**34 + 14}
    assert office.totals(budget) == {"ceiling": 100, "deficit": 10**34 - 66, **totals}


def test_a_hold_that_is_released_later_covers_the_overrun_first(office):
    budget = office.grant(100)
    idle, sent = office.hold(budget, 20), office.hold(budget, 50, Dispatch)
    office.spend(budget, 30, cost=60)
    assert office.refusal("meter", Dispatch(idle)) == "overspent"
    office.do("meter", Reverse(idle))
    assert office.refusal("meter", Reserve(budget, "1", 60)) == "overspent"
    office.do("meter", Reconcile(sent, "15"))
    assert available(office, budget) == [100 - 60 - 15]
    office.hold(budget, 25, Dispatch)


def test_a_parent_covers_for_its_child_until_the_child_can(office):
    root = office.grant(100)
    child = office.share(parent := office.share(root, 55), 50)
    sent = office.hold(child, 25, Dispatch)
    office.spend(child, 25, cost=45)
    assert available(office, root, parent, child) == [30, 0, 0]
    office.do("meter", Reconcile(sent, "0"))
    assert available(office, root, parent, child) == [45, 5, 5]


def test_revoking_a_budget_does_not_wash_out_its_overrun(office):
    root = office.grant(100)
    child = office.share(parent := office.share(root, 60), 50)
    first, second = (office.hold(child, 25, Dispatch) for _ in "12")
    office.do("meter", Reconcile(first, "45"))
    office.do("funder", Revoke(parent))
    office.do("meter", Reconcile(second, "0"))
    office.do("funder", Revoke(child))
    assert available(office, root) == [100 - 45]

    late = office.hold(other := office.share(root, 10), 10, Dispatch)
    office.do("funder", Revoke(other))
    office.do("meter", Reconcile(late, "30"))
    assert available(office, root) == [100 - 45 - 30]


def test_children_do_not_outspend_a_parent_that_has_shared_out_all(office):
    parent = office.grant(100)
    one, other = office.share(parent, 50), office.share(parent, 50, "other")
    office.spend(one, 50, cost=90)
    for request in Reserve(other, "50", 60), Share(other, "50", "friend"):
        assert office.refusal("other", request) == "overspent"
    office.do("other", Narrow(other, "10"))
    assert available(office, parent, other) == [0, 10]
    office.hold(other, 10, Dispatch)


def test_a_new_budget_on_the_same_allocation_does_not_get_it_either(office):
    binding = Metering(1, "0x" + "11" * 20, "0x" + "22" * 32, "100", office.now + 1001)
    first = office.grant(60, binding=binding)
    idle = office.hold(first, 30)
    office.spend(first, 30, cost=50)
    office.do("funder", Revoke(first))
    office.do("meter", Reverse(idle))
    assert office.refusal("funder", office.granting(51, binding=binding)) == "over_allocation"
    office.grant(50, binding=binding)
