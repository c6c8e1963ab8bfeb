"""Ten wrong books. Each one balances and hashes right, so no sum can tell it from a true one.

Each forgery returns its culprit, as a finding must name it.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from claimbook.bridge.checking.reconcile import reconcile
from claimbook.bridge.checking.report import Amounts
from claimbook.bridge.checking.trust import Trust
from claimbook.bridge.checking.verify import verify
from claimbook.demo.forger import Forger
from claimbook.demo.stage import DECIMALS, Stage
from claimbook.ledger.book import Book
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.decisions import Outcome
from claimbook.ledger.budgets.requests import Dispatch, Reconcile, Reserve, Retain, Reverse
from claimbook.ledger.copying import copy
from claimbook.ledger.evidence import export
from claimbook.ledger.findings import Finding, Verdict
from claimbook.ledger.records import BOUNDARY
from claimbook.ledger.replay import HISTORY

_TOKEN = 10**DECIMALS
_THIEF = "0x" + "ba" * 20


def _lost_write(forger: Forger) -> str:
    lost = forger.ask(_reserve(forger, 60), lose=True)
    forger.ask(_reserve(forger, 50))
    return f"hold {lost}"


def _phantom_write(forger: Forger) -> str:
    forger.observe_withdrawal(25 * _TOKEN)
    return forger.deposit


def _refusal_takes_effect(forger: Forger) -> str:
    first = forger.ask(_reserve(forger, 60))
    forger.ask(_reserve(forger, 50), key="second")
    forger.ask(Reverse(first))
    forger.sql("DELETE FROM request WHERE position > ?", first)
    return f"hold {forger.ask(_reserve(forger, 50), key='second')}"


def _applied_twice(forger: Forger) -> str:
    record = forger.first("deposited")
    [(source, target, amount)] = record.legs
    forger.repost(record, [*record.legs, *record.legs, (target, source, amount)])
    return forger.deposit


def _wrong_payee(forger: Forger) -> str:
    record = forger.first("settled")
    [(source, _, amount)] = record.legs
    forger.repost(record, [(source, f"paid:{_THIEF}", amount)])
    forger.sql("UPDATE allocation SET beneficiary = ? WHERE position = ?", _THIEF, record.subject)
    return forger.deposit


def _other_balances(forger: Forger) -> str:
    for account, balance in ("refunded", 90), ("free", 10):
        forger.sql("UPDATE account SET balance = ? WHERE name = ?", str(balance * _TOKEN), account)
    return forger.deposit


def _two_holds(forger: Forger) -> str:
    request = _reserve(forger, 60)
    first = forger.ask(request)
    moves = (BOUNDARY, "available", 20), ("available", "outstanding", 60)
    second = forger.accept(request, Outcome(), None, *moves)
    forger.sql(
        "INSERT INTO hold (id, budget, amount, deadline)"
        " SELECT ?, budget, amount, deadline FROM hold WHERE id = ?",
        *(second, first),
    )
    forger.restate_budget()
    return f"hold {second}"


def _commit_after_reversal(forger: Forger) -> str:
    hold = forger.ask(_reserve(forger, 60))
    return _commit_anyway(forger, hold, dispatched=forger.ask(Reverse(hold)), in_all=21)


def _second_commit(forger: Forger) -> str:
    hold = forger.ask(_reserve(forger, 60))
    dispatched = forger.ask(Dispatch(hold))
    forger.ask(Reconcile(hold, "21"))
    return _commit_anyway(forger, hold, dispatched=dispatched, in_all=42)


def _unlisted_hold(forger: Forger) -> str:
    hold = forger.ask(_reserve(forger, 60))
    forger.ask(Dispatch(hold))
    forger.ask(Retain(hold))
    forger.sql("DELETE FROM hold WHERE id = ?", hold)
    return f"hold {hold}"


def _reserve(forger: Forger, amount: int) -> Reserve:
    return Reserve(forger.budget, str(amount), 3600)


def _commit_anyway(forger: Forger, hold: int, *, dispatched: int, in_all: int) -> str:
    move = "available", "committed", 21
    ended = forger.accept(Reconcile(hold, "21"), Outcome(committed="21"), hold, move)
    forger.sql(
        "UPDATE hold SET dispatched = ?, ended = ?, committed = ? WHERE id = ?",
        *(dispatched, ended, str(in_all), hold),
    )
    forger.restate_budget()
    return f"hold {hold}"


Forgery = Callable[[Forger], str]

GALLERY: dict[str, Forgery] = {
    "a lost acknowledged write": _lost_write,
    "a phantom write": _phantom_write,
    "a refusal that later took effect": _refusal_takes_effect,
    "one event applied twice, so that it nets out": _applied_twice,
    "the right total to the wrong payee": _wrong_payee,
    "balances that disagree with the history, consistently": _other_balances,
    "two holds of 60 through a budget of 100": _two_holds,
    "a commit after a reversal": _commit_after_reversal,
    "a second commit": _second_commit,
    "a hold left open and unlisted": _unlisted_hold,
}


class Exhibit(NamedTuple):
    """What became of one forgery."""

    culprit: str
    sums_pass: bool
    hashes_pass: bool
    verdict: Verdict
    source: str | None
    """The first of the replay, the chain and the kept receipts that names the culprit."""
    finding: Finding | None
    export: Verdict
    """That of `verify`. An export holds the history alone, and so no fault in what is stored."""

    @property
    def as_promised(self) -> bool:
        """Whether it passes for right, and is exposed all the same."""
        return self.sums_pass and self.hashes_pass and self.finding is not None


def exhibit(stage: Stage, forge: Forgery, location: str | Path, package: Path) -> Exhibit:
    """Forge a copy of the stage's book at a new location, export it, and examine both."""
    with Book.open(location, create=True) as book:
        with stage.book.reading() as store, book.writing() as writer:
            copy(store, writer.store)
        forger = Forger(stage, book)
        culprit = forge(forger)
        trust = Trust.of(signers=[stage.key.address], receipts=forger.kept)
        source = finding = None
        for name, node, trusted in (
            ("the replay", None, None),
            ("the chain", stage.node, None),
            ("a kept receipt", stage.node, trust),
        ):
            result = reconcile(book, node, trust=trusted)
            if named := [f for f in result.findings if f"{f.subject} ".startswith(f"{culprit} ")]:
                source, finding = name, named[0]
                break
        hashes_pass = all(each.check != HISTORY for each in result.findings)
        export(book, package, stage.key.signer)
        exported = verify(package, trust, stage.node).verdict
        return Exhibit(
            culprit, sums_pass(book), hashes_pass, result.verdict, source, finding, exported
        )


def sums_pass(book: Book) -> bool:
    """Whether both laws hold by the book's own figures, with no term below zero."""
    with book.reading() as store:
        accounts = "SELECT name, balance FROM account WHERE fund = ?"
        deposits = [
            Amounts.from_balances({name: int(sum_) for name, sum_ in store.query(accounts, fund)})
            for (fund,) in store.query("SELECT fund FROM deposit")
        ]
        budgets = state.budgets(store, "id > 0")
    sums = [(each.deposited, each[:4]) for each in deposits]
    sums += [(b.reserved, (b.committed, b.released, b.retained, b.outstanding)) for b in budgets]
    shares = ((b.ceiling, sum(c.ceiling for c in budgets if c.parent == b.id)) for b in budgets)
    return all(whole == sum(terms) and min(terms) >= 0 for whole, terms in sums) and all(
        shared <= ceiling for ceiling, shared in shares
    )
