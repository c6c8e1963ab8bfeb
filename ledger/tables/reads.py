"""What keeps reads flat as the book grows. The indexes are in `reads.sql`."""

from sqlalchemy import Index

from claimbook.ledger.tables.columns import Table, number, word


class Stake(Table, table=True):
    """An open allocation under its funder's name. Triggers keep it in step with `allocation`."""

    __table_args__ = (Index("stakes_by_funder", "funder", "disputable", "due", "position"),)

    position: int = number(primary_key=True)
    funder: str = word()
    disputable: int = number()
    due: int = number()
