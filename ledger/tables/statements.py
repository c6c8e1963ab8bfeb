"""What keeps statements flat as the book grows. No sync writes here."""

from sqlalchemy import Index

from claimbook.ledger.tables.columns import APPEND_ONLY, Table, number, word


class Folio(Table, table=True):
    """What a run of an escrow's events did for one statement's scope, in one asset."""

    __table_args__ = (Index("folio_by_run", "journal", "through"), {"info": APPEND_ONLY})

    scope: str = word(primary_key=True)
    journal: int = number(primary_key=True)
    asset: int = number(primary_key=True)
    time: int = number(primary_key=True)
    """That of the scope's last record in the run."""
    through: int = number(primary_key=True)
    """The sequence number at which the run ends."""
    positions: str = word()
    """The scope's records in the run, as JSON."""
    carried: str = word()
    """All that has moved for the scope since its first record, as JSON."""
