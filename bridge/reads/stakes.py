"""What the `stake` table must hold, by a replay."""

from claimbook.bridge.checking.replay import Escrows
from claimbook.bridge.terms import funder_of
from claimbook.ledger.stored import Stored


def expect_stakes(escrows: Escrows, stored: Stored) -> None:
    """Say that each allocation which is open where the history ends has its row."""
    columns = "position", "funder", "disputable", "due"
    expect = stored.table("stake", columns, lambda row: f"the allocation of record {row[0]}")
    for journal in escrows.journals.values():
        for name, it in journal.escrow.allocations.items():
            funder = funder_of(it.terms.deposit)
            expect((journal.trails[name].first, funder, int(it.state == "decided"), it.due))
