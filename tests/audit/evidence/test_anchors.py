"""Anchoring, and the forgeries by the key's own holder that anchors expose."""

import threading

import pytest

from claimbook import Broken, Refused, Trust, Wallet, reconcile, verify
from claimbook.bridge.abi import contract
from claimbook.bridge.checking import anchor_log, anchors
from claimbook.bridge.checking.anchor_log import AnchorLog


def verdicts(operator, world, **outside):
    """What `reconcile` says of the book, and `verify` of its export, signed by its present key."""
    trust = Trust.of(**outside)
    folder = operator.export(f"package-{operator.book.name}-{len(outside)}")
    return (
        reconcile(operator.book, world.node, trust=trust).verdict,
        verify(folder, trust, world.node).verdict,
    )


def test_from_deploying_a_log_to_proof_by_it(operator, world, claimbook, monkeypatch):
    monkeypatch.setenv("CLAIMBOOK_KEY", world.secrets["bob"])
    monkeypatch.setenv("CLAIMBOOK_RPC", world.rpc)
    monkeypatch.setenv("CLAIMBOOK_BOOK", "book.db")
    assert "deploy --contract anchor-log" in claimbook("anchor").err
    log = claimbook("deploy", "--contract", "anchor-log", "--json").json["anchor_log"]

    first = claimbook("anchor", "--anchor-log", log, "--json").json
    again = claimbook("anchor", "--json").json
    operator.spend(5)
    claimbook("export", "package")

    assert first["transaction"]
    assert again == first | {"transaction": None}
    by_log = claimbook("verify", "package", "--anchor-log", log, "--signer", world.first, "--json")
    proofs = {proof["source"]: proof["records"] for proof in by_log.json["proofs"]}
    assert proofs[f"anchor log {log}"] == first["position"]
    monkeypatch.delenv("CLAIMBOOK_RPC")
    by_hand = claimbook("verify", "package", "--anchor", "{position}:{hash}".format(**first))
    assert by_hand.status == 0
    assert f"records 1 to {first['position']} of {first['position'] + 3}" in by_hand.out


def test_only_the_books_key_anchors_and_only_in_a_log(operator, world, claimbook, monkeypatch):
    command, before = ("anchor", "--book", "book.db", "--rpc", world.rpc), operator.book.head()
    assert "no anchor log at" in claimbook(*command, "--anchor-log", world.escrow).err
    monkeypatch.setenv("CLAIMBOOK_BOOK_KEY", world.secrets["forger"])
    assert f"key is {world.first}" in claimbook(*command, "--anchor-log", world.log).err
    assert operator.book.head() == before


def test_a_log_or_key_that_only_the_package_names_proves_nothing(operator, world):
    operator.anchor()
    operator.export()
    for outside in {}, {"anchor_logs": [world.log]}, {"signers": [world.first]}:
        proofs = verify("package", Trust.of(**outside), world.node).proofs
        assert [proof.records for proof in proofs if world.log in proof.source] == [0]


def test_every_anchor_counts_however_many_calls_it_takes(operator, world, monkeypatch):
    monkeypatch.setattr(anchor_log, "ANCHORS_A_CALL", 2)
    for cost in range(5):
        operator.spend(cost)
        operator.anchor()
    checks = {tally.check: tally for tally in reconcile(operator.book, world.node).checks}
    assert (checks["anchors"].cases, checks["anchors"].result) == (5, "ok")


def test_a_history_rewritten_and_signed_again(operator, world, fork):
    operator.anchor()
    forged = fork(operator)
    operator.spend(50)
    operator.anchor()
    forged.spend(5)
    forged.spend(5)

    assert verdicts(operator, world) == ("ok", "ok")
    assert verdicts(forged, world) == ("broken", "broken")
    with pytest.raises(Broken, match="is not the one that"):
        forged.anchor()
    with pytest.raises(Broken):
        anchors.behind(forged.book, [world.node])


def test_one_that_drops_every_mention_of_the_log(operator, world, fork):
    forged = fork(operator)
    operator.spend(50)
    operator.anchor()
    forged.spend(5)
    forged.anchor(world.other_log)

    assert verdicts(forged, world) == ("ok", "ok")
    assert verdicts(forged, world, anchor_logs=[world.log]) == ("broken", "broken")


def test_one_that_rewrites_what_the_old_key_anchored(operator, world, fork):
    operator.anchor()
    forged = fork(operator)
    operator.spend(50)
    operator.rotate("second")
    forged.spend(5)
    forged.rotate("second", anchored=False)

    assert verdicts(forged, world, signers=[world.second]) == ("broken", "broken")


def test_one_that_hands_over_to_another_key_to_hide_the_true_ones_anchors(operator, world, fork):
    operator.anchor()
    forged = fork(operator)
    operator.rotate("second")
    operator.spend(50)
    head = operator.anchor().head
    forged.rotate("third", anchored=False)
    forged.spend(5)
    forged.anchor()

    outside = {"signers": [world.first], "anchor_logs": [world.log]}
    assert verdicts(forged, world, **outside) == ("broken", "broken")
    proofs = verify(operator.export(), Trust.of(**outside), world.node).proofs
    assert [proof.records for proof in proofs if world.log in proof.source] == [head.position]


