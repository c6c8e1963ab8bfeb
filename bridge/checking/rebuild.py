"""Working out again all that a book stores besides its history."""

from claimbook.bridge.checking.audit import Audit
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Broken
from claimbook.ledger.findings import Finding
from claimbook.ledger.records import history
from claimbook.ledger.stored import BALANCES, STATES


def rebuild(book: Book) -> list[Finding]:
    """Put every balance and state right, and return what was wrong. Writers wait meanwhile.

    The history is never touched, and nothing is built on one that does not replay.
    """
    with book.writing() as writer:
        store = writer.store
        audit = Audit(store)
        audit.run(history(store))
        _require_sound(audit.findings.kept)
        audit.finish()
        if audit.stored.repairs:
            with store.unguarded():
                for statement, parameters in audit.stored.repairs:
                    store.query(statement, *parameters)
        return [finding for finding in audit.findings.kept if finding.check in (BALANCES, STATES)]


def _require_sound(findings: list[Finding]) -> None:
    for finding in findings:
        if finding.check != STATES:
            raise Broken(f"the history itself is wrong, so nothing was rebuilt: {finding}")
