"""Writing a package, and what becomes of one that was tampered with or is no package at all."""

import json
import os
from pathlib import Path
from random import Random

import msgspec
import pytest

from claimbook import BadInput, Book, Refused, Trust, Unavailable, export, verify
from claimbook.ledger import evidence
from claimbook.ledger.records import history

RECORDS, MANIFEST = Path("package", evidence.RECORDS), Path("package", evidence.MANIFEST)


@pytest.fixture
def package(operator):
    return operator.export()


def records_of(operator):
    with operator.book.reading() as store:
        return list(history(store))


def test_a_package_holds_the_whole_history_on_either_database(operate, world, book_url, claimbook):
    operator = operate(book_url)
    operator.found()
    operator.spend(21)

    wrote = claimbook("export", "--book", book_url, "package", "--json").json
    ran = claimbook("verify", "package", "--signer", world.first, "--json")

    assert (wrote["signer"], wrote["position"]) == (world.first, operator.book.head().position)
    assert (ran.status, ran.json["verdict"], ran.json["proven"]) == (0, "ok", wrote["position"])
    reconciled = claimbook("reconcile", "--book", book_url, "--offline", "--json").json
    assert ran.json["deposits"] == reconciled["deposits"] != []


def test_a_book_with_no_key_needs_none(operate, claimbook, monkeypatch):
    operate("book.db")
    monkeypatch.delenv("CLAIMBOOK_BOOK_KEY")
    assert "not signed" in claimbook("export", "--book", "book.db", "package").out


def test_an_empty_book_proves_nothing(world):
    with Book.open("empty.db", create=True) as book:
        export(book, "package")
    assert verify("package", nodes=world.node).verdict == "unchecked"


def test_without_the_books_key_an_export_must_ask_to_be_unsigned(
    operator, world, claimbook, monkeypatch
):
    monkeypatch.setenv("CLAIMBOOK_BOOK_KEY", world.secrets["forger"])
    wrong = claimbook("export", "--book", "book.db", "package")
    monkeypatch.delenv("CLAIMBOOK_BOOK_KEY")
    missing = claimbook("export", "--book", "book.db", "package")
    with pytest.raises(Refused, match=world.first):
        export(operator.book, "package")

    assert (wrong.status, missing.status) == (1, 2)
    assert "--unsigned" in wrong.err
    assert "--unsigned" in missing.err
    assert not Path("package").exists()
    assert claimbook("export", "--book", "book.db", "package", "--unsigned").status == 0
    ran = claimbook("verify", "package", "--signer", world.first)
    assert ran.status == 3
    assert "not signed" in ran.err


def test_an_export_replaces_nothing(operator):
    Path("taken").mkdir()
    Path("taken/mine").write_text("kept")
    for place in "taken", "taken/mine", "taken/mine/below":
        with pytest.raises(BadInput):
            operator.export(place)
    assert Path("taken/mine").read_text() == "kept"

    Path("empty").mkdir()
    assert len(list(Path(operator.export("empty")).iterdir())) == 2


def test_an_export_that_fails_leaves_nothing(operator):
    def full_disk(_done, _total):
        raise OSError(28, "No space left on device")

    with pytest.raises(Unavailable, match="No space"):
        operator.export("out/package", on_progress=full_disk)
    assert list(Path("out").iterdir()) == []


def test_an_export_is_one_cut_while_writers_go_on(operator, world):
    before = operator.book.head()
    operator.export(on_progress=lambda *_: operator.spend(1))

    result = verify("package", Trust.of(signers=[world.first]))
    assert (result.verdict, result.report.head) == ("ok", before)
    assert operator.book.head() != before


def tampered(records, random):
    """The records, with one changed, dropped, added or moved."""
    records, at = list(records), random.randrange(len(records))
    record = records[at]
    match random.choice(["change", "change", "change", "drop", "add", "move", "cut"]):
        case "drop":
            del records[at]
        case "add":
            records.insert(random.randrange(len(records) + 1), record)
        case "move":
            records.insert((at + random.randrange(1, len(records))) % len(records), records.pop(at))
        case "cut":
            del records[at:]
        case _:
            field = random.choice(record.__struct_fields__)
            records[at] = msgspec.structs.replace(
                record, **{field: changed(getattr(record, field), random)}
            )
    return records


def changed(value, random):
    if isinstance(value, bytes):
        at = random.randrange(len(value))
        return value[:at] + bytes([value[at] ^ 1 << random.randrange(8)]) + value[at + 1 :]
    if isinstance(value, str):
        return value + "0"
    if isinstance(value, int | None):
        return (value or 0) + random.choice([-1, 1, 2**40])
    return [*value[1:], ("free", "locked", random.choice(["7", "-7", "x", "9" * 5000]))]


def test_any_changed_dropped_added_or_reordered_record_fails(operator, package):
    records, random = records_of(operator), Random(6)
    for turn in range(200):
        RECORDS.write_bytes(msgspec.json.Encoder().encode_lines(tampered(records, random)))
        assert verify(package).verdict == "broken", turn


