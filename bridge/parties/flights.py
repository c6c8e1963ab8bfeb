"""A wallet's transaction on its way, with those that it replaced. A note lets it outlast a run."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from claimbook.bridge.abi import keccak, to_hex
from claimbook.bridge.parties.documents import Document, Hash, create, read_json
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.sending.attempts import Bid
from claimbook.ledger.errors import BadInput


class _Note(Document):
    fields: dict[str, int | str]
    hashes: list[Hash]


class Flight:
    """One call at one nonce. Of all the bids that are signed for it, at most one can be mined."""

    def __init__(self, key: Key, fields: dict[str, Any]) -> None:
        self._key = key
        self.nonce: int = fields["nonce"]
        self.hashes: list[str] = []
        self.sign(fields)

    def sign(self, fields: dict[str, Any]) -> None:
        """Make this the transaction to broadcast from now on."""
        self.fields, self.bid = fields, Bid.of(fields)
        self.raw = self._key.sign_transaction(fields)
        self.hash = to_hex(keccak(self.raw))
        if self.hash not in self.hashes:
            self.hashes.append(self.hash)

    def keep(self, path: Path) -> None:
        """Write the note, if that can be done. Without it, the transaction is only waited for."""
        with suppress(OSError, BadInput):
            path.unlink(missing_ok=True)
            create({path: {"fields": self.fields, "hashes": self.hashes}})

    @staticmethod
    def recall(path: Path, key: Key) -> "Flight | None":
        """What a note says, if this key signed that. Others' files lie in the same folder.

        Signing is deterministic, and nobody without the key can tell what hash it will give.
        """
        with suppress(BadInput, LookupError, TypeError, ValueError):
            note = _Note.of(read_json(path), str(path))
            if (flight := Flight(key, note.fields)).hash in note.hashes:
                flight.hashes = note.hashes
                return flight
        return None
