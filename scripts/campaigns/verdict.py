"""What a run comes to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from campaigns.scene import ADDRESSES, Scene, until
from claimbook import Node, Trust, reconcile
from claimbook.bridge.sending import nonces, operations
from claimbook.bridge.syncing.cursor import Source, cursor
from claimbook.ledger.budgets.decisions import REASONS, decode_body
from claimbook.ledger.budgets.requests import KINDS

AIMED_AT = (
    *("conflict", "unauthorised", "revoked", "closed", "expired", "own_meter", "outlives_claim"),
    *("over_allocation", "nonce_used", "wider", "wrong_kind", "judge", "too_long", "calls"),
    *("insufficient", "ended", "dispatched", "undispatched", "retained", "overspent"),
)
"""The refusals that the clients provoke."""
NOT_AIMED_AT = tuple(reason for reason in REASONS if reason not in AIMED_AT)

SETTLE_SECONDS = 90
"""Longer than the sender waits before it replaces a transaction that the node holds back."""


class Outcome(NamedTuple):
    """The counts of one run, and all that was wrong with it."""

    faults: dict[str, int]
    refusals: dict[str, int]
    checks: dict[str, int]
    findings: list[str]

    @property
    def unexercised(self) -> list[str]:
        """What should have happened, and never did."""
        counts = self.faults | self.refusals | self.checks
        return [name for name, count in counts.items() if not count]

    @property
    def verdict(self) -> str:
        """`ok`, `broken` or `not exercised`."""
        return "broken" if self.findings else "not exercised" if self.unexercised else "ok"


def refusals(scene: Scene) -> dict[str, int]:
    """How often the history holds each refusal that is aimed at."""
    with scene.book.reading() as store:
        bodies = store.query("SELECT body FROM record WHERE kind = ANY(?)", list(KINDS.values()))
    counts = Counter(decode_body(body).outcome.refused for (body,) in bodies)
    return {reason: counts[reason] for reason in AIMED_AT}


def played_out(scene: Scene) -> bool:
    """Whether the clients have met every refusal, and a metered claim has reached the book."""
    return all(refusals(scene).values()) and any(
        each.check == "claims" and each.cases for each in reconcile(scene.book, None).checks
    )


def judge(scene: Scene, faults: Sequence[str]) -> Outcome:
    """Let the copies finish by themselves, then reconcile with the chain and the kept receipts."""
    node, notes = Node(scene.anvil.url), scene.notes
    source = Source(node.chain_id, scene.escrow)
    last = scene.anvil.height()
    owed = partial(_unfinished, scene, source, last)
    settled = until(lambda: notes.findings or not any(owed()), SETTLE_SECONDS)
    trust = Trust.of(signers=[ADDRESSES["book"]], receipts=notes.receipts)
    result = reconcile(scene.book, node, trust=trust)
    findings = [*map(str, result.findings)]
    findings += [each.result for each in result.checks if each.result.startswith("unchecked")]
    findings += [*_lost_hires(scene), *notes.findings]
    findings += [complaint for copy in scene.copies for complaint in copy.complaints()]
    if not settled:  # or else what is in flight now is the keeper's newest work
        findings += owed()
    return Outcome(
        {name: notes.faults[name] for name in faults},
        refusals(scene),
        {each.check: each.cases for each in result.checks if each.check != "gaps"},  # no restores
        findings,
    )


def _unfinished(scene: Scene, source: Source, last: int) -> Iterator[str]:
    """What the copies still owe, once the faults have stopped."""
    place = cursor(scene.book, source)
    if place.halted or place.final_block < last:
        yield f"the sync stands at block {place.final_block} of {last}: {place.halted or 'behind'}"
    with scene.book.reading() as store:
        if any(sender.frozen for sender in nonces.accounts(store)):
            yield "the sender is frozen"
        for operation in operations.select(store, operations.IN_FLIGHT):
            yield f"operation {operation.id} is still {operation.state}"


def _lost_hires(scene: Scene) -> Iterator[str]:
    with scene.book.reading() as store:
        booked = {each.allocation: each.hold for each in operations.select(store, "hold > 0")}
    for job, hold in scene.notes.hires.items():
        if booked.get(job) != hold:
            yield f"job {job} was hired with hold {hold}, but the book has {booked.get(job)}"
