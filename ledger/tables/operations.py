"""What the sender has set out to do on chain, and the transactions that it signed for that."""

from sqlalchemy import CheckConstraint, Index, UniqueConstraint

from claimbook.ledger.tables.columns import APPEND_ONLY, PERMANENT, Table, number, word


class Sender(Table, table=True):
    """A key whose nonces on one chain the book owns. It follows from the history."""

    __table_args__ = (UniqueConstraint("chain", "address"), {"info": PERMANENT})

    id: int = number(primary_key=True)
    chain: int = number()
    address: str = word()
    floor: int = number()
    """The nonces below this one were used before the book took them over."""
    frozen: int | None = number()
    """The position of the freeze that is in force."""


class Operation(Table, table=True):
    """One call at one nonce. It follows from the history."""

    __table_args__ = (
        UniqueConstraint("sender", "nonce", name="one_operation_a_nonce"),
        UniqueConstraint("allocation", name="one_hire_an_allocation"),
        UniqueConstraint("hold", name="one_hire_a_hold"),
        CheckConstraint(
            "state IN ('sending', 'cancelling', 'exposed', 'locked') AND due IS NOT NULL"
            " OR state IN ('executed', 'settled', 'void') AND due IS NULL",
            name="an_open_operation_has_a_deadline",
        ),
        CheckConstraint("(hold IS NULL) = (allocation IS NULL)", name="a_hire_has_a_hold"),
        Index("operation_by_state", "sender", "state", "nonce"),
        Index("operation_by_intent", "intent"),
        Index("operation_by_due", "due", "id"),
        {"info": PERMANENT},
    )

    id: int = number(primary_key=True)
    sender: int = number()
    nonce: int = number()
    journal: int = number()
    intent: str = word()
    digest: str = word()
    hold: int | None = number()
    allocation: str | None = word()
    state: str = word()
    due: int | None = number()
    latest: int = number()


class Envelope(Table, table=True):
    """An operation's call, and a block in which its nonce was seen to be used."""

    __table_args__ = ({"info": PERMANENT},)

    operation: int = number(primary_key=True)
    call: str = word()
    seen_block: int | None = number()
    seen_hash: str | None = word()


class Attempt(Table, table=True):
    """A signed transaction. It is stored before any node sees it."""

    __table_args__ = (Index("attempt_by_time", "sender", "time", "spent"), {"info": APPEND_ONLY})

    operation: int = number(primary_key=True)
    turn: int = number(primary_key=True)
    sender: int = number()
    time: int = number()
    cancels: int = number()
    gas: int = number()
    fee: int = number()
    tip: int | None = number()
    surcharge: int = number()
    """In gwei, what is allowed for the fees that a rollup charges apart from gas."""
    spent: int = number()
    """The most, in gwei, that the sender's transactions up to this one can cost together."""
    raw: bytes


class Watch(Table, table=True):
    """How far the history has been searched for a sender's strays."""

    sender: int = number(primary_key=True)
    position: int = number()


class Stray(Table, table=True):
    """A lock by a sender's key that no hold explains."""

    __table_args__ = ({"info": PERMANENT},)

    position: int = number(primary_key=True)
    time: int = number()
    acknowledged: int | None = number()
