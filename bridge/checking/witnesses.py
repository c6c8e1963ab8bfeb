"""Holding a history against what comes from outside it, and saying how much each thing proves.

A history can name any key and any anchor log. Those are checked, since they can expose it, but
only what the auditor names can prove it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

import msgspec

from claimbook.bridge.checking.anchor_log import AnchorLog
from claimbook.bridge.checking.audit import Audit
from claimbook.bridge.checking.trust import Kept, Link, Trust, gist
from claimbook.bridge.events import LINK_AT
from claimbook.bridge.journal import sequence_of
from claimbook.bridge.nodes.node import Node
from claimbook.ledger.budgets.decisions import decode_body
from claimbook.ledger.errors import BadInput, Unavailable
from claimbook.ledger.records import Record
from claimbook.ledger.replay import MALFORMED
from claimbook.ledger.succession import KEY_KINDS, Term, terms

SIGNERS = "signers"
"""The check that each key that the auditor expects is one of the book's."""
EVENTS = "events"
"""The check of events that the auditor read from the chain."""
ANCHORS = "anchors"
"""The check that each anchor holds the hash of the record at its position."""
RECEIPTS = "receipts"
"""The check that each kept receipt tells of the record at its position."""


class Proof(msgspec.Struct, frozen=True, omit_defaults=True):
    """How much of a history one outside source proves."""

    source: str
    records: int = 0
    """It proves every record up to this position."""
    escrow: str | None = None
    events: int = 0
    """It proves this escrow's events up to this number, and so the postings that they cause."""
    note: str = ""


