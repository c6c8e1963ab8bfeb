"""What the API gives, beside the views of `claimbook.bridge.reads.shapes`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from claimbook.bridge.parties.agreements import Agreement
from claimbook.bridge.reads.shapes import AssetView, Minor, Page, Shape
from claimbook.bridge.sending.operations import Stage
from claimbook.bridge.sending.review import Way
from claimbook.bridge.statements.entries import Item


class Problem(Shape):
    """An error, as RFC 9457 has it."""

    type: str
    """`urn:claimbook:` and the kind of problem."""
    title: str
    status: int
    detail: str
    """One line that names the cause."""
    receipt: dict[str, Any] | None = None
    """For a refusal that is on record, its signed receipt."""


class EscrowInfo(Shape):
    """An escrow that the service follows."""

    chain: int
    address: str


class About(Shape):
    """What this service is, and what it can do."""

    version: str
    escrows: list[EscrowInfo]
    tokens: list[AssetView]
    """Those that the operator answers for."""
    book: str | None
    """The book's id, which receipts and mandates name. Null until it has a key."""
    book_key: str | None
    """The address that signs receipts. Null if there are no budgets."""
    sender: str | None
    """The address that hires and relays. Null if there is none."""


class Challenge(Shape):
    """An EIP-4361 message, for `personal_sign`."""

    message: str


class Identity(Shape):
    """Who the caller is."""

    name: str
    """An address in lower case, or an opaque id."""
    kind: Literal["wallet", "agent", "operator"]
    scopes: list[str]
    expires: int
    chain: int | None
    """For a contract wallet's session, the only chain on which it has authority."""


class Session(Identity):
    """A new session."""

    token: str
    """Send it as `Authorization: Bearer TOKEN`."""


class ReadGrant(Shape):
    """A funder lets a reader see its deposits, their allocations and their statements."""

    funder: str
    reader: str
    chain: int | None
    """If a contract wallet gave it, the only chain on which it holds."""


class Done(Shape):
    """A write that is durable."""

    changed: bool
    """False if things were so already."""


class ResultView(Shape):
    """What the beneficiary said of the work whose hash it claimed."""

    reference: str
    hash: str


class Transaction(Shape):
    """For `eth_sendTransaction`, or one of the calls of `wallet_sendCalls`."""

    to: str
    data: str
    purpose: str


class Relayable(Shape):
    """A call that the service can send. Put the signature into `call.consent.signature`."""

    call: dict[str, Any]
    typed_data: dict[str, Any] | None
    """For `eth_signTypedData_v4`. Null if the call takes no signature."""


class Plan(Shape):
    """How the caller's wallet can do it. Nothing has been sent."""

    chain: int
    subject: str
    """The id that the deposit or allocation has, or will have."""
    summary: str
    """What it will do, to show before the wallet's prompt."""
    transactions: list[Transaction]
    """To send in order. Empty if it has been done already."""
    relayable: list[Relayable]
    """The same with no ether, through `/api/relay`. Empty if that cannot be."""
    job: Agreement | None = None
    """For a lock, the job file."""


class BudgetView(Shape):
    """reserved = committed + released + retained + outstanding."""

    id: int
    parent: int | None
    asset: AssetView
    asset_id: int
    status: Literal["active", "frozen", "revoked", "closed", "expired", "overspent"]
    grantor: str
    spender: str
    meter: str
    """`sender` if it is for hiring."""
    expires: int
    calls: int
    call_limit: int | None
    bound_to: str | None
    """The `CHAIN:ESCROW:ID` of its tree's allocation or deposit."""
    verifiers: list[str] | None
    """For hiring: who may be a job's verifier or arbiter."""
    longest_job: int | None
    """For hiring: the most seconds for which a job may keep its money locked."""
    ceiling: Minor
    available: Minor
    shared: Minor
    withheld: Minor
    deficit: Minor
    """The overruns that its own money has not covered. While there are any, it is `overspent`."""
    reserved: Minor
    committed: Minor
    released: Minor
    retained: Minor
    outstanding: Minor
    overrun: Minor
    spent: Minor


class HoldView(Shape):
    """A hold."""

    id: int
    budget: int
    state: Literal["reserved", "dispatched", "retained", "reversed", "reconciled"]
    amount: Minor
    committed: Minor | None
    deadline: int


class OperationView(Shape):
    """Something that the sender is to get on chain."""

    id: int
    state: Stage
    transaction: str | None
    """The hash of the transaction that was mined for it, once there is one. It may not be final."""


class Hire(Shape):
    """A job that the sender locks out of a budget's deposit."""

    job: Agreement
    hold: int
    operation: OperationView
    receipts: list[dict[str, Any]]
    """One for each step that the hold has taken."""


class EntryView(Shape):
    """An amount that went from one of a deposit's accounts to another."""

    position: int
    time: str
    """Its block's, as ISO 8601 in the statement's zone."""
    item: Item
    amount: Annotated[str, Field(pattern="^-?[0-9]+$")]
    """In minor units. Only `dispute_fee_borne` is negative."""
    asset: AssetView
    source: str
    target: str
    payee: str | None
    deposit: str
    allocation: str | None
    reference: str | None
    cause: str | None
    """Why the job was settled."""
    actor: str
    """Who caused it. To a payee, the job's other payees are named by their roles alone."""
    escrow: str
    sequence: int
    block: int
    transaction: str


class AssetBalances(AssetView):
    """By account, at the two ends of the whole period."""

    opening: dict[str, Minor]
    closing: dict[str, Minor]


class StatementScope(Shape):
    """Whose statement it is."""

    kind: Literal["book", "deposit", "funder", "payee"]
    id: str | None


class StatementSummary(Shape):
    """What a statement covers, and its balances."""

    scope: StatementScope
    first: str | None = Field(alias="from")
    last: str | None = Field(alias="to")
    tz: str
    provisional: bool
    """Whether the period can still gain entries."""
    complete_through: str | None
    assets: list[AssetBalances]


class StatementPage(Page[EntryView]):
    """Some of a statement's entries, by time."""

    summary: StatementSummary | None
    """On the first page alone."""


class ReviewItem(Shape):
    """Something that is past its deadline, or unexplained."""

    since: int
    kind: str
    id: str
    what: str
    ways: list[Way]
    release_message: str | None = None
    """For a hold, what two operators sign with `personal_sign` to release it."""


class FollowerStatus(Shape):
    """How far the book has got with one escrow."""

    chain: int
    escrow: str
    phase: Literal["syncing", "caught_up", "waiting", "failing", "halted"]
    sequence: int
    lag: int
    """The events that the book lacks. Once caught up, none of them is final."""
    finalized_block: int | None
    finalized_age: int | None
    confirmed: bool
    waiting: str | None
    error: str | None
    node_errors: int


class LastVerdict(Shape):
    """The latest scheduled reconciliation."""

    verdict: Literal["ok", "broken", "unchecked"]
    time: int
    position: int
    findings: list[str]
    """The first hundred, or what stood in the way."""


class Readiness(Shape):
    """Whether what this copy says is current."""

    ready: bool
    reasons: list[str]


class Status(Readiness):
    """What an operator watches."""

    escrows: list[FollowerStatus]
    reconciliation: LastVerdict | None
    oldest_open: int | None
    """Since when the oldest item has been up for review."""
    sender_wei: dict[int, Minor]
    """The sender's ether, by chain."""
    sender_trouble: list[str]
