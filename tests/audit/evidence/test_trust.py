"""What each thing from outside a package proves, and that nothing from inside it proves any."""

from pathlib import Path

import msgspec
import pytest

from claimbook import BadInput, Trust, reconcile, verify
from claimbook.bridge.checking import rotation
from claimbook.ledger.budgets.decisions import Decision, Outcome
from claimbook.ledger.budgets.receipts import issue
from claimbook.ledger.budgets.requests import Reserve
from claimbook.ledger.records import history


def link(world, number):
    """The first word of an event's data, as the node shows it."""
    logs = world.anvil.call("eth_getLogs", {"address": world.escrow, "fromBlock": "0x0"})
    return logs[number - 1]["data"][:66]


def keep(receipts):
    Path("kept.jsonl").write_text("".join(receipt.to_json() + "\n" for receipt in receipts))
    return "kept.jsonl"


def test_a_signed_package_is_unchecked_on_its_own_word(operator, claimbook):
    operator.anchor()
    ran = claimbook("verify", operator.export(), "--json")
    assert (ran.status, ran.json["verdict"], ran.json["proven"]) == (3, "unchecked", 0)


def test_a_package_under_another_key_is_broken(operate, world):
    forger = operate("forged.db", "forger")
    forger.found()
    [finding] = verify(forger.export(), Trust.of(signers=[world.first])).report.findings
    assert (finding.check, finding.expected, finding.found) == (
        "signers",
        world.first,
        world.forger,
    )


def test_either_end_of_a_rotation_proves_the_whole(operator, world):
    operator.rotate("second")
    operator.spend(5)
    operator.rotate("third")
    operator.export()
    for key in world.first, world.second, world.third:
        result = verify("package", Trust.of(signers=[key]))
        assert (result.verdict, result.proven) == ("ok", operator.book.head().position)


def test_a_replaced_key_cannot_sign_the_manifest(operator, world, repackage):
    operator.rotate("second")
    with operator.book.reading() as store:
        folder = repackage(Path("package"), history(store), "first")
    [finding] = verify(folder, Trust.of(signers=[world.first])).report.findings
    assert (finding.subject, finding.expected) == ("the manifest", world.second)


def test_operators_that_a_package_names_cannot_pass_trust_on(operate, world):
    """Nobody signs `found`, so a forger can name the true key, and operators who replace it."""
    forger = operate("forged.db")
    forger.found(operators=("ann", "bob"))
    message = rotation.message(forger.book, world.forger)
    signatures = [world.keys[name].signer.sign(message) for name in ("ann", "bob")]
    rotation.rotate(forger.book, world.forger, signatures=signatures)
    forger.key = "forger"

    result = verify(forger.export(), Trust.of(signers=[world.first]))
    assert (result.verdict, result.proven) == ("unchecked", 0)
    assert verify("package", Trust.of(signers=[world.first, world.forger])).verdict == "ok"


def test_an_event_proves_its_journal_up_to_there(operator, world, claimbook):
    operator.export()
    word = link(world, 40)
    for spelling in word, word[2:].upper(), f"{world.escrow}:{word}":
        ran = claimbook("verify", "package", "--event", spelling)
        assert ran.status == 0
        assert "events 1 to 40 of " in ran.out
        assert "rest on the package's own word" in ran.out


def test_an_event_that_differs_is_broken_and_one_not_reached_is_unchecked(operator, world):
    word = link(world, 40)
    differing = f"0x{int(word, 16) ^ 1 << 200:064x}"
    [finding] = verify(operator.export(), Trust.of(events=[differing])).report.findings
    assert finding.what == "digest of event 40"

    operator.export("early", through=20)
    assert verify("early", Trust.of(events=[link(world, 5), word])).verdict == "unchecked"


def test_a_node_proves_the_events_and_no_more(operator, world):
    result = verify(operator.export(), nodes=world.node)
    [proof] = result.proofs
    assert (result.verdict, result.proven, proof.events) == ("ok", 0, result.report.events)


def test_receipts_prove_the_history_up_to_the_last(operator, claimbook):
    refusal = operator.ask(Reserve(operator.budget, "5000", 60), key="again")
    operator.rotate("second")
    repeated = operator.ask(Reserve(operator.budget, "5000", 60), key="again")
    operator.spend(5)

    kept = keep([*operator.receipts, refusal, repeated])
    ran = claimbook("verify", operator.export(), "--receipts", kept, "--json")
    assert (ran.status, ran.json["proven"]) == (0, refusal.position)


@pytest.mark.parametrize("rewritten", [False, True], ids=["lost", "rewritten"])
def test_a_receipt_exposes_what_the_keys_holder_dropped(
    operator, world, fork, claimbook, rewritten
):
    forged = fork(operator)
    receipts = operator.spend(50)
    if rewritten:
        forged.spend(5)
    forged.export()
    assert verify("package", Trust.of(signers=[world.first])).verdict == "ok"

    for command in ("verify", "package"), ("reconcile", "--book", "fork.db", "--offline"):
        ran = claimbook(*command, "--receipts", keep(receipts), "--json")
        assert (ran.status, ran.json["verdict"]) == (1, "broken")
        assert {f["subject"] for f in ran.json["findings"]} == {f"hold {receipts[0].position}"}


def test_a_receipt_that_says_other_than_its_record_is_broken(operator, world):
    true = operator.receipts[-1]
    altered = msgspec.structs.replace(true, outcome=Outcome(committed="1", released="59"))
    decision = Decision(*msgspec.structs.astuple(altered)[: len(Decision.__struct_fields__)])
    [lie] = issue(world.keys["first"].signer, true.book, [decision])

    def faults(receipt):
        result = reconcile(operator.book, None, trust=Trust.of(receipts=[receipt]))
        return [finding.what for finding in result.findings]

    assert faults(true) == []
    assert faults(lie) == ["decision"]
    assert faults(altered) == ["decision", "signer of a kept receipt"]


@pytest.mark.parametrize(
    "given",
    [
        {"signers": ["0x12"]},
        {"events": ["12"]},
        {"events": ["0x" + "00" * 32]},
        {"anchors": ["0x" + "11" * 20]},
        {"anchors": ["0:0x" + "11" * 32]},
        {"receipts": ["missing.jsonl"]},
    ],
)
def test_what_cannot_be_read_is_bad_input(given):
    with pytest.raises(BadInput):
        Trust.of(**given)


@pytest.mark.parametrize(
    "text", ["", "{}\n", "[" * 10**6, '{"request":{"a":' + "[" * 60_000], ids=len
)
def test_so_is_a_file_that_holds_no_receipts(text, tmp_path):
    (tmp_path / "kept").write_text(text)
    with pytest.raises(BadInput):
        Trust.of(receipts=[tmp_path / "kept"])
