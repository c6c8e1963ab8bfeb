"""The book's tables, one module a topic.

Beside a module lie the triggers that hold its rules against raw SQL, one file for each database.
SQLModel is slow to import, so only making or copying a book loads this package.
"""

from claimbook.ledger.tables import access, budgets, escrows, history, operations, reads, statements
from claimbook.ledger.tables.columns import Table

__all__ = ["Table", "access", "budgets", "escrows", "history", "operations", "reads", "statements"]
