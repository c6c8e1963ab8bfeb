"""Someone with the book's key and its database, who leaves no sum, hash or stored row amiss."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec
from sha3 import keccak_256

from claimbook.bridge import events
from claimbook.bridge.abi import contract, from_hex
from claimbook.bridge.journal import mark_of
from claimbook.bridge.parties.money import Units
from claimbook.bridge.syncing.cursor import Source
from claimbook.bridge.syncing.poster import post
from claimbook.budgets import Budgets
from claimbook.demo.stage import Stage
from claimbook.ledger import records
from claimbook.ledger.assets import Asset
from claimbook.ledger.book import Book
from claimbook.ledger.budgets import receipts, state
from claimbook.ledger.budgets.deciding import decide
from claimbook.ledger.budgets.decisions import Body, Outcome
from claimbook.ledger.budgets.requests import KINDS, Ask, Request
from claimbook.ledger.records import BOUNDARY, Movement, Record
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer

METER = "gateway"


class Forger:
    """Works on a copy of the stage's book, in which it first grants a budget of 100 minor units."""

    def __init__(self, stage: Stage, book: Book) -> None:
        self.stage, self.book = stage, book
        self.kept: list[receipts.Receipt] = []
        """The receipts that the meter was given."""
        asset = Asset(stage.node.chain_id, stage.token)
        with Budgets(book, stage.key) as budgets:
            grant = budgets.grant(asset, Units(100), spender="agent", meter=METER, expires="1d")
        self.budget = grant.position
        self.deposit = f"deposit {events.decode(self.first('deposited').body).id}"

    def first(self, kind: str) -> Record:
        """The first record of a kind."""
        with self.book.reading() as store:
            return next(each for each in records.history(store) if each.kind == kind)

    def ask(self, request: Request, key: str | None = None, *, lose: bool = False) -> int:
        """Let the real writer decide, and give the meter its receipt. Returns the position."""
        with self.book.writing() as writer:
            store = writer.store
            store.query("SAVEPOINT before")
            decisions = decide(Writer(store), [Ask(METER, request, key)])
            if lose:
                store.query("ROLLBACK TO before")
            name = state.founded(state.keyring(store)).book
        self.kept += receipts.issue(self.stage.key.signer, name, decisions)
        return decisions[0].position

    def accept(self, request: Request, outcome: Outcome, hold: int | None, *moves: Movement) -> int:
        """Record as accepted what the real writer would refuse. Returns the position."""
        with self.book.writing() as writer:
            return writer.append(
                KINDS[type(request)],
                msgspec.json.encode(Body(request, outcome)),
                actor=METER,
                time=state.founded(state.keyring(writer.store)).time,
                fund=self.budget,
                subject=hold or writer.next_position,
                movements=[(self._own(a), self._own(b), amount) for a, b, amount in moves],
            )

    def observe_withdrawal(self, amount: int) -> None:
        """Post an event that the escrow never emitted. Its digest folds like a real one."""
        with self.book.reading() as store:
            *_, last = (events.decode(each.body) for each in records.history(store) if each.journal)
        deposited = events.decode(self.first("deposited").body)
        topics = contract("Escrow").member("Withdrawn").topic + from_hex(deposited.id)
        data = last.provenance.block.to_bytes(4) + last.time.to_bytes(12) + from_hex(deposited.by)
        data += amount.to_bytes(32)
        digest = keccak_256(topics + mark_of(last) + data).digest()[:22]
        mark = digest + (last.sequence + 1).to_bytes(6)
        event = events.decode(last.body[: events.TOPICS_AT] + topics + mark + data)
        source = Source(self.stage.node.chain_id, self.stage.escrow)
        post(self.book, source, [event], lambda new: [(None, None)] * len(new))

    def sql(self, statement: str, *parameters: object) -> None:
        """Run a statement behind the book's triggers."""
        with self._behind_the_triggers() as store:
            store.query(statement, *parameters)

    def repost(self, record: Record, legs: Sequence[records.Leg]) -> None:
        """Give a record other movements, and work out the balances and hashes that follow."""
        with self._behind_the_triggers() as store:
            store.query("DELETE FROM movement WHERE position = ?", record.position)
            store.insert(
                "movement",
                ("position", "leg", "fund", "source", "target", "amount"),
                [(record.position, index, record.fund, *leg) for index, leg in enumerate(legs)],
            )
            _rewrite(store)

    def restate_budget(self) -> None:
        """Make the budget's stored totals agree with its accounts and its holds."""
        with self._behind_the_triggers() as store:
            accounts = "SELECT name, balance FROM account WHERE fund = ?"
            held: dict[str, str] = dict(store.query(accounts, self.budget))
            holds = state.holds(store, "budget = ?", self.budget)
            row = state.budget(store, self.budget)
            for account in "available", "committed", "retained", "outstanding":
                setattr(row, account, int(held.get(self._own(account), 0)))
            row.ceiling, row.spent, row.calls = int(held[BOUNDARY]), row.committed, len(holds)
            row.reserved = sum(int(hold.amount) for hold in holds)
            row.released = sum(int(h.amount) - int(h.committed) for h in holds if h.committed)
            store.save("budget", [row.in_text()])

    def _own(self, account: str) -> str:
        return account if account == BOUNDARY else f"{account}:{self.budget}"

    @contextmanager
    def _behind_the_triggers(self) -> Iterator[Store]:
        with self.book.writing() as writer, writer.store.unguarded():
            yield writer.store


def _rewrite(store: Store) -> None:
    digest = records.EMPTY.hash
    balances: Counter[tuple[int | None, str]] = Counter()
    for record in list(records.history(store)):
        digest = record.hash_after(digest)
        store.query("UPDATE record SET hash = ? WHERE position = ?", digest, record.position)
        for source, target, amount in record.legs:
            balances[record.fund, source] -= int(amount)
            balances[record.fund, target] += int(amount)
    applied = records.head(store).position * 256 + 255
    store.query("DELETE FROM account")
    store.insert(
        "account",
        ("fund", "name", "balance", "applied"),
        [
            (fund, name, str(-balance if name == BOUNDARY else balance), applied)
            for (fund, name), balance in balances.items()
        ],
    )
