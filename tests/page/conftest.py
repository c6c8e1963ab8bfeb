"""A node, a service and a Chromium for each module, and a new person in each test."""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import servers
import worlds
from claimbook import Key, Offer, Wallet
from claimbook.bridge.abi import from_hex
from claimbook.bridge.syncing.sync import Bridge
from claimbook.budgets import found
from claimbook.ledger.book import Book
from claimbook.service.limits import Rate, RateLimits
from claimbook.service.parts import Service
from claimbook.service.server import serving
from worlds import USDC

PATIENCE = 30_000
expect.set_options(timeout=PATIENCE)


class World(worlds.World):
    """The chain, the service's `url`, and the keys that every test shares."""

    def person(self, key=None):
        """A key with ether and 1,000 USDC."""
        key = key or Key.generate()
        self.anvil.call("anvil_setBalance", key.address, hex(10**21))
        self.poke(self.usdc, "mint", key.address, 1000 * USDC)
        return key

    def finalize(self):
        """Make everything final, and have the book take it in."""
        self.anvil.finalize()
        self.bridge.sync(self.book)

    def lock(self, funder, deposit, reference, **terms):
        usual = {"beneficiary": self.agent.address, "amount": "20", "deadline": "30d"}
        judging = {"verifier": funder.address, "silence": "pays"}
        offer = Offer(reference=reference, **usual | judging | terms)
        return self.client(funder).lock(deposit.id, offer)


class Extension:
    """What lies behind wallet.js. An entry in `instead` replaces a method, or is its error code."""

    def __init__(self, world, key):
        self.world, self.key, self.chain = world, key, hex(world.node.chain_id)
        self.instead, self.prompts = {}, []

    def answer(self, method, params):
        if method in ("eth_sendTransaction", "wallet_sendCalls"):
            self.prompts.append(method)
        found = self.instead.get(method) or getattr(self, method, 4200)
        result = found if isinstance(found, int) else found(*params)
        return {"code": result} if isinstance(result, int) else {"result": result}

    def eth_requestAccounts(self):  # noqa: N802
        return [self.key.address]

    def eth_chainId(self):  # noqa: N802
        return self.chain

    def wallet_switchEthereumChain(self, wanted):  # noqa: N802
        self.chain = wanted["chainId"]

    def personal_sign(self, message, _account):
        return self.key.signer.sign(from_hex(message).decode())

    def eth_getTransactionReceipt(self, name):  # noqa: N802
        return self.world.anvil.call("eth_getTransactionReceipt", name)

    def eth_sendTransaction(self, call):  # noqa: N802
        wallet = Wallet(self.world.node, self.key)
        return wallet.transact(call["to"], from_hex(call["data"])).transaction_hash


class Tab:
    """The page, as a person finds things on it: by role and by label."""

    def __init__(self, page):
        self.page, self.dialog = page, page.get_by_role("dialog")
        self.unfinal = page.get_by_role("complementary", name="Not final yet")
        self.errors = []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._overhear)

    def _overhear(self, message):
        # Chromium logs each refusal by the API, such as the 404 for what is not on chain yet.
        asked = re.search("/api/|/ready$", message.location["url"])
        refusal = asked and "Failed to load resource" in message.text
        if message.type in ("error", "warning") and (not refusal or "of 500" in message.text):
            self.errors.append(message.text)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, *names):
        for name in names:
            self.button(name).first.click()

    def fill(self, **fields):
        for label, value in fields.items():
            self.field(label.replace("_", " ")).fill(value)

    def field(self, label):
        return self.dialog.get_by_label(label, exact=True)

    def confirm(self):
        self.press("Review", "Confirm in wallet")
        expect(self.dialog).to_have_count(0)

    def section(self, name):
        return self.page.get_by_role("region", name=name)

    def look_again(self):
        """Return to the tab, which saves waiting for its next reading."""
        self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def finalize(self, world):
        """Make everything final, and look once the book has it."""
        world.finalize()
        self.look_again()

    def complains(self, words):
        expect(self.page.get_by_role("alert").filter(has_text=words)).to_be_visible()

    def shows(self, group, *, paid="0", refunded="0", locked="0", free="0"):
        figures = self.page.get_by_role("group", name=group).get_by_role("definition")
        expect(figures).to_have_text([paid, refunded, locked, free])


@pytest.fixture(scope="module")
def browser():
    """It must not outlast these tests: Playwright keeps an event loop running in this thread."""
    if (path := shutil.which("chromium")) is None:
        if os.environ.get("CI"):
            pytest.fail("Chromium is not installed, and CI skips nothing")
        pytest.skip("Chromium is not installed (no chromium on PATH)")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def world(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with servers.anvil() as anvil, Book.open(folder / "book.db", create=True) as book:
        world = World(anvil, {"stranger": "01" * 32}, folder)
        world.agent, world.operator, world.owner = (world.person() for _ in range(3))
        world.book, world.book_key = book, Key.generate()
        world.bridge = Bridge(world.node, world.escrow)
        found(book, world.book_key, [world.operator.address, world.owner.address])
        service = Service(
            book,
            [Bridge(world.node, world.escrow)],
            book_key=world.book_key,
            tokens=[world.usdc],
            limits=RateLimits(a_client=Rate(1000, 1000)),
        )
        with serving(service) as world.url:
            yield world


@pytest.fixture
def tab(browser):
    """An empty tab. Nothing may reach its console, where a breach of the CSP would show too."""
    with browser.new_context() as context:
        opened = Tab(context.new_page())
        yield opened
    assert opened.errors == []


@pytest.fixture
def funder(world):
    return world.person()


@pytest.fixture
def wallet(world, funder, tab):
    extension = Extension(world, funder)
    tab.page.expose_function("askWallet", extension.answer)
    tab.page.add_init_script(path=Path(__file__).with_name("wallet.js"))
    return extension


@pytest.fixture
def enter(world, tab, wallet):
    """Sign in, at a deposit's page if one is given."""

    def enter(deposit=None):
        tab.page.goto(f"{world.url}/#/deposits/{deposit.id}" if deposit else world.url)
        tab.press("Test wallet")
        expect(tab.button("Sign out")).to_be_visible()

    return enter


@pytest.fixture
def march(world, funder):
    """A deposit of 300 that is final."""
    deposit = world.client(funder).deposit(world.usdc, "300", reference="march")
    world.finalize()
    return deposit
