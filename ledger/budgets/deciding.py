"""Deciding requests within a transaction. Each answer, a refusal too, is one record."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from claimbook.ledger.budgets import budget_rules, hold_rules, keys, request_keys, requests, state
from claimbook.ledger.budgets.case import Case, Refusal
from claimbook.ledger.budgets.decisions import Body, Decision, Outcome, decode_body
from claimbook.ledger.budgets.requests import KINDS, SWEEP, Ask, Dispatch, Found, Freeze, Step
from claimbook.ledger.budgets.standing import Line, Standing
from claimbook.ledger.budgets.state import Hold, Keyring
from claimbook.ledger.store import Row
from claimbook.ledger.writer import Writer

RULES: dict[type, Callable[[Case, Any], Outcome]] = {
    requests.Grant: budget_rules.grant,
    requests.Share: budget_rules.share,
    requests.Narrow: budget_rules.narrow,
    requests.Revoke: budget_rules.revoke,
    requests.Close: budget_rules.close,
    requests.Reserve: hold_rules.reserve,
    requests.Dispatch: hold_rules.dispatch,
    requests.Reverse: hold_rules.reverse,
    requests.Retain: hold_rules.retain,
    requests.Reconcile: hold_rules.reconcile,
    requests.Settle: hold_rules.settle,
    requests.Commit: hold_rules.commit,
    requests.Release: hold_rules.release,
    requests.Found: keys.found,
    requests.Rotate: keys.rotate,
    requests.Freeze: keys.freeze,
    requests.Confirm: keys.confirm,
}

_encode = msgspec.json.Encoder().encode


def decide(writer: Writer, asks: Sequence[Ask], now: float | None = None) -> list[Decision]:
    """Decide these in order. Queries then see the result, and it is durable once the writer is.

    A refusal is returned, not raised: an error that ends the transaction would erase its record.
    """
    return Sitting(writer, now).decide(asks)


def found(writer: Writer, key: str, operators: Sequence[str], now: float | None = None) -> Decision:
    """Give a book its key and its operators. No other request is heard before this one."""
    request = Found(f"0x{secrets.token_hex(32)}", key, tuple(operators))
    if state.keyring(writer.store) is None:
        writer.store.insert("secret", ("id", "secret"), [(1, secrets.token_bytes(32))])
        writer.store.save("keyring", [Keyring(1, "", "", "", 0, None, 0)])
    return decide(writer, [Ask(key, request)], now)[0].accepted()


class Sitting:
    """Decisions at one time, in one transaction, while nothing else there touches budgets."""

    def __init__(self, writer: Writer, now: float | None = None) -> None:
        self._writer = writer
        rows = writer.store.query(
            f"SELECT {','.join(Keyring.__struct_fields__)}, secret"
            " FROM keyring JOIN secret USING (id) WHERE id = 1"
        )
        self.keys = state.founded(Keyring(*rows[0][:-1]) if rows else None)
        self._stored_keys = msgspec.structs.replace(self.keys)
        self._secret = rows[0][-1]
        self.keys.time = max(self.keys.time, int(time.time() if now is None else now))

    def decide(self, asks: Sequence[Ask]) -> list[Decision]:
        """See `decide`."""
        decisions: list[Decision] = []
        start = 0
        for end, ask in enumerate(asks, 1):
            if type(ask.request) is Freeze or end == len(asks):
                decisions += self._decide(asks[start:end])
                start = end
                if self.keys.frozen and type(ask.request) is Freeze:
                    self._assume_dispatched()
        return decisions

    def _assume_dispatched(self) -> None:
        """The book may have lost any hold's dispatch, so no deadline may reverse one now."""
        unsure = "ended IS NULL AND dispatched IS NULL ORDER BY id LIMIT 10000"
        while holds := state.holds(self._writer.store, unsure):
            for decision in self._decide([Ask(SWEEP, Dispatch(hold.id)) for hold in holds]):
                decision.accepted()

    def _decide(self, asks: Sequence[Ask]) -> list[Decision]:
        writer, standing = self._writer, Standing(self._writer)
        hashed = list(map(self._hashed, asks))
        standing.read(
            (budget for ask in asks if (budget := getattr(ask.request, "budget", None))),
            (ask.request.hold for ask in asks if isinstance(ask.request, Step)),
        )
        firsts = self._firsts(standing, [key for key in hashed if key])
        decisions, before = [], writer.next_position
        new_keys: list[Row] = []
        for ask, key in zip(asks, hashed, strict=True):
            first = firsts.get(key)
            if first and first.request == ask.request:
                decisions.append(first)
                continue
            decision = self._record(standing, ask, key, conflict=first is not None)
            decisions.append(decision)
            if key and not first:
                firsts[key] = decision
                new_keys.append((key, decision.position))

        writer.flush()
        writer.store.insert("request", ("key", "position"), new_keys)
        standing.save()
        # A repeated request makes no record, so its time must not be stored either.
        if writer.next_position > before and self.keys != self._stored_keys:
            writer.store.save("keyring", [self.keys])
            self._stored_keys = msgspec.structs.replace(self.keys)
        return decisions

    def _record(self, standing: Standing, ask: Ask, key: str | None, *, conflict: bool) -> Decision:
        writer, actor, request = self._writer, ask.actor, ask.request
        case = Case(standing, self.keys, actor, writer.next_position)
        try:
            if conflict:
                raise Refusal("conflict")
            outcome = RULES[type(request)](case, request)
            standing.changed(case.line, case.hold)
        except Refusal as refusal:
            outcome = Outcome(refusal.args[0])
        line, hold = case.line, case.hold
        position = writer.append(
            KINDS[type(request)],
            _encode(Body(request, outcome, key)),
            actor=actor,
            time=case.time,
            fund=line[0].id if line else None,
            subject=hold.id if hold else line[-1].id if line else None,
            movements=case.movements,
        )
        budgets, steps = _lineage(line, hold, position)
        digest = writer.head.hash.hex()
        return Decision(position, digest, case.time, actor, request, outcome, budgets, steps)

    def _hashed(self, ask: Ask) -> str | None:
        return None if ask.key is None else request_keys.hashed(self._secret, ask.actor, ask.key)

    def _firsts(self, standing: Standing, hashed: list[str]) -> dict[str | None, Decision]:
        """The decisions that these keys already have."""
        store = self._writer.store
        known = hashed and store.query("SELECT position FROM request WHERE key = ANY(?)", hashed)
        return dict(recorded(standing, [row[0] for row in known])) if known else {}


def recorded(standing: Standing, positions: list[int]) -> Iterator[tuple[str | None, Decision]]:
    """The decisions at these positions as they were first given, each after its hashed key."""
    rows = standing.writer.store.query(
        "SELECT position, hash, time, actor, subject, body FROM record"
        " WHERE position = ANY(?) ORDER BY position",
        positions,
    )
    subjects = [row[4] for row in rows if row[4]]
    standing.read(subjects, subjects)
    for position, digest, moment, actor, subject, raw in rows:
        body, hold = decode_body(raw), standing.hold(subject)
        lineage = _lineage(standing.line(hold.budget if hold else subject), hold, position)
        decided = actor, body.request, body.outcome
        yield body.key, Decision(position, digest.hex(), moment, *decided, *lineage)


def _lineage(
    line: Line, hold: Hold | None, position: int
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    steps = hold.steps if hold else ()
    return tuple([b.id for b in line]), tuple([step for step in steps if step <= position])
