"""A backup is one cut, and restoring it never refills a budget or revives a token unnoticed."""

import os
import shlex
import stat
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from claimbook import (
    Asset,
    BadInput,
    Book,
    Budgets,
    Denied,
    Key,
    Refused,
    Trust,
    Wallet,
    anchor,
    deploy,
    found,
    reconcile,
    review,
)
from claimbook.bridge.checking.restoring import require_current, restore
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.sending import nonces
from claimbook.demo.chain import EmbeddedChain
from claimbook.ledger import credentials, gaps
from claimbook.ledger.backups import back_up
from claimbook.ledger.budgets.deciding import decide
from claimbook.ledger.budgets.requests import Ask, Confirm, Reconcile, Reserve
from manual import blocks

SECRET = f"{5:064x}"  # the embedded chain gives this key ether
KEY, ANN, BOB, SENDER = Key(SECRET), *(Key(f"{n:064x}") for n in (6, 7, 8))
USD = Asset(1, "0x" + "aa" * 20, "USD", 2)
FUNDER, READER = "0x" + "f0" * 20, "0x" + "e0" * 20


class Office(SimpleNamespace):
    """A book with a budget of 100, and the receipts that its clients keep."""

    def open(self, location, **options):
        book = self.stack.enter_context(Book.open(location, **options))
        return book, self.stack.enter_context(Budgets(book, KEY))

    def spend(self, at_most, cost=None, budget=None):
        with self.budgets.meter(budget or self.budget).call(at_most) as call:
            if cost:
                call.cost(cost)
        self.kept += call.receipts
        return call

    def back_up(self):
        return back_up(self.book, "backup.db")

    def restore(self, *nodes, to="restored.db", **options):
        with Book.open("backup.db") as backup:
            self.restored = restore(backup, to, nodes, **options)
        self.book, self.budgets = self.open(to)

    def confirm(self):
        pending = gaps.pending(self.book, self.kept, int(time.time()))
        gaps.confirm(self.book, pending.restore, pending.losses, KEY.address)
        for budget, ceiling in pending.ceilings.items():  # it did as it showed
            now = self.budgets.show(budget)
            assert ceiling == (None if now.revoked else now.ceiling)
        assert reconcile(self.book, None).findings == []

    def available(self, budget=None):
        return self.budgets.show(budget or self.budget).available / 100

    def token(self):
        now = int(time.time())
        with self.book.writing() as writer:
            terms = {"expires": now + 999, "by": KEY.address, "now": now}
            return credentials.issue(writer, "agent", "agent", ["read"], **terms)[1]

    def accepts(self, token):
        with self.book.reading() as store:
            return bool(credentials.find(store, credentials.digest_of(token)))


@pytest.fixture
def set_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAIMBOOK_BOOK_KEY", SECRET)
    with ExitStack() as stack:

        def set_up(location):
            office = Office(stack=stack, kept=[])
            office.book, office.budgets = office.open(location, create=True)
            found(office.book, KEY, [ANN.address, BOB.address])
            terms = {"spender": "agent", "meter": "meter", "expires": "30d", "calls": 10}
            office.budget = office.budgets.grant(USD, "100", **terms).position
            return office

        yield set_up


@pytest.fixture
def office(set_up):
    return set_up("live.db")


@pytest.fixture
def node():
    return Node([EmbeddedChain()])


def test_a_backup_is_one_cut_while_writers_go_on(set_up, book_url, claimbook):
    office = set_up(book_url)
    office.spend("10", "3")
    before = reconcile(office.book, None)
    head = back_up(office.book, "backup.db", lambda *_: office.budgets.share(3, "1", spender="x"))
    assert head == before.head != office.book.head()
    assert stat.S_IMODE(Path("backup.db").stat().st_mode) == 0o600
    with Book.open("backup.db") as backup:
        assert reconcile(backup, None) == before
        assert [path.name for path in Path().glob("*backup*")] == ["backup.db"]
        with pytest.raises(Refused, match="it is a backup"), backup.writing():
            pass
    again = claimbook("book", "backup", "--book", book_url, "backup.db")
    assert (again.status, "exists" in again.err) == (2, True)


