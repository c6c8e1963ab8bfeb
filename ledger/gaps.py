"""The gap that a restore leaves in a history, and the operator's confirmation that ends its freeze.

Whatever was decided between a backup and its restore is gone: spending, narrowing, revocations.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from claimbook.ledger import credentials
from claimbook.ledger.book import Book
from claimbook.ledger.budgets import losses, state
from claimbook.ledger.budgets.deciding import decide
from claimbook.ledger.budgets.decisions import Decision, decode_body
from claimbook.ledger.budgets.receipts import Receipt
from claimbook.ledger.budgets.requests import KINDS, SWEEP, Ask, Confirm, Freeze, Number
from claimbook.ledger.errors import Refused
from claimbook.ledger.fundless import fundless
from claimbook.ledger.heads import NO_END
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer

KIND = "restore"


class Gap(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The body of a `restore` record, which is the last that a restore writes."""

    after: Number
    """The backup's last record."""
    lost_anchors: bool = False
    """Whether anchors vouch for records that are lost. The book then leaves its logs so far."""
    lost_nonces: bool = False
    """Whether a sender has sent transactions that the backup knows nothing of."""


class Pending(NamedTuple):
    """What would work again if the book were confirmed now."""

    restore: int
    """The position of the latest `restore` record."""
    after: int
    """The last record before the gap."""
    lost_nonces: bool
    budgets: list[state.Budget]
    ceilings: dict[int, int | None]
    """Each one's ceiling once the losses are taken off, or None if it will be revoked."""
    tokens: list[credentials.Credential]
    readers: list[tuple[str, str]]
    """Each funder with a reader that it lets in."""
    losses: losses.Losses

    def to_json(self) -> dict[str, object]:
        """The form that `claimbook book confirm --json` prints."""
        spent = {budget: loss.spent for budget, loss in self.losses.budgets.items()}
        return {
            "restore": self.restore,
            "after": self.after,
            "lost_decisions": self.losses.decisions,
            "lost_nonces": self.lost_nonces,
            "budgets": [
                msgspec.structs.asdict(each.in_text())
                | {
                    "spent_since": str(spent.get(each.id, 0)),
                    "new_ceiling": None if (new := self.ceilings[each.id]) is None else str(new),
                }
                for each in self.budgets
            ],
            "tokens": [
                {name: value for name, value in token._asdict().items() if name != "digest"}
                for token in self.tokens
            ],
            "readers": [{"funder": funder, "reader": reader} for funder, reader in self.readers],
        }


def freeze(writer: Writer, now: int) -> None:
    """Stop all that a lost decision might have stopped."""
    store = writer.store
    store.query("UPDATE session SET digest = NULL WHERE digest IS NOT NULL")
    if state.keyring(store):
        decide(writer, [Ask(SWEEP, Freeze())], now)[0].accepted()
    else:  # it has no budgets, and no operator who could confirm a token
        for token in _live_tokens(store, now):
            credentials.revoke(writer, token.id, by=SWEEP, now=now)


def record(writer: Writer, gap: Gap, now: int) -> int:
    """Put a gap into the history, once all is frozen. Returns the record's position."""
    return writer.append(KIND, msgspec.json.encode(gap), actor=SWEEP, time=now)


def unconfirmed(store: Store) -> dict[int, Gap]:
    """The gaps since the latest confirmation, by the position of their records."""
    gaps: dict[int, Gap] = {}
    if (keys := state.keyring(store)) and keys.frozen:
        for position, kind, body in fundless(store, (KIND, KINDS[Confirm])):
            if kind == KIND:
                gaps[position] = msgspec.json.decode(body, type=Gap)
            elif not decode_body(body).outcome.refused:
                gaps.clear()
    return gaps


def pending(book: Book, receipts: Iterable[Receipt], now: int) -> Pending:
    """What there is to confirm, and what the receipts that clients kept show to be lost."""
    with book.reading() as store:
        if not (gaps := unconfirmed(store)):
            raise Refused(f"the book at {book.name} has no restore to confirm")
        after, keys = min(gap.after for gap in gaps.values()), state.founded(state.keyring(store))
        live = "revoked IS NULL AND closed IS NULL AND expires >= ? ORDER BY id"
        budgets, tokens = state.budgets(store, live, now), _live_tokens(store, now)
        readers = store.query("SELECT funder, reader FROM reader WHERE removed IS NULL")
        lost = losses.shown_by(receipts, store, after)
    ceilings: dict[int, int | None] = {each.id: each.ceiling for each in budgets}
    with book.writing() as writer:
        # A rehearsal, so that what is shown is what the rules themselves will do.
        writer.store.query("SAVEPOINT rehearsal")
        for decision in losses.make_good(Writer(writer.store), lost, keys.key):
            budget = state.budget(writer.store, decision.budgets[-1])
            ceilings[budget.id] = None if budget.revoked else budget.ceiling
        writer.store.query("ROLLBACK TO rehearsal")
    lost_nonces = any(gap.lost_nonces for gap in gaps.values())
    return Pending(max(gaps), after, lost_nonces, budgets, ceilings, tokens, readers, lost)


def confirm(book: Book, restore: int, lost: losses.Losses, actor: str) -> list[Decision]:
    """As an operator, take these losses off their budgets and lift the freeze, in one commit."""
    with book.writing() as writer:
        if max(unconfirmed(writer.store), default=None) != restore:
            raise Refused(f"record {restore} is not the restore that waits to be confirmed")
        decisions = losses.make_good(writer, lost, actor)
        return [*decisions, decide(writer, [Ask(actor, Confirm())])[0].accepted()]


def _live_tokens(store: Store, now: int) -> list[credentials.Credential]:
    return [t for t in credentials.page(store, 0, NO_END) if not t.revoked and t.expires > now]
