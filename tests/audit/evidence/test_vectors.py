"""The vectors of docs/evidence.md, by a verifier that is written from that page alone."""

import json
import re
from base64 import b64decode
from hashlib import sha256
from pathlib import Path

import pytest
from eth_account import Account
from eth_account.messages import encode_defunct
from eth_utils import keccak

import claimbook
import toolchain
from claimbook.ledger import evidence
from claimbook.ledger.signatures import Signer

PAGE = (toolchain.ROOT / "docs" / "evidence.md").read_text(encoding="utf-8")
MANIFEST, RECORDS = re.findall(r"```jsonl?\n(.*?)```", PAGE, re.DOTALL)
HASHED, LINK, FIRST, SECOND = re.findall(r"\| `(.*)` \|\n", PAGE.partition("## Test vectors")[2])


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def signer(signature, *lines):
    message = encode_defunct(text="\n".join(lines))
    return Account.recover_message(message, signature=signature).lower()


def check(manifest_text, records_text):
    """The hash chain, the journals and the signatures. Gives the last marks, and the keys."""
    position, previous, marks, keys, book, since = 0, bytes(32), {}, [], None, None
    for line in records_text.splitlines():
        *header, body, stated, legs = json.loads(line)
        body, position = b64decode(body), position + 1
        previous = sha256(previous + compact([header, legs]) + body).digest()
        assert (header[0], b64decode(stated)) == (position, previous), "hash chain"

        _, kind, time, actor, journal, sequence, _, _ = header
        if journal:
            mark = marks.get(journal, bytes(28))
            number = int.from_bytes(mark[22:]) + 1
            marks[journal] = keccak(body[80:144] + mark + body[172:])[:22] + number.to_bytes(6)
            assert body[144:172] == marks[journal], "journal"
            occasion = int.from_bytes(body[176:188]), "0x" + body[188:208].hex()
            assert (sequence, time, actor) == (number, *occasion), "header"
        elif kind in ("found", "rotate") and "refused" not in json.loads(body)["outcome"]:
            request = json.loads(body)["request"]
            book = request.get("book", book)
            text = "Claimbook rotation", f"Book: {book}", f"Replaces: {since}"
            text += f"Key: {request['key']}", f"Operators: {' '.join(request['operators'])}"
            signers = [signer(each, *text) for each in request.get("signatures", [])]
            assert not keys or keys[-1] in signers, "handing over"
            keys, since = [*keys, request["key"]], position

    manifest, end = json.loads(manifest_text), "0x" + previous.hex()
    assert (manifest["position"], manifest["hash"]) == (position, end), "manifest"
    text = "Claimbook export", "Version: 1", f"Position: {position}", f"Hash: {end}"
    assert signer(manifest["signature"], *text) == keys[-1], "signature"
    return marks, keys


def read(folder):
    return [Path(folder, name).read_text() for name in ("manifest.json", "records.jsonl")]


@pytest.fixture
def vectors(tmp_path):
    (folder := tmp_path / "vectors").mkdir()
    (folder / "manifest.json").write_text(MANIFEST)
    (folder / "records.jsonl").write_text(RECORDS)
    return folder


def test_the_page_is_enough_to_check_its_vectors():
    assert check(MANIFEST, RECORDS) == ({1: bytes.fromhex(LINK[2:58])}, [FIRST, SECOND])
    third = json.loads(RECORDS.splitlines()[2])
    assert compact([third[:8], third[10]]).decode() == HASHED
    assert [Account.from_key(bytes([n]) * 32).address.lower() for n in (1, 2)] == [FIRST, SECOND]


def test_and_to_check_what_claimbook_exports_today(operator, world):
    operator.anchor()
    operator.rotate("second")
    assert check(*read(operator.export()))[1] == [world.first, world.second]


def test_claimbook_accepts_the_vectors_and_writes_the_same_bytes(vectors, tmp_path):
    result = claimbook.verify(vectors, claimbook.Trust.of(signers=[FIRST], events=[LINK]))
    assert (result.verdict, result.proven) == ("ok", 6)

    manifest = evidence.Manifest.of(result.report.head, Signer(bytes([2]) * 32))
    evidence.write(tmp_path / "again", manifest, next(evidence.read_records(vectors)))
    assert read(tmp_path / "again") == [MANIFEST, RECORDS]


def test_each_of_that_verifiers_checks_can_fail(vectors, repackage, tmp_path):
    def forged(name, change):
        [records] = evidence.read_records(vectors)
        change(records)
        return read(repackage(tmp_path / name, records, "forger"))

    def body(index, change):
        return lambda records: setattr(records[index], "body", change(records[index].body))

    faults = {
        "hash chain": (MANIFEST, RECORDS.replace('"40000000"', '"4000000"')),
        "manifest": (MANIFEST, "\n".join(RECORDS.splitlines()[:-1])),
        "journal": forged("a", body(3, lambda old: old[:-1] + b"\1")),
        "header": forged("b", lambda records: setattr(records[3], "time", 1)),
        "handing over": forged("c", body(5, lambda old: old.replace(b"0x5050", b"0x6060"))),
        "signature": forged("d", lambda _records: None),
    }
    for words, package in faults.items():
        with pytest.raises(AssertionError, match=f"^{words}"):
            check(*package)
