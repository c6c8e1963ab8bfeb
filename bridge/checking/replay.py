"""The escrows' part of a replay: each observation is decided again by the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import msgspec

from claimbook.bridge import events as facts
from claimbook.bridge.abi import NOBODY, NOTHING
from claimbook.bridge.checking import model
from claimbook.bridge.checking.seals import EVENT_KINDS, JOURNALS
from claimbook.bridge.events import Event, decode
from claimbook.bridge.journal import START, Mark, mark_of
from claimbook.ledger.budgets.requests import Address
from claimbook.ledger.records import Record
from claimbook.ledger.replay import NO_POSTING, Fund, Illegal, Posting, Replay
from claimbook.ledger.shelf import Shelf
from claimbook.ledger.store import Row
from claimbook.ledger.stored import Stored

_JOURNAL = ("id", "chain", "address")
_DEPOSIT = ("fund", "id", "journal", "manager")
_ALLOCATION = (
    *("position", "id", "journal", "fund", "parent", "beneficiary", "verifier", "arbiter"),
    *("verdict_window", "dispute_window", "ruling_window", "state", "due", "unpaid", "latest"),
)


class _Followed(msgspec.Struct, forbid_unknown_fields=True):
    chain: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    address: Address  # in any other spelling, one escrow could be followed and counted twice


@dataclass(slots=True)
class Trail:
    """Where an allocation is in the book: its fund, and its first and its latest record."""

    fund: int
    first: int
    latest: int


class Journal:
    """One escrow, as far as the history goes."""

    def __init__(self, position: int, escrow: model.Escrow) -> None:
        self.id, self.escrow = position, escrow
        self.events = 0
        self.latest: Event | None = None
        self.deposits = escrow.deposits = Shelf(str, model.Deposit)
        self.trails: dict[str, Trail] = {}
        """Of each allocation that the model still has."""

    @property
    def mark(self) -> Mark:
        """Where the journal stands."""
        return mark_of(self.latest) if self.latest else START


class Escrows:
    """Adds the escrows' records to a replay."""

    def __init__(self, replay: Replay, stored: Stored) -> None:
        self.journals: dict[int, Journal] = {}
        self._replay, self._has_store = replay, stored.store is not None
        self._expect_journal = stored.table("journal", _JOURNAL, lambda row: f"escrow {row[2]}")
        self._expect_deposit = stored.table("deposit", _DEPOSIT, lambda row: f"deposit {row[1]}")
        self._expect_allocation = stored.table(
            "allocation", _ALLOCATION, lambda r: f"allocation {r[1]} of {replay.name_of(r[3])}"
        )
        replay.models["journal"] = self._follow
        replay.models.update(dict.fromkeys(EVENT_KINDS.values(), self._observe))

    def tidy(self) -> None:
        """Between records, put older deposits out of memory."""
        for journal in self.journals.values():
            journal.deposits.tidy()

    def deposits(self) -> Iterator[tuple[Journal, str, model.Deposit]]:
        """Every deposit with its journal and its id, only to be read."""
        for journal in self.journals.values():
            for name, deposit in journal.deposits.walk():
                yield journal, name, deposit

    def finish(self) -> None:
        """Say how all that is still open must be stored."""
        for journal in self.journals.values():
            escrow = journal.escrow
            self._replay.findings.cases[JOURNALS] += journal.events
            self._expect_journal((journal.id, escrow.chain, escrow.address))
            for name, allocation in escrow.allocations.items():
                self._expect_allocation(_row(journal, name, allocation))
        for journal, name, deposit in self.deposits():
            self._expect_deposit((deposit.fund, name, journal.id, _unless(NOBODY, deposit.manager)))

    def _follow(self, record: Record) -> Posting:
        source = msgspec.json.decode(record.body, type=_Followed)
        for other in self.journals.values():
            if (other.escrow.chain, other.escrow.address) == (source.chain, source.address):
                raise Illegal("journals", 1, 2, f"escrow {source.address}")
        escrow = model.Escrow(source.chain, source.address)
        self.journals[record.position] = Journal(record.position, escrow)
        return NO_POSTING

    def _observe(self, record: Record) -> Posting:
        journal = self.journals.get(record.journal or 0)
        if journal is None:
            raise Illegal("journal", "one that the book follows", record.journal)
        event = journal.latest = decode(record.body)
        journal.events += 1

        escrow, name, fact = journal.escrow, event.id, event.fact
        allocation = escrow.allocations.get(name)
        try:
            escrow.check(name, fact, event.by, event.time)
            if allocation and type(fact) is facts.Locked:
                raise model.NotAllowed("the allocation exists")
        except model.NotAllowed as refusal:
            subject = self._replay.name_of(record.fund)
            subject = subject if name in subject else f"allocation {name} of {subject}"
            raise Illegal(f"{record.kind} event", "a legal step", refusal, subject) from None
        movements = escrow.apply(name, fact, event.by, event.time)

        if type(fact) is facts.Locked:
            fund = escrow.deposits[fact.terms.deposit].fund
            journal.trails[name] = Trail(fund, record.position, record.position)
            return fund, record.position, movements
        if allocation is None:
            if type(fact) is facts.Deposited:
                self._open_fund(journal, record, name, fact.token)
            return escrow.deposits[name].fund, None, movements
        trail = journal.trails[name]
        trail.latest = record.position
        if name not in escrow.allocations:
            if self._has_store:
                self._expect_allocation(_row(journal, name, allocation))
            del journal.trails[name]
        return trail.fund, trail.first, movements

    def _open_fund(self, journal: Journal, record: Record, deposit: str, token: str) -> None:
        asset = self._replay.asset_ids.get((journal.escrow.chain, token))
        journal.deposits[deposit].fund = record.position
        self._replay.funds[record.position] = Fund(f"deposit {deposit}", asset)
        if asset is None:
            raise Illegal("token", "a registered one", token)


def _row(journal: Journal, name: str, it: model.Allocation) -> Row:
    terms, trail = it.terms, journal.trails[name]
    unpaid = sum(1 << role for role, share in enumerate(it.owed) if share) if any(it.owed) else 0
    return (
        trail.first, name, journal.id, trail.fund, _unless(NOTHING, terms.parent),
        it.job.beneficiary, terms.verifier, _unless(NOBODY, terms.arbiter),
        terms.verdict_window, terms.dispute_window, terms.ruling_window,
        it.state, it.due if it.state != "settled" or unpaid else None, unpaid, trail.latest,
    )  # fmt: skip


def _unless(blank: str, value: str) -> str | None:
    return None if value == blank else value
