"""Wallets, sessions and networks that let a person down. Nothing is lost, or sent twice."""

import re

import pytest
from playwright.sync_api import expect

SEND, BATCH = "eth_sendTransaction", "wallet_sendCalls"
REFUSED, TIMED_OUT = 4001, -32603


@pytest.fixture
def depositing(world, tab, enter):
    """A deposit of 300 is typed in."""
    enter()
    tab.press("New deposit")
    tab.fill(Name="april", Token=world.usdc, Amount="300")


def can_batch(wallet):
    able = {wallet.chain: {"atomic": {"status": "supported"}}}
    wallet.instead["wallet_getCapabilities"] = lambda *_: able


def test_a_wallet_that_batches_prompts_once_even_on_a_double_click(depositing, tab, wallet):
    can_batch(wallet)
    wallet.instead[BATCH] = lambda batch: {
        "id": "".join(map(wallet.eth_sendTransaction, batch["calls"]))
    }
    tab.press("Review")
    expect(tab.dialog).to_contain_text("one prompt")
    tab.button("Confirm in wallet").evaluate("button => { button.click(); button.click(); }")
    tab.shows("Once final", free="300")
    assert wallet.prompts == [BATCH]


def test_a_wallet_that_will_not_batch_after_all_is_asked_twice(depositing, tab, wallet):
    can_batch(wallet)
    wallet.instead[BATCH] = 5750
    tab.confirm()
    tab.shows("Once final", free="300")
    assert wallet.prompts == [BATCH, SEND, SEND]


def test_refusals_and_a_wrong_network_send_nothing(world, funder, march, tab, wallet, enter):
    wallet.instead = {"personal_sign": REFUSED}
    wallet.chain = "0x1"
    tab.page.goto(world.url)
    tab.press("Test wallet")
    tab.complains("You declined")

    wallet.instead = {"wallet_switchEthereumChain": REFUSED}
    enter(march)
    tab.complains("Your wallet is on Ethereum")
    tab.press("Withdraw")
    tab.fill(Amount="301")
    tab.press("Review")
    tab.complains("The deposit has 300 USDC free")
    tab.fill(Amount="30")
    tab.press("Review", "Confirm in wallet")
    tab.complains("on another network")
    assert wallet.prompts == []

    wallet.instead = {SEND: REFUSED}
    tab.press("Confirm in wallet")
    tab.complains("You declined")
    expect(tab.unfinal).to_contain_text("Nothing is on its way")
    wallet.instead = {}
    tab.press("Confirm in wallet")
    tab.shows("Once final", refunded="30", free="270")
    assert world.holds(funder.address) == 730


def test_a_retry_after_a_timeout_sends_nothing_twice(world, funder, march, tab, wallet, enter):
    wallet.instead[SEND] = lambda call: wallet.eth_sendTransaction(call) and TIMED_OUT
    enter(march)

    def try_twice(arrived):
        tab.press("Review", "Confirm in wallet")
        tab.complains("It may have been sent")
        expect(tab.unfinal).to_contain_text(arrived)
        tab.press("Confirm in wallet")
        expect(tab.dialog).to_have_count(0)

    tab.press("Lock a job")
    tab.fill(Name="logo", Beneficiary=world.agent.address, Amount="20")
    tab.dialog.get_by_role("radio", name="The funder is refunded").check()
    try_twice("Locked 20 USDC")
    tab.press("Withdraw")
    tab.fill(Amount="30")
    try_twice("Withdrew 30 USDC")

    tab.page.get_by_role("link", name="Overview").click()
    tab.press("New deposit")
    tab.fill(Name="march", Token=world.usdc, Amount="300")
    tab.press("Review")
    expect(tab.dialog).to_contain_text("deposited 300 USDC already")
    assert (wallet.prompts, world.holds(funder.address)) == ([SEND, SEND], 730)


def test_a_safe_is_followed_by_the_escrows_event(march, tab, wallet, enter):
    queue = []
    wallet.instead[SEND] = lambda call: queue.append(call) or "0x" + "5a" * 32
    enter(march)
    tab.press("Withdraw")
    tab.confirm()
    tab.page.reload()
    expect(tab.unfinal).to_contain_text("Sent, not on chain yet")
    tab.press("Withdraw", "Review", "Confirm in wallet")
    tab.complains("may still arrive")
    assert len(queue) == 1
    tab.dialog.get_by_role("checkbox", name="Send it again").check()
    tab.press("Confirm in wallet")
    expect(tab.dialog).to_have_count(0)

    _abandoned, call = queue
    wallet.eth_sendTransaction(call)
    expect(tab.unfinal.get_by_role("listitem")).to_contain_text(["Withdrew 300 USDC"])
    expect(tab.unfinal).not_to_contain_text("not on chain yet")


def test_a_transaction_that_reverts_is_shown_as_failed(march, tab, wallet, enter):
    wallet.instead[SEND] = lambda _call: "0x" + "0f" * 32
    wallet.instead["eth_getTransactionReceipt"] = lambda _hash: {"status": "0x0"}
    enter(march)
    tab.press("Withdraw")
    tab.confirm()
    expect(tab.unfinal).to_contain_text("Failed, and moved nothing")


def test_an_ended_session_keeps_the_form_and_a_new_account_does_not(world, depositing, tab):
    token = tab.page.evaluate("JSON.parse(sessionStorage['claimbook.session']).token")
    ended = tab.page.request.delete(
        f"{world.url}/api/session", headers={"Authorization": f"Bearer {token}"}
    )
    assert ended.ok
    tab.look_again()
    expect(tab.page.locator("main")).to_contain_text("Your session has ended")
    tab.press("Review")
    expect(tab.dialog).to_contain_text("Deposit 300 USDC")

    tab.page.evaluate("account => emitFromWallet('accountsChanged', [account])", world.usdc)
    tab.complains("changed its account")
    expect(tab.dialog).to_have_count(0)


def test_figures_are_marked_as_old_while_the_service_is_away(march, tab, enter):
    enter(march)
    tab.shows("In the book", free="300")
    tab.page.context.set_offline(True)
    tab.look_again()
    tab.complains("What you see is as of")
    tab.shows("In the book", free="300")
    tab.page.context.set_offline(False)
    tab.look_again()
    expect(tab.page.get_by_role("alert")).to_be_empty()

    stale = {"ready": False, "reasons": ["the finalized block is stale"]}
    tab.page.route("**/ready", lambda route: route.fulfill(status=503, json=stale))
    tab.look_again()
    tab.complains("Do not rely on these figures for now: the finalized block is stale")


def test_a_step_that_a_reorg_undoes_is_named(world, funder, march, tab, enter):
    world.client(funder).withdraw(march.id, "10")
    snapshot = world.anvil.call("evm_snapshot")
    world.lock(funder, march, "lost")
    enter(march)
    expect(tab.unfinal.get_by_role("listitem")).to_contain_text(["Locked 20", "Withdrew 10"])
    world.anvil.call("evm_revert", snapshot)
    tab.finalize(world)
    tab.shows("In the book", refunded="10", free="290")
    expect(tab.unfinal.get_by_role("listitem")).to_have_text([re.compile("No longer.*Locked 20")])
    tab.press("Dismiss")
    expect(tab.unfinal).to_contain_text("Nothing is on its way")