def test_a_successor_that_was_not_anchored_proves_nothing_until_it_is_named(operator, world):
    early = operator.anchor().head
    operator.rotate("second", anchored=False)
    late = operator.anchor().head
    operator.export()

    for key, head in (world.first, early), (world.second, late):
        proofs = verify("package", Trust.of(signers=[key], anchor_logs=[world.log]), world.node)
        assert [p.records for p in proofs.proofs if world.log in p.source] == [head.position]


def test_a_key_that_has_handed_over_can_do_no_harm(operator, world):
    operator.anchor()
    operator.rotate("second")
    position, digest = operator.book.head()
    operator.spend(5)
    false = contract("AnchorLog").call("anchor", position + 1, bytes(32), digest)
    assert not Wallet(world.node, world.keys["first"]).transact(world.log, false).reverted

    assert verdicts(operator, world, signers=[world.first]) == ("ok", "ok")
    assert anchors.behind(operator.book, [world.node]) is None


def test_a_book_that_is_behind_its_own_anchor(operator, world, fork):
    early = operator.anchor().head
    operator.spend(5)
    restored = fork(operator)
    operator.spend(50)
    late = operator.anchor().head

    assert anchors.behind(operator.book, [world.node]) is None
    assert anchors.behind(restored.book, [world.node]) == late
    assert verdicts(restored, world, signers=[world.first]) == ("broken", "unchecked")
    with pytest.raises(Broken, match="ends before"):
        restored.anchor()
    operator.export("through", through=early.position)
    assert verify("through", Trust.of(signers=[world.first]), world.node).verdict == "ok"


def test_a_copy_from_before_the_first_anchor_is_told_where_to_look(operator, world, fork):
    restored = fork(operator)
    head = operator.anchor().head
    assert anchors.behind(restored.book, [world.node], [world.log]) == head


def test_a_copy_from_before_a_rotation_is_behind_the_old_keys_last_anchor(operator, world, fork):
    operator.anchor()
    restored = fork(operator)
    operator.rotate("second")
    assert anchors.behind(restored.book, [world.node]) == operator.book.head()


def test_an_anchor_made_during_a_reconciliation_is_no_fault(operator, world, monkeypatch):
    operator.anchor()
    find = AnchorLog.find

    def after_another_anchor(*arguments):
        operator.spend(5)
        operator.anchor()
        return find(*arguments)

    monkeypatch.setattr(AnchorLog, "find", after_another_anchor)
    result = reconcile(operator.book, world.node)
    assert (result.verdict, result.head.position) == ("ok", operator.book.head().position - 3)


def test_a_schedule_outlasts_a_setback_and_ends_with_its_key(operator, world):
    news, wallet = [], Wallet(world.node, world.keys["first"])
    turns = iter(
        [
            lambda: world.anvil.call("anvil_setBalance", world.first, hex(10**20)),
            lambda: None,
            lambda: operator.spend(5),
            lambda: operator.rotate("second", anchored=False),
        ]
    )

    class Clock(threading.Event):
        def wait(self, _seconds=None):
            next(turns)()

    world.anvil.call("anvil_setBalance", world.first, "0x0")
    with pytest.raises(Refused, match=f"now {world.second}"):
        anchors.keep_anchoring(operator.book, wallet, 3600, Clock(), news.append, world.log)

    assert "has 0 ether" in str(news[0])
    assert [bool(each.transaction) for each in news[1:]] == [True, False, True, True]
    assert news[-1].head == operator.book.head()


def test_rotating_anchors_the_change_and_is_safe_to_repeat(operator, world, claimbook):
    before = operator.anchor().head
    command = "key", "rotate", world.second, "--book", "book.db", "--json"
    assert (claimbook(*command).status, operator.book.head()) == (2, before)

    world.anvil.call("anvil_setBalance", world.first, "0x0")
    assert "run this again" in claimbook(*command, "--rpc", world.rpc).err
    world.anvil.call("anvil_setBalance", world.first, hex(10**20))
    changed, operator.key = operator.book.head(), "second"
    operator.spend(5)
    done = claimbook(*command, "--rpc", world.rpc).json

    assert done["position"] == changed.position == before.position + 1
    latest = AnchorLog(world.node, world.log).latest(world.first)
    assert latest == changed


def test_two_operators_replace_a_lost_key(operator, world, claimbook, monkeypatch):
    command, signatures = ("key", "rotate", world.second, "--book", "book.db"), []
    monkeypatch.delenv("CLAIMBOOK_BOOK_KEY")
    for name in "ann", "bob":
        assert claimbook(*command, *signatures).status != 0
        monkeypatch.setenv("CLAIMBOOK_KEY", world.secrets[name])
        signatures += "--signature", claimbook(*command, "--sign-only").out.strip()

    assert claimbook(*command, *signatures).status == 0
    operator.key = "second"
    assert verdicts(operator, world, signers=[world.second]) == ("ok", "ok")
