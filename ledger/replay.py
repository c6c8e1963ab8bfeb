"""Deciding a history again, record by record, with none of the code that wrote it.

This is the frame: the order, the hash chain, the asset registry and the balances. What each other
kind of record may do is for a model to say.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from claimbook.ledger import assets
from claimbook.ledger.assets import Asset
from claimbook.ledger.findings import Findings
from claimbook.ledger.records import BOUNDARY, EMPTY, Head, Leg, Movement, Record

HISTORY = "history"
"""The check that records are in order and chained."""
POSTINGS = "postings"
"""The check that each record was due, and posted what it should have."""

Posting = tuple[int | None, int | None, Sequence[Movement]]
"""What a record should hold: its fund, its subject and its movements."""

NO_POSTING: Posting = (None, None, ())

Decide = Callable[[Record], Posting]


class Illegal(Exception):
    """A record says something that the rules do not allow at its position."""

    def __init__(self, what: str, expected: object, found: object, subject: str = "") -> None:
        self.what, self.expected, self.found, self.subject = what, expected, found, subject


@dataclass(slots=True)
class Fund:
    """A fund as the history has it."""

    name: str
    asset: int | None
    balances: dict[str, int] = field(default_factory=dict)
    """The sum of each account's entries. The boundary's is negative."""


class Replay:
    """The state that a history leads to, and all that was wrong on the way."""

    def __init__(self) -> None:
        self.head = EMPTY
        self.findings = Findings()
        self.assets: dict[int, Asset] = {}
        self.asset_ids: dict[tuple[int, str], int] = {}
        self.funds: dict[int, Fund] = {}
        self.models: dict[str, Decide] = {assets.KIND: self._register_asset}
        """For each kind of record, what decides it. It raises `Illegal`, or gives the posting."""

    def run(self, records: Iterable[Record]) -> None:
        """Take the next records in."""
        position, previous = self.head
        count = posted = 0
        for record in records:
            if record.position != position + 1:
                self._report(HISTORY, record, Illegal("position", position + 1, record.position))
            elif (due := record.hash_after(previous)) != record.hash:
                self._report(HISTORY, record, Illegal("hash", due, record.hash))
            position, previous = record.position, record.hash
            try:
                self._decide(record)
            except Illegal as fault:
                self._report(POSTINGS, record, fault)
            count += 1
            if record.legs:
                self._add_up(record)
                posted += 1
        self.head = Head(position, previous)
        self.findings.cases.update({HISTORY: count, POSTINGS: posted})

    def name_of(self, fund: int | None) -> str:
        """What a finding calls a fund."""
        if fund is None:
            return "the book"
        return self.funds[fund].name if fund in self.funds else f"fund {fund}"

    def _decide(self, record: Record) -> None:
        decide = self.models.get(record.kind)
        if decide is None:
            raise Illegal("kind of record", "a known one", repr(record.kind))
        try:
            fund, subject, movements = decide(record)
        except (ValueError, msgspec.DecodeError) as error:
            raise Illegal("body", f"that of a {record.kind} record", error) from None

        legs = [(source, target, str(amount)) for source, target, amount in movements]
        if fund != record.fund:
            raise Illegal("fund", fund, record.fund, self.name_of(fund))
        if subject != record.subject:
            raise Illegal("subject", subject, record.subject)
        if (legs or record.legs) and legs != list(record.legs):
            raise Illegal("posting", _describe(legs), _describe(record.legs))

    def _add_up(self, record: Record) -> None:
        """Apply the movements as recorded, right or wrong: stored balances answer to these."""
        if record.fund is None:
            return
        if record.fund not in self.funds:
            self.funds[record.fund] = Fund(self.name_of(record.fund), None)
        balances = self.funds[record.fund].balances
        for source, target, digits in record.legs:
            try:
                amount = int(digits)
            except ValueError:
                continue  # it is not the posting that was due, and has been reported as such
            left = balances[source] = balances.get(source, 0) - amount
            balances[target] = balances.get(target, 0) + amount
            if left < 0 and source != BOUNDARY:
                self._report(POSTINGS, record, Illegal(f"balance of {source}", "0 or more", left))

    def _register_asset(self, record: Record) -> Posting:
        asset = msgspec.json.decode(record.body, type=Asset)
        if (asset.chain, asset.token) in self.asset_ids:
            raise Illegal("registrations", 1, 2, f"token {asset.token}")
        self.assets[record.position] = asset
        self.asset_ids[asset.chain, asset.token] = record.position
        return NO_POSTING

    def _report(self, check: str, record: Record, fault: Illegal) -> None:
        subject = fault.subject or self.name_of(record.fund)
        self.findings.add(check, subject, fault.what, fault.expected, fault.found, record.position)


def _describe(legs: Sequence[Leg]) -> str:
    moves = (f"{amount} from {source} to {target}" for source, target, amount in legs)
    return " and ".join(moves) or "no movement"
