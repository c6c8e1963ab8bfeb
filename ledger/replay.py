"""Deciding a history again, record by record, with none of the code that wrote it.

This is the frame: the asset registry, the postings and the balances. What each other kind of record
may do is for a model to say.
"""

import re
import sys
from collections.abc import Callable, Sequence

import msgspec

from claimbook.ledger import assets
from claimbook.ledger.assets import Asset
from claimbook.ledger.errors import BadInput
from claimbook.ledger.findings import Findings
from claimbook.ledger.records import BOUNDARY, EMPTY, Head, Leg, Movement, Record
from claimbook.ledger.shelf import Shelf

HISTORY = "history"
"""The check that records are in order and chained."""
POSTINGS = "postings"
"""The check that each record was due, and posted what it should have."""

Posting = tuple[int | None, int | None, Sequence[Movement]]
"""What a record should hold: its fund, its subject and its movements."""

NO_POSTING: Posting = (None, None, ())

Decide = Callable[[Record], Posting]

MALFORMED = ValueError, TypeError, RecursionError, BadInput, msgspec.DecodeError
"""What reading a body that is no record's can raise."""

_AMOUNT = re.compile("0|[1-9][0-9]{0,35}")
_MOST_DECIMALS = 255


class Illegal(Exception):
    """A record says something that the rules do not allow at its position."""

    def __init__(self, what: str, expected: object, found: object, subject: str = "") -> None:
        self.what, self.expected, self.found, self.subject = what, expected, found, subject


class Fund(msgspec.Struct, array_like=True, gc=False):
    """A fund as the history has it."""

    name: str
    asset: int | None
    balances: dict[str, int] = {}
    """The sum of each account's entries. The boundary's is negative."""


class Replay:
    """The state that a history leads to, and all that was wrong on the way."""

    def __init__(self) -> None:
        self.head = EMPTY
        self.findings = Findings()
        self.assets: dict[int, Asset] = {}
        self.asset_ids: dict[tuple[int, str], int] = {}
        self.funds = Shelf(int, Fund)
        self.models: dict[str, Decide] = {assets.KIND: self._register_asset}
        """For each kind of record, what decides it. It raises `Illegal`, or gives the posting."""

    def run(self, page: Sequence[Record]) -> None:
        """Take the next records in: one or more."""
        posted = 0
        for record in page:
            try:
                movements = self._decide(record)
            except Illegal as fault:
                self._report(record, fault)
                movements = recorded(record)  # stored balances answer to these, right or wrong
            if movements and record.fund is not None:
                self._add_up(record, record.fund, movements)
                posted += 1
        self.head = Head(page[-1].position, page[-1].hash)
        self.findings.cases.update({HISTORY: len(page), POSTINGS: posted})
        self.funds.tidy()

    def listen(self, kind: str, hear: Callable[[Record], None]) -> None:
        """Pass on each record of a kind, once the model that is there has taken it in."""
        decide = self.models[kind]

        def both(record: Record) -> Posting:
            posting = decide(record)
            hear(record)
            return posting

        self.models[kind] = both

    def name_of(self, fund: int | None) -> str:
        """What a finding calls a fund."""
        if fund is None:
            return "the book"
        return known.name if (known := self.funds.peek(fund)) else f"fund {fund}"

    def asset_of(self, chain: int, token: str) -> Asset:
        """A token as the history registered it."""
        asset = self.asset_ids.get((chain, token))
        return Asset(chain, token) if asset is None else self.assets[asset]

    def _decide(self, record: Record) -> Sequence[Movement]:
        decide = self.models.get(record.kind)
        if decide is None:
            raise Illegal("kind of record", "a known one", repr(record.kind))
        try:
            fund, subject, movements = decide(record)
        except MALFORMED as error:
            raise Illegal("body", f"that of a {record.kind} record", error) from None

        if fund != record.fund:
            raise Illegal("fund", fund, record.fund, self.name_of(fund))
        if subject != record.subject:
            raise Illegal("subject", subject, record.subject)
        if movements or record.legs:
            legs = [(source, target, f"{amount}") for source, target, amount in movements]
            if legs != list(record.legs):
                raise Illegal("posting", _describe(legs), _describe(record.legs))
        return movements

    def _add_up(self, record: Record, fund: int, movements: Sequence[Movement]) -> None:
        try:
            balances = self.funds[fund].balances
        except KeyError:
            balances = {}
            self.funds[fund] = Fund(self.name_of(fund), None, balances)
        for source, target, amount in movements:
            left = balances[source] = balances.get(source, 0) - amount
            if target in balances:
                balances[target] += amount
            else:
                balances[sys.intern(target)] = amount  # many funds pay the same payee
            if left < 0 and source != BOUNDARY:
                self._report(record, Illegal(f"balance of {source}", "0 or more", left))

    def _register_asset(self, record: Record) -> Posting:
        asset = msgspec.json.decode(record.body, type=Asset)
        name = f"token {asset.token}"
        if (asset.chain, asset.token) in self.asset_ids:
            raise Illegal("registrations", 1, 2, name)
        if not 0 <= asset.chain < 2**63:
            raise Illegal("chain", "a chain's id", asset.chain, name)
        if not 0 <= (asset.decimals or 0) <= _MOST_DECIMALS:
            raise Illegal("decimals", f"0 to {_MOST_DECIMALS}", asset.decimals, name)
        self.assets[record.position] = asset
        self.asset_ids[asset.chain, asset.token] = record.position
        return NO_POSTING

    def _report(self, record: Record, fault: Illegal) -> None:
        subject, position = fault.subject or self.name_of(record.fund), record.position
        self.findings.add(POSTINGS, subject, fault.what, fault.expected, fault.found, position)


def amount_of(digits: object) -> int | None:
    """What a cell holds, if that is an amount as the book spells one."""
    return int(digits) if type(digits) is str and _AMOUNT.fullmatch(digits) else None


def recorded(record: Record) -> list[Movement]:
    """A record's movements, right or wrong, without those that have no amount."""
    return [
        (source, target, amount)
        for source, target, digits in record.legs
        if (amount := amount_of(digits))
    ]


def _describe(legs: Sequence[Leg]) -> str:
    moves = (f"{amount} from {source} to {target}" for source, target, amount in legs)
    return " and ".join(moves) or "no movement"
