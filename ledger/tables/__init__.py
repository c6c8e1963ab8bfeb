"""The book's tables, one module a topic.

Beside a module lie the triggers that hold its rules against raw SQL, one file for each database.
scripts/tables.py turns the modules into the `_tables` files, from which a book is made. SQLModel is
slow to import, so only copying a book loads this package.
"""

from claimbook.ledger.tables import access, budgets, escrows, history, operations, reads, statements
from claimbook.ledger.tables.columns import Table

ALL = Table.metadata.sorted_tables
"""Every table, each after those that it refers to."""

__all__ = ["ALL", "access", "budgets", "escrows", "history", "operations", "reads", "statements"]
