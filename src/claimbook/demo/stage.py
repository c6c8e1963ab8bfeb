"""What every part of the demo plays on: a chain, a token, an escrow, three parties and a book."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from claimbook.bridge.abi import contract
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.nodes.patience import Patience
from claimbook.bridge.parties.client import Client
from claimbook.bridge.parties.deployment import deploy
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.wallet import Wallet
from claimbook.bridge.syncing.sync import SyncReport, sync
from claimbook.budgets import found
from claimbook.demo.chain import EmbeddedChain
from claimbook.ledger.book import Book

DECIMALS = 6


@dataclass(frozen=True)
class Stage:
    """The demo's world. Its book, its job files and its receipts are in `folder`."""

    folder: Path
    chain: EmbeddedChain
    node: Node
    book: Book
    key: Key
    """The book's key."""
    escrow: str
    token: str
    funder: Client
    agent: Client
    verifier: Client

    @classmethod
    def set(cls, folder: Path) -> Self:
        """Deploy the contracts, give the funder 1,000 of the token, and open a new book."""
        chain = EmbeddedChain()
        node = Node([chain], Patience(first_pause=0))  # waiting changes no answer of this chain
        operator, *keys = chain.keys[:4]
        wallet, token = Wallet(node, operator), contract("TestToken")
        escrow = deploy(node, operator)
        receipt = wallet.transact(None, token.deployment("Demo Dollar", "DEMO", DECIMALS))
        address = str(receipt.contract_address)
        wallet.transact(address, token.call("mint", keys[0].address, 1000 * 10**DECIMALS))
        funder, agent, verifier = (
            Client(node, escrow, key, folder=folder / "jobs") for key in keys
        )
        book = Book.open(folder / "book.db", create=True)
        key, *operators = chain.keys[4:7]
        found(book, key, [each.address for each in operators])
        return cls(folder, chain, node, book, key, escrow, address, funder, agent, verifier)

    @property
    def receipts(self) -> Path:
        """Where the meter keeps its receipts, one a line."""
        return self.folder / "receipts.jsonl"

    def sync(self) -> SyncReport:
        """Run the bridge once."""
        return sync(self.book, self.node, self.escrow)
