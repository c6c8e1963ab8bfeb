"""Checking an export: the same replay as a reconciliation, with no database and no node."""

import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import msgspec

from claimbook.bridge.abi import parse_address, to_hex
from claimbook.bridge.checking.audit import Audit
from claimbook.bridge.checking.report import Reconciliation
from claimbook.bridge.checking.trust import Trust
from claimbook.bridge.checking.witnesses import SIGNERS, Proof, Witnesses
from claimbook.bridge.nodes.node import Node
from claimbook.ledger.evidence import Manifest, Progress, read_manifest, read_records
from claimbook.ledger.findings import Verdict
from claimbook.ledger.records import Record
from claimbook.ledger.succession import Term

MANIFEST = "manifest"
"""The check that the history ends where the manifest says, and that the book's key signed that."""
TRUST = "trust"
"""The check that something from outside the package proves some of it."""

_HASH = 32


class Verification(msgspec.Struct, frozen=True):
    """The verdict on a package, and what it rests on."""

    report: Reconciliation
    proofs: list[Proof]
    keys: list[Term]
    """The book's keys, by the package's own word."""

    @property
    def verdict(self) -> Verdict:
        """`ok` only if the package is consistent, and something from outside it proves some."""
        return self.report.verdict

    @property
    def proven(self) -> int:
        """The position up to which every record is proven."""
        return max((proof.records for proof in self.proofs), default=0)

    def to_json(self) -> dict[str, Any]:
        """The form that `claimbook verify --json` prints."""
        return self.summary() | self.report.to_json()

    def summary(self) -> dict[str, Any]:
        """As `to_json`, without the deposits."""
        return {
            "verdict": self.verdict,
            "proven": self.proven,
            "proofs": list(map(msgspec.structs.asdict, self.proofs)),
            "keys": [term._asdict() for term in self.keys],
        } | self.report.summary()


def verify(
    folder: str | os.PathLike[str],
    trust: Trust | None = None,
    nodes: Node | Sequence[Node] | None = None,
    *,
    tokens: Collection[str] = (),
    on_progress: Progress | None = None,
) -> Verification:
    """Replay a package, and hold it against `trust` and the chain. `tokens` is as for `reconcile`.

    Raises `BadInput` if it is not a well-formed package.
    """
    folder, trust = Path(folder), trust or Trust()
    nodes = [nodes] if isinstance(nodes, Node) else nodes
    answered_for = {parse_address(token) for token in tokens}
    manifest = read_manifest(folder)
    audit = Audit()
    witnesses = Witnesses(audit, trust, nodes)
    # Which anchors there are is known only at the end, so the hashes wait on disk.
    with tempfile.TemporaryFile() as hashes:
        records = _stream(folder, manifest.position, hashes if nodes else None, on_progress)
        audit.run(witnesses.watch(records), manifest.position)
        audit.finish()
        count = hashes.tell() // _HASH

        def hash_at(position: int) -> bytes:
            hashes.seek(max(0, min(position - 1, count)) * _HASH)
            return hashes.read(_HASH)

        witnesses.check(hash_at, live=False)

    proofs = _check_manifest(audit, manifest, witnesses.terms, trust.signers) + witnesses.proofs
    if nodes:
        audit.compare_chain(nodes, answered_for)
        proofs += [
            Proof(f"node of chain {escrow.chain}", escrow=escrow.address, events=escrow.events)
            for escrow in audit.reports.values()
            if escrow.lag is not None
        ]
    findings = audit.findings
    if findings.kept:
        proofs = []  # a hash that matches proves nothing of records that do not lead to it
    findings.cases[TRUST] = sum(1 for proof in proofs if proof.records or proof.events)
    if not findings.cases[TRUST] and not findings.kept:
        findings.obstacles[TRUST] = (
            "the package is consistent, but nothing from outside it proves any of it:"
            " give --signer, --event, --anchor, --receipts or --rpc"
        )
    report = audit.report(MANIFEST, *witnesses.checks, TRUST)
    return Verification(report, proofs, witnesses.terms)


def _stream(
    folder: Path, total: int, hashes: IO[bytes] | None, on_progress: Progress | None
) -> Iterator[Record]:
    count = 0
    for page in read_records(folder):
        yield from page
        if hashes:
            hashes.write(b"".join([record.hash for record in page]))
        if (count := count + len(page)) > total:
            return
        if on_progress:
            on_progress(count, total)


def _check_manifest(
    audit: Audit, manifest: Manifest, terms: Sequence[Term], signers: Collection[str]
) -> list[Proof]:
    findings, (position, digest) = audit.findings, audit.replay.head
    findings.cases[MANIFEST] += 1
    stated = manifest.position, manifest.hash
    names = "last record, by the manifest", "last hash, by the manifest"
    findings.compare(MANIFEST, "the package", names, stated, (position, to_hex(digest)))
    key = terms[-1].key if terms else None
    if manifest.signature and (key is None or manifest.signer() != key):
        findings.add(MANIFEST, "the manifest", "signer", key, manifest.signer() or "no signature")

    named = [index for index, term in enumerate(terms) if term.key in signers]
    if not named:
        return []
    signer, successors = terms[named[-1]].key, terms[named[-1] + 1 :]
    # Anyone can write a history in which operators of their own replace a key that is trusted.
    if unvouched := [term for term in successors if not term.handed_over]:
        findings.obstacles[SIGNERS] = (
            f"record {unvouched[0].since:,} makes {unvouched[0].key} the key, and the one before it"
            " did not sign that: find out whether it is genuine, and name it with --signer"
        )
    elif not manifest.signature:
        findings.obstacles[SIGNERS] = "the manifest is not signed: ask for an export that is"
    else:
        note = f"it handed over to {key}, which signed" if successors else ""
        return [Proof(f"signer {signer}", position, note=note)]
    return []
