"""The restores' part of a replay: a gap is on record only with everything frozen after it."""

import msgspec

from claimbook.bridge.checking.anchors import Logs
from claimbook.ledger.budgets.model import Budgets
from claimbook.ledger.gaps import KIND, Gap
from claimbook.ledger.records import Record
from claimbook.ledger.replay import NO_POSTING, Illegal, Posting, Replay

GAPS = "gaps"
"""The check that each restore froze all that it had to."""


class _Change(msgspec.Struct):
    sender: int
    change: str


class Gaps:
    """Adds restores to a replay in which the budgets and the sender are already plugged in."""

    def __init__(self, replay: Replay, budgets: Budgets, logs: Logs) -> None:
        self._findings, self._budgets, self._logs = replay.findings, budgets, logs
        self._sending: set[int] = set()
        replay.models[KIND] = self._restore
        replay.listen("sender", self._on_sender)

    def _on_sender(self, record: Record) -> None:
        body = msgspec.json.decode(record.body, type=_Change)
        if body.change in ("enlist", "resume"):
            self._sending.add(body.sender)
        elif body.change == "freeze":
            self._sending.discard(body.sender)

    def _restore(self, record: Record) -> Posting:
        gap, budgets = msgspec.json.decode(record.body, type=Gap), self._budgets
        if gap.after >= record.position:
            raise Illegal("the backup's last record", "an earlier one", gap.after)
        self._findings.cases[GAPS] += 1
        unfrozen = [f"sender {sender}" for sender in sorted(self._sending)]
        unfrozen += [f"hold {hold.id}" for hold in budgets.holds.values() if not hold.dispatched]
        if budgets.since and (budgets.frozen or 0) <= gap.after:
            unfrozen.append("the budgets")
        for subject in unfrozen:
            self._findings.add(GAPS, subject, "at a restore", "a freeze", "none", record.position)
        if gap.lost_anchors:
            # The loss is on record here. An auditor who names one of these logs still finds it.
            self._logs.named.clear()
        return NO_POSTING
