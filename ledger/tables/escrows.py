"""Where each escrow stands. All but the cursor follows from the history."""

from sqlalchemy import CheckConstraint, Index, UniqueConstraint, text

from claimbook.ledger.tables.columns import Table, number, word


class Cursor(Table, table=True):
    """How far a journal has been read. Its latest event is the history's to say."""

    journal: int = number(primary_key=True, foreign_key="journal.id")
    final_block: int = number()
    final_time: int = number()
    halted: str | None = word()


class Deposit(Table, table=True):
    """A deposit. Its money is in its fund's accounts."""

    __table_args__ = (UniqueConstraint("id", "journal"),)

    fund: int = number(primary_key=True)
    id: str = word()
    journal: int = number()
    manager: str | None = word()


class Allocation(Table, table=True):
    """An allocation. Its full terms are in the record at its position."""

    __table_args__ = (
        UniqueConstraint("id", "journal"),
        CheckConstraint(
            "(due IS NULL) = (state = 'settled' AND unpaid = 0)", name="what_is_open_has_a_deadline"
        ),
        Index(
            "allocation_by_parent",
            "parent",
            "position",
            sqlite_where=text("parent IS NOT NULL"),
            postgresql_where=text("parent IS NOT NULL"),
        ),
    )

    position: int = number(primary_key=True)
    id: str = word()
    journal: int = number()
    fund: int = number()
    parent: str | None = word()
    beneficiary: str = word()
    verifier: str = word()
    arbiter: str | None = word()
    verdict_window: int = number()
    dispute_window: int = number()
    ruling_window: int = number()
    state: str = word()
    due: int | None = number()
    """Its next deadline; if a share is owed, when that fell due; else nothing."""
    unpaid: int = number()
    latest: int = number()
    """The position of its latest record."""
