"""What people come to the page to do."""

import json
import subprocess
import sys

from anyio.from_thread import start_blocking_portal
from mcp import Client as McpClient
from mcp import StdioServerParameters
from playwright.sync_api import expect

from claimbook import Key

AGENT_SECRET = "a9" * 32


def claim_over_mcp(world, folder, amount):
    """The agent has its key and the downloaded job file, and nothing else."""
    options = f"--rpc {world.anvil.url} --escrow {world.escrow} --accept {world.usdc}"
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "claimbook", "mcp", *options.split(), "--jobs", str(folder)],
        env={"CLAIMBOOK_KEY": AGENT_SECRET},
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(McpClient(command)) as client,
    ):
        (job,) = portal.call(client.call_tool, "list_work", {}).structured_content["items"]
        claim = {"job": job["id"], "amount": amount, "result": "The logo"}
        assert not portal.call(client.call_tool, "claim", claim).is_error


def test_a_funder_pays_an_agent_who_claims_over_mcp(world, funder, tab, wallet, enter, tmp_path):
    agent = world.person(Key(AGENT_SECRET))
    enter()
    tab.press("New deposit")
    tab.fill(Name="march", Token=world.usdc, Amount="300")
    tab.confirm()
    assert wallet.prompts == ["eth_sendTransaction"] * 2
    tab.shows("Once final", free="300")
    expect(tab.unfinal).to_contain_text("Deposited 300 USDC")
    expect(tab.page.get_by_role("group", name="In the book")).to_have_count(0)

    tab.section("Deposits").get_by_role("link").click()
    tab.press("Lock a job")
    tab.fill(Name="logo", Beneficiary=agent.address, Amount="200")
    tab.press("Review")
    silence = tab.dialog.get_by_role("radio", name="The claim is paid in full")
    expect(silence).to_be_focused()  # nothing goes on until silence has a meaning
    silence.check()
    tab.press("Review")
    with tab.page.expect_download() as download:
        tab.press("Download the job file")
    download.value.save_as(tmp_path / download.value.suggested_filename)
    tab.press("Confirm in wallet")
    expect(tab.section("Open jobs")).to_contain_text("Claim due in ")

    claim_over_mcp(world, tmp_path, "180.50")
    tab.look_again()
    tab.press("Judge: logo")
    tab.dialog.get_by_role("radio", name="is awarded all").check()
    tab.confirm()
    tab.shows("Once final", paid="180.50", refunded="19.50", free="100")

    tab.press("Withdraw")
    tab.fill(Amount="40")
    tab.confirm()
    tab.finalize(world)
    tab.shows("In the book", paid="180.50", refunded="59.50", free="60")
    expect(tab.unfinal).to_contain_text("Nothing is on its way")
    expect(tab.section("History").get_by_role("img").locator("g")).to_have_count(5)
    assert (world.holds(funder.address), world.holds(agent.address)) == (759.5, 1180.5)


def test_a_funder_disputes_expires_and_collects_what_awaits_it(world, funder, march, tab, enter):
    agent, verifier = world.client(world.agent), world.client(world.person())
    judges = {"verifier": verifier.address, "arbiter": world.owner.address}
    doubtful = world.lock(funder, march, "doubtful", **judges)
    agent.claim(doubtful)
    verifier.verdict(doubtful, "all")
    blocked = world.lock(funder, march, "blocked", amount="5")
    world.poke(world.usdc, "setBlocked", funder.address, True)
    agent.give_up(blocked)
    world.poke(world.usdc, "setBlocked", funder.address, False)
    late = world.lock(funder, march, "late", amount="7", deadline="1h")
    world.anvil.call("evm_increaseTime", 3700)
    world.finalize()

    enter()
    for step, job in ("Dispute", doubtful), ("Expire", late), ("Collect", blocked):
        tab.press(f"{step}: Job {job.id[-6:]}")
        tab.confirm()
    tab.finalize(world)
    tab.shows("In the book", refunded="12", locked="20", free="268")
    expect(tab.section("Awaiting you")).to_contain_text("Nothing awaits you")


def test_a_claim_is_cut_disputed_and_ruled_on(world, funder, march, tab, wallet, enter):
    job = world.lock(funder, march, "contested", arbiter=world.owner.address)

    def step(party, label, decision=None, **typed):
        if wallet.key is not party:
            wallet.key = party
            tab.press("Sign out", "Test wallet")
        tab.press(f"{label}: Job {job.id[-6:]}")
        if decision:
            tab.dialog.get_by_role("radio", name=decision).check()
        tab.fill(**typed)
        tab.confirm()

    enter()
    step(world.agent, "Claim", Amount="18", Result="The logo")
    step(funder, "Judge", "Accept in part", Amount_to_award="5")
    step(world.agent, "Dispute")
    step(world.owner, "Rule", "Accept in part", Amount_to_award="12.50")
    expect(tab.unfinal).to_contain_text("12.50 USDC")
    funds = world.client(funder).escrow.deposit(march.id)
    assert (funds.paid, funds.refunded) == (12_500_000, 7_500_000)


