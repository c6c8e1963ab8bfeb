"""The life of a hold, its deadline, its request keys, and the book's keys."""

import pytest
from eth_account import Account
from eth_account.messages import encode_defunct

from claimbook import Book, Denied, Refused, found, review
from claimbook.ledger import copying, records
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.deciding import decide
from claimbook.ledger.budgets.decisions import decode_body
from claimbook.ledger.budgets.keys import release_message, rotation_message
from claimbook.ledger.budgets.requests import (
    SWEEP,
    Ask,
    Commit,
    Confirm,
    Dispatch,
    Freeze,
    Reconcile,
    Release,
    Reserve,
    Retain,
    Reverse,
    Revoke,
    Rotate,
    Share,
)
from claimbook.ledger.signatures import Signer


def rotating(office, key, signers, operators=None):
    operators = tuple(each.address for each in operators or office.operators)
    message = rotation_message(office.read(state.keyring), key.address, operators)
    return Rotate(key.address, operators, tuple(each.sign(message) for each in signers))


def test_three_holds_of_eighty(office):
    budget = office.grant(500)
    office.spend(budget, 80, cost=21)
    office.retained(budget, 80)
    office.hold(budget, 80, Reverse)
    law = {"reserved": 240, "committed": 21, "released": 139, "retained": 80}
    assert office.totals(budget) == {"ceiling": 500, "available": 399, **law}


def test_a_refusal_is_a_record_that_moves_nothing(office):
    budget = office.grant(100)
    request = Reserve(budget, "101", 60)
    position = office.ask("agent", request).position
    [record] = office.read(lambda store: list(records.history(store, position - 1)))
    assert (record.kind, record.actor, record.time) == ("reserve", "agent", office.now)
    assert (record.fund, record.subject, record.legs) == (budget, budget, ())
    body = decode_body(record.body)
    assert (body.request, body.outcome.refused) == (request, "insufficient")


@pytest.mark.parametrize(
    ("steps", "refusals"),
    [
        ((), (None, None, "undispatched", "undispatched", "unretained")),
        ((Dispatch,), ("dispatched", "dispatched", None, None, "unretained")),
        ((Dispatch, Retain), ("dispatched", "dispatched", "retained", None, None)),
        ((Reverse,), ("ended",) * 5),
        ((Dispatch, lambda hold: Reconcile(hold, "1")), ("ended",) * 5),
    ],
)
def test_each_step_from_each_state(local, steps, refusals):
    budget = local.grant()
    nexts = Dispatch, Reverse, Retain, lambda hold: Reconcile(hold, "0"), Commit
    for step, refusal in zip(nexts, refusals, strict=True):
        request = step(local.hold(budget, 10, *steps))
        assert local.refusal("agent", request) == "unauthorised"
        assert local.refusal(local.key.address if step is Commit else "meter", request) == refusal


def test_a_deadline_reverses_or_retains_but_never_releases_what_was_dispatched(office):
    def listed():
        return [int(item.id) for item in review(office.book, office.now).items]

    budget = office.grant(100)
    sent = office.hold(budget, 20, Dispatch)
    office.now += 1
    idle = office.hold(budget, 10)
    office.now += 59
    assert office.sweep() == listed() == []
    assert office.refusal(SWEEP, Reverse(idle)) == office.refusal(SWEEP, Retain(sent)) == "early"

    office.now += 2
    assert listed() == [sent]
    assert office.refusal("meter", Dispatch(idle)) == "late"
    assert [decision.request for decision in office.sweep()] == [Retain(sent), Reverse(idle)]

    office.now += 10**8
    assert office.sweep() == []
    assert listed() == [sent]
    assert office.do("meter", Reconcile(sent, "5")).outcome.released == "15"


def test_nothing_is_dispatched_once_its_budget_is_revoked(local):
    hold = local.hold(budget := local.grant(), 10)
    local.do("funder", Revoke(budget))
    assert local.refusal("meter", Dispatch(hold)) == "revoked"


def test_a_repeated_request_gets_its_first_outcome(office):
    budget = office.grant(100)
    request = Reserve(budget, "60", 60)
    accepted, refused = (office.ask("meter", request, key) for key in ("first", "second"))
    office.do("meter", Reverse(accepted.position))
    head = office.book.head()
    assert office.ask("meter", request, "first") == accepted
    assert office.ask("meter", request, "second") == refused
    assert (refused.outcome.refused, office.book.head()) == ("insufficient", head)

    assert office.ask("meter", Reserve(budget, "1", 60), "first").outcome.refused == "conflict"
    assert office.ask("meter", request, "first") == accepted
    assert office.ask("agent", request, "first").accepted().position != accepted.position


def test_a_repeated_request_leaves_the_books_time_where_the_history_has_it(office):
    request = Reserve(office.grant(), "60", 60)
    first = office.ask("meter", request, "once")
    office.now += 5
    assert office.ask("meter", request, "once") == first
    assert office.read(state.keyring).time == first.time


