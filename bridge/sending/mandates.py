"""A mandate is a funder's signed leave for one spender to hire out of one managed deposit."""

import secrets
from typing import Annotated, Self

import msgspec
from pydantic import AfterValidator, Field

from claimbook.bridge.abi import Parameter, keccak, parse_address
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.parties import contract_wallets
from claimbook.bridge.parties.documents import Address, Document, Hash, Number, Whole
from claimbook.bridge.parties.signing import Signer, TypedData, domain, typed
from claimbook.bridge.syncing.cursor import Source, journal_id
from claimbook.bridge.terms import funder_of
from claimbook.ledger.book import Book
from claimbook.ledger.budgets import request_keys, state
from claimbook.ledger.budgets.requests import INTERNAL, SENDER, Ask, Grant, Hiring, Name
from claimbook.ledger.errors import Refused
from claimbook.ledger.signatures import signer_of_digest
from claimbook.ledger.store import Store

_UNLIMITED = 2**256 - 1


def party_name(given: str) -> str:
    """A spender, meter or grantor as the book knows it. An address has one spelling."""
    return parse_address(given) if given[:2].lower() == "0x" else given


def _spender(given: str) -> str:
    """So that a funder signs no name that the book would then refuse."""
    try:
        name: str = msgspec.convert(party_name(given), Name)
    except msgspec.ValidationError:
        raise ValueError("expected an address, or an id of a-z, 0-9 and _:-") from None
    if name in INTERNAL:
        raise ValueError(f"the name {name!r} is the book's own")
    return name


class Mandate(Document):
    """What the funder signs. Amounts are in minor units, and times in seconds."""

    book: Hash
    """The id of the one book that may honour it."""
    chain: Number
    escrow: Address
    deposit: Hash
    spender: Annotated[str, Field(max_length=66), AfterValidator(_spender)]
    ceiling: Whole
    expires: Number
    calls: Number | None = None
    verifiers: Annotated[tuple[Address, ...], Field(min_length=1, max_length=64)]
    """Who may be a job's verifier or arbiter."""
    longest_job: Number
    nonce: Hash = Field(default_factory=lambda: "0x" + secrets.token_hex(32))
    signature: Annotated[str, Field(pattern="^0x([0-9a-fA-F]{2})*$", max_length=8194)] = "0x"

    @property
    def typed_data(self) -> TypedData:
        """As `eth_signTypedData_v4` takes it."""
        fields = [
            ("book", "bytes32", self.book),
            ("deposit", "bytes32", self.deposit),
            ("spender", "string", self.spender),
            ("ceiling", "uint256", self.ceiling),
            ("expires", "uint256", self.expires),
            ("calls", "uint256", _UNLIMITED if self.calls is None else self.calls),
            ("verifiers", "address[]", list(self.verifiers)),
            ("longestJob", "uint256", self.longest_job),
            ("nonce", "bytes32", self.nonce),
        ]
        return typed(
            domain("Claimbook", "1", self.chain, self.escrow),
            "Mandate",
            [(Parameter(name, kind), value) for name, kind, value in fields],
        )

    def signed(self, signer: Signer) -> Self:
        """With the signature of the funder, or of the owner of the funder's wallet."""
        return self.model_copy(update={"signature": signer.sign(self.typed_data)})

    def require_signed(self, node: Node) -> None:
        """Raise `Refused` unless the funder's key made the signature, or its wallet accepts it."""
        from eth_account.messages import encode_typed_data

        if node.chain_id != self.chain:
            raise Refused(f"the mandate is for chain {self.chain}, not for {node.chain_id}")
        message, funder = encode_typed_data(full_message=self.typed_data), funder_of(self.deposit)
        digest = keccak(b"\x19" + message.version + message.header + message.body)
        # The key comes first: an EIP-7702 account has code, and still signs with its key.
        if signer_of_digest(digest, self.signature) == funder:
            return
        if not contract_wallets.accepts(node, funder, digest, self.signature):
            raise Refused("the mandate is not signed by the deposit's funder")


def hiring_grant(book: Book, node: Node, mandate: Mandate, key: str | None = None) -> Ask:
    """The request for a hiring budget, in the funder's name, once the mandate has been checked."""
    if repeat := repeated_grant(book, mandate, key):
        return repeat
    funder = funder_of(mandate.deposit)
    with book.reading() as store:
        if state.founded(state.keyring(store)).book != mandate.book:
            raise Refused("the mandate was signed for another book")
        journal = journal_id(store, Source(mandate.chain, mandate.escrow))
        rows = store.query(
            "SELECT asset, sender.id FROM deposit JOIN fund ON fund.id = deposit.fund"
            " LEFT JOIN sender ON sender.address = manager AND sender.chain = ?"
            " WHERE deposit.id = ? AND journal = ?",
            *(mandate.chain, mandate.deposit, journal or 0),
        )
    if not rows:
        raise Refused(f"deposit {mandate.deposit} is not in the book: it may not be final yet")
    [(asset, manager)] = rows
    if manager is None:
        raise Refused(
            "the book does not show its sender as the deposit's manager: "
            "the sender must have run once, and the funder's naming of it must be final"
        )
    binding = Hiring(
        *(mandate.chain, mandate.escrow, mandate.deposit, funder, mandate.verifiers),
        *(mandate.longest_job, mandate.nonce, mandate.signature.lower()),
    )
    limits = mandate.expires, mandate.calls
    ask = Ask(
        funder, Grant(asset, str(mandate.ceiling), mandate.spender, SENDER, *limits, binding), key
    )
    mandate.require_signed(node)
    return ask


def repeated_grant(book: Book, mandate: Mandate, key: str | None) -> Ask | None:
    """The request that this key has made of this mandate, if any. It is not checked again: the
    deposit's manager, or the owners of the funder's wallet, may have changed since."""
    funder = funder_of(mandate.deposit)
    recorded = mandate.model_copy(update={"signature": mandate.signature.lower()})
    with book.reading() as store:
        first = request_keys.first(store, funder, key)
        if first and mandate_of(store, first) == recorded:
            return Ask(funder, state.body(store, first).request, key)
    return None


def mandate_of(store: Store, root: int) -> Mandate | None:
    """The mandate behind a tree of budgets, from the record of its grant."""
    grant = state.body(store, root).request
    if not isinstance(grant, Grant) or not isinstance(binding := grant.binding, Hiring):
        return None
    stated = {
        name: getattr(binding if hasattr(binding, name) else grant, name)
        for name in Mandate.model_fields.keys() - {"book"}
    }
    return Mandate.of(stated | {"book": state.founded(state.keyring(store)).book}, "the mandate")