def test_a_manager_is_named_by_keyboard_alone_and_with_a_warning(world, march, tab, enter):
    enter(march)
    keyboard, warning = tab.page.keyboard, "A manager can spend all that is free"
    expect(tab.page.get_by_role("heading", level=1)).to_be_focused()
    keyboard.press("Tab")
    keyboard.press("Enter")
    expect(tab.dialog).to_contain_text(warning)
    keyboard.press("Escape")
    tab.look_again()
    expect(tab.button("Name a manager")).to_be_focused()

    keyboard.press("Enter")
    keyboard.insert_text(world.agent.address)
    keyboard.press("Enter")
    expect(tab.dialog.get_by_role("heading")).to_be_focused()  # a held key confirms nothing
    for _ in ("Close", "Back", "Confirm in wallet"):
        keyboard.press("Tab")
    keyboard.press("Enter")
    expect(tab.page.get_by_text("Managed by")).to_contain_text(warning)
    expect(tab.page.get_by_role("heading", level=1)).to_be_focused()


def test_a_hostile_token_shows_as_text_and_exactly_on_a_phone(world, funder, tab, enter):
    symbol, amount = "<img src=x onerror=alert(1)>", "123456789012345678901.000001"
    token = world.new_token(symbol)
    world.poke(token, "mint", funder.address, 10**30)
    deposit = world.client(funder).deposit(token, amount, reference="trap")
    tab.page.set_viewport_size({"width": 320, "height": 640})
    enter(deposit)
    total = tab.page.locator(".total")
    expect(total).to_contain_text(f"123,456,789,012,345,678,901.000001 {symbol}Token {token}")
    expect(tab.unfinal).to_contain_text(f"{symbol}.Token {token[:8]}")
    assert tab.page.locator("main img").count() == 0
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_long_list_is_paged(world, funder, march, tab, enter):
    jobs = [world.lock(funder, march, f"job {number}") for number in range(11)]
    enter(march)
    listed = tab.section("All jobs")
    expect(listed.get_by_role("listitem")).to_have_count(10)
    listed.get_by_role("button", name="Next").click()
    expect(listed.get_by_role("link")).to_have_text([f"Job {jobs[0].id[-6:]}"])


def test_a_reader_sees_a_deposit_and_has_no_button_for_it(world, funder, march, tab, wallet, enter):
    enter()
    wallet.key = bookkeeper = Key.generate()
    tab.press("Add a reader")
    tab.fill(Reader=bookkeeper.address)
    tab.press("Add")
    expect(tab.section("Readers")).to_contain_text(bookkeeper.address)
    tab.press("Sign out", "Test wallet")
    tab.page.get_by_role("link", name=funder.address).click()
    tab.page.get_by_role("link", name=f"Deposit {march.id[-6:]}").click()
    expect(tab.section("History")).to_be_visible()
    expect(tab.page.locator("main").get_by_role("button")).to_have_count(0)


def test_only_an_operator_sees_lag_verdict_and_review(world, funder, march, tab, wallet, enter):
    late = world.lock(funder, march, "late", deadline="1h")
    world.wait(3700)
    world.finalize()
    enter()
    tab.page.goto(f"{world.url}/#/operations")
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("Nothing here")
    wallet.key = world.operator
    tab.press("Sign out", "Test wallet")
    tab.page.get_by_role("link", name="Operations").click()
    expect(tab.section("Escrows")).to_contain_text("0 events behind")
    expect(tab.section("Last reconciliation")).to_contain_text("Through position")
    expect(tab.section("For review")).to_contain_text(f"Job {late.id[-6:]}")


def test_the_demo_needs_no_extension_and_a_real_service_has_no_such_wallet(world, tab):
    command = [sys.executable, "-m", "claimbook", "demo", "--serve", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as demo:
        try:
            tab.page.goto(json.loads(demo.stdout.readline())["url"])
            tab.press("Demo funder", "Expire: Logo")
            tab.confirm()
            expect(tab.unfinal).to_contain_text("40 DEMO sent to the funder")
            tab.page.goto(world.url)
        finally:
            demo.terminate()  # a background job inherits an ignored SIGINT
    assert demo.returncode == 0
    expect(tab.page.get_by_text("This browser has no wallet")).to_be_visible()
    assert tab.page.request.get(f"{world.url}/demo/wallets").status == 404
