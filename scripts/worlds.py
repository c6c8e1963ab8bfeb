"""What the tests of parties and of services all begin with: named keys around an escrow."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import pytest

from claimbook import Client, Key, Node, Wallet, deploy
from claimbook.bridge.abi import contract
from claimbook.ledger import credentials
from servers import Anvil

USDC = 10**6
_Found = TypeVar("_Found")

sqlite_only = pytest.mark.parametrize("book_url", ["sqlite"], indirect=True)
"""For a test in which the database makes no difference."""


class World(SimpleNamespace):
    """Each name is an attribute, which holds its address. All but `gasless` have ether.

    `stranger` has deployed the escrow and `usdc`. Whoever opens a book puts it in `book`.
    """

    def __init__(self, anvil: Anvil, secrets: Mapping[str, str], folder: Path) -> None:
        keys = {name: Key(secret) for name, secret in secrets.items()}
        super().__init__(**{name: key.address for name, key in keys.items()})
        self.anvil, self.node, self.folder = anvil, Node(anvil.url), folder
        self.keys, self.secrets = keys, secrets
        for name in keys.keys() - {"gasless"}:
            anvil.call("anvil_setBalance", keys[name].address, hex(10**21))
        self.escrow = deploy(self.node, keys["stranger"])
        self.usdc = self.new_token("USDC")

    def client(self, who: str | Key, node: Node | str | None = None, **options: Any) -> Client:
        """For a name or any key, and by another way to the node if one is given."""
        key = self.keys[who] if isinstance(who, str) else who
        options.setdefault("folder", self.folder)
        return Client(node or self.node, self.escrow, key, **options)

    def create(self, name: str, *arguments: object) -> str:
        """The address of a new contract."""
        code = contract(name).deployment(*arguments)
        return str(Wallet(self.node, self.keys["stranger"]).transact(None, code).contract_address)

    def new_token(self, symbol: str) -> str:
        """The address of another token like USDC."""
        return self.create("UsdcLike", "USD Coin", symbol, "2")

    def poke(
        self,
        token: str,
        function: str,
        *arguments: object,
        abi: str = "UsdcLike",
        by: str = "stranger",
    ) -> None:
        """Call a token, by default as its issuer."""
        data = contract(abi).call(function, *arguments)
        assert not Wallet(self.node, self.keys[by]).transact(token, data).reverted

    def holds(self, address: str) -> float | None:
        """In whole USDC."""
        units = self.client("stranger").escrow.balance(self.usdc, address)
        return None if units is None else units / USDC

    def sent_by(self, address: str) -> int:
        """The pool counts too, since a transaction is mined only a moment after it is sent."""
        return int(self.anvil.call("eth_getTransactionCount", address, "pending"), 16)

    def wait(self, seconds: int) -> None:
        """Move the chain's clock on."""
        self.anvil.call("evm_increaseTime", seconds)
        self.anvil.call("evm_mine")

    def token(self, holder: str, *scopes: str, kind: credentials.Kind = "agent") -> tuple[int, str]:
        """An access token, after its id. By default it has all the scopes of its kind."""
        now, given = int(time.time()), scopes or credentials.SCOPES[kind]
        with self.book.writing() as writer:
            return credentials.issue(
                writer, kind, holder, given, expires=now + 3600, by="test", now=now
            )

    @staticmethod
    def until(condition: Callable[[], _Found]) -> _Found:
        """Wait for what another thread or process does."""
        for _ in range(1500):
            if found := condition():
                return found
            time.sleep(0.02)
        raise AssertionError("it never came to that")