def test_a_backup_cut_short_leaves_nothing(office):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        back_up(office.book, "backup.db", interrupt)
    assert list(Path().glob("*backup*")) == []


def test_an_operator_restores_looks_and_confirms(office, book_url, claimbook):
    token = office.token()
    office.spend("10", "3")
    assert claimbook("book", "backup", "--book", "live.db", "backup.db").status == 0
    office.spend("60", "50")
    Path("kept.jsonl").write_text("".join(f"{each.to_json()}\n" for each in office.kept))

    restored = claimbook("book", "restore", "backup.db", "--book", book_url, "--json").json
    office.book, office.budgets = office.open(book_url)
    confirm = "book", "confirm", "--book", book_url, "--receipts", "kept.jsonl"
    shown = claimbook(*confirm).out
    assert "3 lost decisions" in shown
    assert "narrowed to 50" in shown
    where = "URL" if "://" in book_url else book_url  # which may hold a password
    options = f"--book {where} --receipts kept.jsonl"
    assert shown.endswith(f"claimbook book confirm {restored['position']} {options}\n")
    assert "book confirm" in claimbook("budget", "confirm", "--book", book_url).err
    assert claimbook(*confirm, 1).status == 1
    with pytest.raises(Denied, match="frozen"):
        office.spend("1")
    assert (office.available(), office.accepts(token)) == (97, False)

    [budget] = claimbook(*confirm, restored["position"], "--json").json["budgets"]
    assert (budget["spent_since"], budget["new_ceiling"]) == ("5000", "5000")
    assert (office.available(), office.accepts(token)) == (47, True)
    assert "no restore to confirm" in claimbook(*confirm, restored["position"]).err
    office.spend("47", "47")
    checks = claimbook("reconcile", "--book", book_url, "--offline", "--json").json["checks"]
    assert {"check": "gaps", "cases": 1, "findings": 0, "result": "ok"} in checks


def test_the_manual_shows_what_is_printed_and_recorded(office, claimbook):
    (_, session), (_, record) = blocks("backups.md", "console", "json")
    command, _, shown = session.partition("\n")
    start, end = shown.split("…\n")
    office.token()
    office.spend("10", "3")
    office.back_up()
    receipts = office.spend("60", "50").receipts
    Path("gateway.jsonl").write_text("".join(f"{each.to_json()}\n" for each in receipts))
    office.restore()

    printed = claimbook(*command.removeprefix("$ claimbook").split(), status=0).out
    assert (printed[: len(start)], printed[-len(end) :]) == (start, end)
    assert "Confirmed" in claimbook(*end.split()[1:], status=0).out
    with office.book.reading() as store:
        [(body,)] = store.query("SELECT body FROM record WHERE kind = 'restore'")
    assert body.decode() == record.strip()


def test_what_a_restore_says_to_do_leads_to_the_restored_book(office, claimbook):
    Path("claimbook.toml").write_text('book = "live.db"')
    office.back_up()
    restored = claimbook("book", "restore", "backup.db", "--book", "new book.db", status=0)
    assert "claimbook.toml" in restored.out
    shown = claimbook("book", "confirm", "--book", "new book.db", status=0).out
    _, *arguments = shlex.split(shown.splitlines()[-1])
    assert "Confirmed" in claimbook(*arguments, status=0).out


def test_receipts_count_when_they_come_through_a_pipe(office, claimbook):
    office.back_up()
    office.spend("60", "50")
    office.restore()
    source, sink = os.pipe()
    with os.fdopen(source) as pipe:
        with os.fdopen(sink, "w") as file:
            file.writelines(f"{each.to_json()}\n" for each in office.kept)
        options = "--book", "restored.db", "--receipts", f"/dev/fd/{pipe.fileno()}"
        assert claimbook("book", "confirm", office.restored.position, *options).status == 0
    assert office.available() == 50