def test_nor_does_it_pass_with_its_hashes_worked_out_again(operator, world, package, repackage):
    records, random, signed = records_of(operator), Random(7), json.loads(MANIFEST.read_text())
    forged = 0
    for turn in range(200):
        folder = repackage(Path(f"forged-{turn}"), tampered(records, random))
        manifest = msgspec.structs.replace(
            evidence.read_manifest(folder), signature=signed["signature"]
        )
        (folder / evidence.MANIFEST).write_bytes(msgspec.json.encode(manifest) + b"\n")
        if manifest.hash != signed["hash"]:  # a changed position or hash has been put right
            forged += 1
            assert verify(folder, Trust.of(signers=[world.first])).verdict == "broken", turn
    assert forged > 150


def test_any_changed_byte_fails(world, package):
    random, trust = Random(8), Trust.of(signers=[world.first])
    for turn in range(150):
        path = MANIFEST if turn % 3 == 0 else RECORDS
        original = path.read_bytes()
        path.write_bytes(changed(original, random))
        try:
            verdict = verify(package, trust).verdict
        except BadInput:
            verdict = "broken"
        assert verdict == "broken", turn
        path.write_bytes(original)
    assert verify(package, trust).verdict == "ok"


def replacing(path, old, new):
    return lambda: path.write_bytes(path.read_bytes().replace(old, new, 1))


def in_place_of(path, make):
    return lambda: (path.rename("outside"), make(path))


MALFORMED = {
    "is over 1048576 bytes": lambda: (RECORDS.write_bytes(b""), os.truncate(RECORDS, 2**36)),
    "is cut short": lambda: os.truncate(RECORDS, RECORDS.stat().st_size - 1),
    "line 1 of package/records.jsonl is not": lambda: RECORDS.write_bytes(b"[" * 10**6 + b"\n"),
    "line 2 of package/records.jsonl is not": replacing(RECORDS, b"\n", b"\n\n"),
    "not spelled": replacing(RECORDS, b"[]]\n", b'[],"rider"]\n'),
    "is not a record": replacing(RECORDS, b"[]]\n", b"[]," + b"[" * 10**5 + b"]" * 10**5 + b"]\n"),
    "not a record: ": replacing(RECORDS, b"journal", b"journ\xff"),
    "no links": in_place_of(RECORDS, lambda path: path.symlink_to("../outside")),
    "not a plain file": in_place_of(MANIFEST, os.mkfifo),
    "cannot read": RECORDS.unlink,
    "upgrade Claimbook": replacing(MANIFEST, b'"version":1', b'"version":2,"parts":[]'),
    "unknown field": replacing(MANIFEST, b'"version":1', b'"version":1,"records":"../outside"'),
    "json is not spelled": replacing(MANIFEST, b'"version":1', b'"version":1,"position":1'),
    "larger than the limit": lambda: os.truncate(MANIFEST, 2**36),
    "not the manifest": lambda: MANIFEST.write_bytes(b'{"a":' + b"[" * 4000),
}


def test_what_is_no_package_is_refused_in_one_line(operator, claimbook, tmp_path, monkeypatch):
    for number, (words, spoil) in enumerate(MALFORMED.items()):
        operator.export(tmp_path / str(number) / "package")
        monkeypatch.chdir(tmp_path / str(number))
        spoil()
        ran = claimbook("verify", "package")
        assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1), words
        assert words in ran.err
        for path in RECORDS, MANIFEST:
            path.unlink(missing_ok=True)


def faults(folder):
    return {finding.what for finding in verify(folder).report.findings}


def test_a_deeply_nested_body_is_a_finding(operator, repackage):
    asset = records_of(operator)[1]
    asset.body = b'{"more":' + b"[" * 10**5 + b"]" * 10**5 + b"}"
    assert faults(repackage(Path("package"), [asset])) == {"body"}


def test_so_is_a_number_that_no_book_could_hold(operator, repackage):
    records = records_of(operator)
    next(record for record in records if record.legs).legs = [("free", "paid", "9" * 4300)] * 20
    assert "posting" in faults(repackage(Path("amount"), records))

    for number, chain in enumerate((b"-1", b"9" * 100)):
        records = records_of(operator)
        records[0].body = records[0].body.replace(b"31337", chain)
        assert "body" in faults(repackage(Path(f"chain-{number}"), records))

    records = records_of(operator)
    records[1].body = records[1].body.replace(b'"decimals":', b'"decimals":9999999999')
    assert "decimals" in faults(repackage(Path("decimals"), records))


def test_an_escrow_cannot_be_counted_twice_under_two_spellings(operator, world, repackage):
    """Both copies fold, and both match the contract."""
    records = records_of(operator)
    [escrow] = verify(repackage(Path("genuine"), records)).report.escrows
    again = [record for record in records_of(operator) if record.journal]
    moved = {old.position: new for new, old in enumerate([records[0], *again], len(records) + 1)}
    for record in again:
        record.journal, record.fund = moved[record.journal], moved[record.fund]
        record.subject = moved.get(record.subject)
    digits = escrow.address[2:].encode()
    twin = msgspec.structs.replace(records[0], body=records[0].body.replace(digits, digits.upper()))
    forged = repackage(Path("forged"), [*records, twin, *again])
    assert verify(forged, nodes=world.node).verdict == "broken"


def test_reading_stops_where_the_manifest_ends(package):
    RECORDS.write_bytes(RECORDS.read_bytes() * 100 + b"never reached\n")
    assert verify(package).verdict == "broken"