def test_a_key_repeated_within_one_batch(office):
    budget = office.grant(100)
    asks = [Ask("meter", Reserve(budget, amount, 60), "k") for amount in ("1", "1", "2")]
    with office.book.writing() as writer:
        first, again, other = decide(writer, asks, office.now)
    assert (again, other.outcome.refused) == (first, "conflict")


def test_request_keys_are_never_stored_and_outlive_a_rotation_and_a_move(office, tmp_path):
    request, key = Reserve(office.grant(), "1", 60), "invoice of jo@example.com"
    first = office.ask("meter", request, key)
    office.do("funder", rotating(office, Signer(), office.operators[:2]))
    with Book.open(tmp_path / "moved.db", create=True) as moved:
        copying.move(office.book, moved)
        with moved.writing() as writer:
            assert decide(writer, [Ask("meter", request, key)]) == [first]
    assert b"example.com" not in (tmp_path / "moved.db").read_bytes()

    other = type(office)(str(tmp_path / "other.db"))
    with other.book:
        other.ask("meter", request, key)
        [(secret,)] = other.sql("SELECT secret FROM secret")
        assert not any(secret.hex().encode() in b for (b,) in other.sql("SELECT body FROM record"))
        stored = "SELECT key FROM request"
        assert other.sql(stored) != office.read(lambda store: store.query(stored))


def test_releasing_takes_two_operators_who_signed_for_this_hold_of_this_book(office, tmp_path):
    budget = office.grant()
    hold, twin = office.retained(budget, 30), office.retained(budget, 30)
    one, two, three = office.operators
    elsewhere = type(office)(str(tmp_path / "other.db"))
    with elsewhere.book:
        assert elsewhere.retained(elsewhere.grant(), 30) == hold
        foreign = elsewhere.releasing(hold, one, two)
    for wrong in (
        office.releasing(hold, one),
        office.releasing(hold, one, one),
        office.releasing(hold, one, Signer()),
        office.releasing(hold, one, Signer(bytes([1]) * 32)),  # the book's own key
        Release(hold, office.releasing(twin, one, two).signatures),
        Release(hold, ("0x" + "00" * 65, "0x" + "ff" * 64 + "1b")),
        foreign,
    ):
        assert office.refusal(one.address, wrong) == "signatures"

    message = release_message(office.read(state.keyring), office.read(state.hold, hold))
    wallet = Account.sign_message(encode_defunct(text=message), bytes([2]) * 32).signature
    request = Release(hold, (wallet.to_0x_hex(), three.sign(message)))
    assert office.do(one.address, request).outcome.released == "30"
    assert office.do(two.address, Commit(twin)).outcome.committed == "30"


def test_an_operator_cannot_review_what_it_spends(local):
    spender = local.operators[0].address
    hold = local.retained(local.grant(spender=spender), 1)
    assert local.refusal(spender, Commit(hold)) == "unauthorised"


def test_the_key_is_rotated_by_itself_or_two_operators_and_the_operators_only_by_two(office):
    old, new, friends = Signer(bytes([1]) * 32), Signer(), (Signer(), Signer())
    one, two, _ = office.operators
    assert office.refusal("anyone", rotating(office, new, [one, new])) == "signatures"
    assert office.refusal("anyone", rotating(office, new, [old, one], friends)) == "signatures"
    assert office.refusal("anyone", rotating(office, one, [old])) == "same_keys"

    office.do("anyone", earlier := rotating(office, new, [old]))
    office.do("anyone", rotating(office, old, [one, two]))
    assert office.refusal("anyone", earlier) == "signatures"
    office.do("anyone", rotating(office, new, [one, two], friends))
    keys = office.read(state.keyring)
    assert [keys.key, *keys.operators.split()] == [each.address for each in (new, *friends)]


def test_a_book_is_founded_first_and_once(local, tmp_path):
    with pytest.raises(Denied, match="already has a key"):
        found(local.book, local.key, [Signer().address, Signer().address])
    with Book.open(tmp_path / "new.db", create=True) as book:
        with pytest.raises(Denied, match="must all differ"):
            found(book, local.key, [local.key.address, Signer().address])
        with pytest.raises(Refused, match="claimbook init"), book.writing() as writer:
            decide(writer, [Ask("funder", Revoke(1))])


def test_a_freeze_stops_spending_and_trusts_no_hold_to_be_undispatched(office):
    budget, operator = office.grant(), office.operators[0].address
    unsure, known = office.hold(budget, 10), office.hold(budget, 10, Dispatch)
    assert office.refusal("funder", Freeze()) == "unauthorised"
    assert office.refusal(operator, Confirm()) == "unfrozen"
    office.do(operator, Freeze())
    for request in Reserve(budget, "1", 60), Share(budget, "1", "child"), office.granting():
        with pytest.raises(Denied, match="frozen until an operator confirms"):
            office.do("agent", request)
    office.do("meter", Reconcile(known, "4"))

    assert office.refusal("funder", Confirm()) == "unauthorised"
    office.do(operator, Confirm())
    office.now += 61
    office.sweep()
    assert office.state(unsure) == "retained"
    office.hold(budget, 1)
