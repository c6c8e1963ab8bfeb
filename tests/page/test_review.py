"""An operator takes the ways out of the review list."""

import re
from functools import partial

import pytest
from playwright.sync_api import expect

from claimbook import Bridge, Budgets, GasLimits, Sender, Service, serving
from claimbook.ledger.assets import Asset
from claimbook.ledger.budgets import state


@pytest.fixture
def review(world, tab, wallet):
    """Sign in as an operator, and open the list."""

    def review(url=world.url):
        wallet.key = world.operator
        tab.page.goto(f"{url}/#/operations")
        tab.press("Test wallet")
        return tab.section("For review")

    return review


def test_a_hold_is_committed_by_one_operator_and_released_by_two(world, march, tab, wallet, review):
    def take(hold, way):
        item = listed.get_by_role("listitem").filter(has_text=f"{hold} USDC")
        item.get_by_role("button", name=way).click()

    def sign(other):
        tab.field("The other operator's signature").fill(other)
        tab.press("Sign")

    with Budgets(world.book, world.book_key) as budgets:
        asset = Asset(world.node.chain_id, world.usdc, "USDC", 6)
        budget = budgets.grant(asset, "9", spender="bot", meter="gateway", expires="30d").position
        for amount in "2", "3":
            with pytest.raises(TimeoutError), budgets.meter(budget).call(amount):
                raise TimeoutError

    listed = review()
    take(2, "Commit")
    tab.dialog.get_by_role("button", name="Commit").click()
    expect(listed.get_by_role("listitem")).to_have_text([re.compile("3 USDC")])

    take(3, "Release")
    sign("")
    first = tab.dialog.get_by_text(re.compile("^0x[0-9a-fA-F]{130}$")).inner_text()
    tab.page.keyboard.press("Escape")
    take(3, "Release")
    sign(first)  # its own, and so one signature twice
    tab.complains("lacks the signatures")
    tab.page.keyboard.press("Escape")

    wallet.key = world.owner
    tab.press("Sign out", "Test wallet")
    tab.page.get_by_role("link", name="Operations").click()
    take(3, "Release")
    sign(first)
    expect(listed).to_contain_text("Nothing is overdue")
    with world.book.reading() as store:
        after = state.budget(store, budget)
    assert [int(each) for each in (after.committed, after.released)] == [2 * 10**6, 3 * 10**6]


def test_the_sender_expires_a_job_that_is_overdue(world, funder, march, tab, review):
    late = world.lock(funder, march, "late", deadline="1h")
    world.wait(3700)
    world.finalize()
    terms = {"funders": [funder.address], "limits": GasLimits(10**18), "keeper": False}
    sender_for = partial(Sender, world.book, key=world.person(), **terms)
    bridge = Bridge(world.node, world.escrow)
    with serving(Service(world.book, [bridge], sender_for=sender_for)) as url:
        listed = review(url)
        expect(listed).to_contain_text(f"Job {late.id[-6:]}")
        tab.press("Expire")
        tab.dialog.get_by_role("button", name="Expire").click()
        expect(tab.dialog).to_have_count(0)
        expect(tab.unfinal).to_contain_text("20 USDC sent to the funder")
        tab.finalize(world)
        expect(listed).not_to_contain_text(f"Job {late.id[-6:]}")
        tab.page.goto("about:blank")
    assert world.holds(funder.address) == 720