class Witnesses:
    """Call `watch` around the records that the audit runs, and `check` once it has finished."""

    def __init__(self, audit: Audit, trust: Trust, nodes: Sequence[Node] | None) -> None:
        if trust.anchor_logs and not nodes:
            raise BadInput("an anchor log is read from a node: give --rpc URL")
        self._nodes = nodes
        self.proofs: list[Proof] = []
        self.terms: list[Term] = []
        self.checks: list[str] = []
        self._audit, self._findings, self._trust = audit, audit.findings, trust
        self._key_records: list[tuple[int, bytes]] = []
        self._hashes: dict[int, bytes | None] = {head.position: None for head in trust.anchors}
        self._marks: dict[int, dict[int | None, bytes]] = {
            sequence_of(link.mark): {} for link in trust.events
        }
        self._awaited: defaultdict[int, list[Kept]] = defaultdict(list)
        for kept in trust.receipts:
            self._awaited[kept.position].append(kept)
        self._receipted = 0

    def watch(self, records: Iterable[Record]) -> Iterator[Record]:
        """The same records, with those that a check needs noted on the way."""
        hashes, marks, awaited = self._hashes, self._marks, self._awaited
        for record in records:
            if record.kind in KEY_KINDS:
                self._key_records.append((record.position, record.body))
            if record.sequence in marks:
                marks[record.sequence][record.journal] = record.body[LINK_AT : LINK_AT + 28]
            if record.position in hashes:
                hashes[record.position] = record.hash
            if record.position in awaited:
                self._compare_receipts(record, awaited.pop(record.position))
            yield record

    def check(self, hash_at: Callable[[int], bytes | None], *, live: bool) -> None:
        """`hash_at` looks a record up. A `live` book must hold every anchor; a copy may be old."""
        trust, nodes = self._trust, self._nodes
        self.terms = terms(self._key_records)
        self._check_signers()
        for link in trust.events:
            self._check_event(link)
        self._check_anchors()
        self._check_receipts()
        if nodes:
            try:
                for log in self._logs(nodes):
                    self._check_log(log, hash_at, live=live)
            except Unavailable as obstacle:
                self._findings.obstacles[ANCHORS] = str(obstacle)
        asked = {
            SIGNERS: trust.signers,
            EVENTS: trust.events,
            ANCHORS: trust.anchors or (nodes and (trust.anchor_logs or self._audit.logs.named)),
            RECEIPTS: trust.receipts,
        }
        self.checks = [check for check, given in asked.items() if given]

    def _check_signers(self) -> None:
        keys = [term.key for term in self.terms]
        for signer in self._trust.signers:
            self._findings.cases[SIGNERS] += 1
            if signer not in keys:
                self._findings.add(SIGNERS, "the book", "key", signer, " then ".join(keys) or None)

    def _check_event(self, link: Link) -> None:
        number, findings = sequence_of(link.mark), self._findings
        findings.cases[EVENTS] += 1
        marks = [
            (journal.escrow.address, self._marks[number].get(journal.id))
            for journal in self._audit.escrows.journals.values()
            if link.escrow in (None, journal.escrow.address)
        ]
        if escrows := [escrow for escrow, mark in marks if mark == link.mark]:
            self.proofs.append(Proof(f"event {number}", escrow=escrows[0], events=number))
        elif marks and all(mark for _, mark in marks):
            escrow, mark = marks[0]
            due, found = link.mark[:22], mark and mark[:22]
            findings.add(EVENTS, f"escrow {escrow}", f"digest of event {number}", due, found)
        else:
            findings.obstacles[EVENTS] = (
                f"the history does not reach that event, number {number:,}:"
                " give an earlier one, or ask for a later export"
            )

    def _check_anchors(self) -> None:
        for position, due in self._trust.anchors:
            if self._compare_anchor("the anchor given", position, due, self._hashes[position]):
                self.proofs.append(Proof(f"anchor at record {position}", position))

    def _compare_anchor(self, name: str, position: int, due: bytes, found: bytes | None) -> bool:
        self._findings.cases[ANCHORS] += 1
        if due != found:
            self._findings.add(ANCHORS, name, "hash", due, found or "no such record", position)
        return due == found

    def _logs(self, nodes: Sequence[Node]) -> Iterator[AnchorLog]:
        given = [AnchorLog.find(nodes, address) for address in self._trust.anchor_logs]
        yield from given
        for log in self._audit.logs.named:
            if all(log != other.log for other in given):
                yield AnchorLog.find(nodes, log.address, log.chain)

    def _check_log(
        self, log: AnchorLog, hash_at: Callable[[int], bytes | None], *, live: bool
    ) -> None:
        trust, end = self._trust, self._audit.replay.head.position
        reached: dict[str, int] = {}
        later = 0
        ends = {old.key: new and new.since for old, new in pairwise([*self.terms, None]) if old}
        for key in dict.fromkeys([*(term.key for term in self.terms), *trust.signers]):
            reached[key] = 0
            for position, due in log.anchors(key):
                if position > end and not live:
                    later = max(later, position)
                elif self._compare_anchor(f"anchor by {key}", position, due, hash_at(position)):
                    reached[key] = position
                    if position == ends.get(key):
                        break  # it has handed over, so a thief can do no harm with it now

        # A key could sign two successors, but its list of anchors can lead to only one.
        proven = max((reached[signer] for signer in trust.signers), default=0)
        for term in self.terms:
            if term.since <= proven:
                proven = max(proven, reached[term.key])
        note = f"it goes on to record {later:,}" if later else ""
        if log.log.address not in trust.anchor_logs or not trust.signers:
            proven, note = 0, "name both the log and the signer: the history could name any"
        elif proven < max(reached.values()):
            note = "the key that you named did not anchor its successor: name that one too"
        self.proofs.append(Proof(f"anchor log {log.log.address}", proven, note=note))
        if later and end not in reached.values():
            self._findings.obstacles[ANCHORS] = (
                f"the history ends at record {end:,}, which is not anchored, and the anchors go on"
                f" to record {later:,}: it is old or rewritten. Ask for an export through an anchor"
            )

    def _compare_receipts(self, record: Record, receipts: list[Kept]) -> None:
        decision = None
        with suppress(*MALFORMED):
            body = decode_body(record.body)
            decision = gist(record.time, record.actor, body.request, body.outcome)
        for kept in receipts:
            if kept.hash != record.hash:
                self._report(kept, "hash, by a kept receipt", kept.hash, record.hash)
            elif kept.decision != decision:
                self._report(kept, "decision", "the one in a kept receipt", "another")
            else:
                self._receipted = record.position

    def _check_receipts(self) -> None:
        receipts, keys = self._trust.receipts, {term.key for term in self.terms}
        self._findings.cases[RECEIPTS] += len(receipts)
        for kept in receipts:
            if kept.position in self._awaited:
                self._report(kept, "record", "the one in a kept receipt", "no such record")
            if kept.signer not in keys:
                found = f"{kept.signer}: the receipt is not genuine, or this is not its book"
                self._report(kept, "signer of a kept receipt", "one of the book's keys", found)
        if receipts:
            self.proofs.append(Proof("kept receipts", self._receipted))

    def _report(self, kept: Kept, what: str, expected: object, found: object) -> None:
        self._findings.add(RECEIPTS, kept.subject, what, expected, found, kept.position)
