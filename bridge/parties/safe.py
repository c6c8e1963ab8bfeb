"""Calls as a batch for a Safe's Transaction Builder, whose owners then approve and send it."""

from collections.abc import Sequence
from typing import Any

from claimbook.bridge.abi import checksummed, to_hex
from claimbook.bridge.parties.calls import MOST_ROWS, Call
from claimbook.bridge.parties.escrow import Escrow
from claimbook.bridge.parties.outcomes import approvals, foresee, require_all
from claimbook.ledger.errors import BadInput


def safe_batch(escrow: Escrow, safe: str, calls: Sequence[Call]) -> dict[str, Any]:
    """The batch as JSON. Raises `Refused` for a call that the Safe could not make now."""
    if sum(len(call.jobs) for call in calls) > MOST_ROWS:
        raise BadInput(f"a Safe sends its batch as one transaction: give at most {MOST_ROWS} jobs")
    transactions: list[tuple[str, bytes]] = []
    for call in calls:
        if needed := approvals(escrow, call, safe):
            transactions += [(call.named["token"], data) for data in needed]
        else:
            require_all(foresee(escrow, call, safe))
        transactions.append((call.escrow, call.data))
    functions = dict.fromkeys(call.function for call in calls)
    return {
        "version": "1.0",
        "chainId": str(escrow.chain),
        "createdAt": escrow.now() * 1000,
        "meta": {
            "name": f"Claimbook: {', '.join(functions)}",
            "createdFromSafeAddress": checksummed(safe),
        },
        "transactions": [
            {"to": checksummed(to), "value": "0", "data": to_hex(data)} for to, data in transactions
        ],
    }