def test_a_restore_cut_short_leaves_an_empty_book(office, monkeypatch):
    office.back_up()
    with monkeypatch.context() as patch:
        patch.setattr(gaps, "record", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            office.restore()
    with Book.open("restored.db") as target:
        assert target.head().position == 0
    office.restore()


def test_only_a_backup_is_restored_and_only_into_an_empty_book(office):
    with pytest.raises(BadInput, match="not a backup"):
        restore(office.book, "restored.db")
    head = office.back_up()
    with pytest.raises(Refused, match="already holds a history"):
        office.restore(to="live.db")
    assert office.book.head() == head


def test_each_lost_call_is_taken_off_once(office):
    office.back_up()
    office.spend("10", "3")
    office.spend("10", "12")  # above its hold
    office.spend("20")  # retained
    with office.budgets.meter(office.budget).hold("30") as reversed_:
        pass
    with pytest.raises(Denied) as refused:
        office.spend("999")
    office.kept = (office.kept + reversed_.receipts + [refused.value.decision]) * 2
    before = office.available()
    office.restore()
    assert gaps.pending(office.book, office.kept, 0).losses.decisions == len(office.kept) / 2
    office.confirm()
    assert office.available() == before == 65
    assert office.budgets.show(office.budget).call_limit == 7


def test_what_a_child_spent_does_not_return_to_its_parent(office):
    share = office.budgets.share
    kept, revoked = (share(office.budget, "30", spender="child").position for _ in "12")
    office.back_up()
    lost = share(office.budget, "20", spender="child").position
    for child in kept, revoked, lost:
        office.spend("10", "5", child)
    office.kept += [*office.budgets.revoke(revoked), office.budgets.narrow(kept, ceiling="20")]
    office.budgets.revoke(lost)
    before = office.available(), office.available(kept)
    office.restore()
    office.confirm()
    assert (office.available(), office.available(kept)) == before == (70, 15)
    assert office.budgets.show(revoked).revoked


def test_a_budget_that_a_hold_could_refill_is_revoked(office):
    hold = office.spend("60").id
    office.back_up()
    office.kept.append(office.budgets.reconcile(hold, "0"))
    office.spend("100", "100")
    office.restore()
    office.confirm()
    office.budgets.reconcile(hold, "0")
    assert office.available() == 0


def test_a_call_of_unknown_amount_revokes_its_budget(office):
    office.back_up()
    office.kept = office.spend("10").receipts[1:]
    office.restore()
    office.confirm()
    assert office.budgets.show(office.budget).revoked


def test_a_hold_whose_dispatch_may_be_lost_is_not_released(office):
    hold = office.budgets.decide(Reserve(office.budget, "6000", 1), by="meter").position
    office.back_up()
    office.restore()
    with Budgets(office.book, KEY, lambda: time.time() + 60) as later:
        later.sweep()
    assert office.budgets.show(office.budget).retained == 6000
    office.budgets.decide(Reconcile(hold, "100"), by="meter")
    assert office.available() == 99


def test_a_second_restore_keeps_the_first_gap_open(office):
    office.back_up()
    office.spend("10", "10")
    office.restore()
    Path("backup.db").unlink()
    office.back_up()
    office.restore(to="again.db")
    office.confirm()
    assert office.available() == 90


def test_another_books_receipts_are_no_evidence(office, set_up):
    office.back_up()
    office.kept = set_up("other.db").spend("10", "10").receipts
    office.restore()
    with pytest.raises(BadInput, match="not signed by this book's key"):
        office.confirm()


def test_readers_are_frozen_and_sessions_end(office):
    with office.book.writing() as writer:
        credentials.add_reader(writer, FUNDER, READER, 1)
        columns = "nonce", "digest", "address", "expires"
        writer.store.insert("session", columns, [("n", "d", FUNDER, 2**40)])
    office.back_up()
    office.restore()
    assert office.accepts(office.token())  # no revocation of a new one can be lost
    with office.book.reading() as store:
        assert credentials.chains_read(store, READER, FUNDER) == set()
        assert credentials.funders(store, READER, None, 0, 9) == []
        assert store.query("SELECT digest FROM session") == [(None,)]
    office.confirm()
    with office.book.reading() as store:
        assert credentials.chains_read(store, READER, FUNDER) == {None}


def test_with_no_operator_to_confirm_them_tokens_are_revoked(office):
    office.book, _ = office.open("keyless.db", create=True)
    token = office.token()
    office.back_up()
    office.restore()
    assert (office.restored.frozen, office.accepts(token)) == (False, False)
    assert reconcile(office.book, None).verdict == "ok"


def test_a_backup_behind_its_anchor_is_refused_and_has_a_way_forward(office, node):
    wallet, log = Wallet(node, KEY), deploy(node, KEY, contract="anchor-log")
    anchor(office.book, wallet, log)
    after = office.back_up().position
    office.restore(node, to="in-time.db")
    office.book, office.budgets = office.open("live.db")
    office.spend("10", "3")
    anchor(office.book, wallet)

    with pytest.raises(BadInput, match="give --rpc"):
        office.restore()
    with pytest.raises(Refused, match=f"anchored record {after + 3}.*--accept-loss {after}"):
        office.restore(node)
    with pytest.raises(BadInput, match="ends at record"):
        office.restore(node, accept_loss=after + 1)
    assert not Path("restored.db").exists()

    office.restore(node, accept_loss=after)
    office.confirm()
    anchor(office.book, wallet, deploy(node, KEY, contract="anchor-log", another=True))
    assert reconcile(office.book, node).verdict == "ok"
    # The loss stays in plain sight of whoever knows the old log.
    assert reconcile(office.book, node, trust=Trust.of(anchor_logs=[log])).verdict == "broken"

    Path("backup.db").unlink()
    office.back_up()
    office.restore(node, to="again.db")  # the old log is no longer held against it


def test_an_anchor_log_newer_than_the_backup_can_be_named(office, node):
    office.back_up()
    log = anchor(
        office.book, Wallet(node, KEY), deploy(node, KEY, contract="anchor-log")
    ).log.address
    with pytest.raises(Refused, match="behind the chain"):
        office.restore(node, anchor_logs=[log])


def test_a_backup_behind_its_sender_is_refused_and_has_a_way_forward(office, node):
    with office.book.writing() as writer:
        sender = nonces.enlist(writer, node.chain_id, SENDER.address, 0)
    after = office.back_up().position
    Wallet(node, SENDER).transact(ANN.address, b"")
    with pytest.raises(Refused, match=f"{SENDER.address} has used nonces"):
        office.restore(node)

    office.restore(node, accept_loss=after)
    assert gaps.pending(office.book, [], 0).lost_nonces
    require_current(office.book, [node])  # the loss is on record, so it may be served
    assert [item.kind for item in review(office.book, time.time()).items] == ["sender"]
    assert nonces.resume(office.book, node, sender, "operator").floor == 1
    office.confirm()


def test_the_replay_finds_a_restore_that_froze_nothing(office):
    hold = office.budgets.decide(Reserve(office.budget, "1", 999), by="meter").position
    with office.book.writing() as writer:
        sender = nonces.enlist(writer, 1, SENDER.address, 0)
        gaps.record(writer, gaps.Gap(sender), 0)
    assert [(f.check, f.subject) for f in reconcile(office.book, None).findings] == [
        ("gaps", subject) for subject in (f"sender {sender}", f"hold {hold}", "the budgets")
    ]


def test_only_an_operator_confirms(office):
    office.back_up()
    office.restore()
    pending = gaps.pending(office.book, [], 0)
    with pytest.raises(Denied, match="may not"):
        gaps.confirm(office.book, pending.restore, pending.losses, "agent")
    with office.book.writing() as writer:
        assert decide(writer, [Ask("agent", Confirm())])[0].outcome.refused
    assert gaps.pending(office.book, [], 0).restore == pending.restore
