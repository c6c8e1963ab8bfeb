"""The credentials' part of a replay: the rules of `credentials`, stated a second time."""

import msgspec

from claimbook.ledger.credentials import SCOPES, Credential, Issued, Leave, Revoked
from claimbook.ledger.records import Record
from claimbook.ledger.replay import NO_POSTING, Illegal, Posting, Replay
from claimbook.ledger.stored import Stored


class Credentials:
    """Adds tokens and readers to a replay. It keeps those that are live, and every token's hash."""

    def __init__(self, replay: Replay, stored: Stored) -> None:
        self._tokens: dict[int, Issued] = {}
        self._digests: set[str] = set()
        self._readers: dict[Leave, int] = {}
        self._expect_token = stored.table(
            "credential", Credential._fields, lambda r: f"token {r[0]}"
        )
        self._expect_reader = stored.table(
            "reader",
            ("id", "funder", "reader", "chain", "removed"),
            lambda r: f"reader {r[2]} of {r[1]}",
        )
        replay.models |= {
            "token_issued": self._issue,
            "token_revoked": self._revoke,
            "reader_added": self._add_reader,
            "reader_removed": self._remove_reader,
        }

    def finish(self) -> None:
        """Say how all that is live must be stored."""
        for position, token in self._tokens.items():
            self._expect_token((position, *msgspec.structs.astuple(token), None))
        for leave, position in self._readers.items():
            self._expect_reader((position, *msgspec.structs.astuple(leave), None))

    def _issue(self, record: Record) -> Posting:
        token, name = msgspec.json.decode(record.body, type=Issued), f"token {record.position}"
        if token.digest in self._digests:
            raise Illegal("issues of its secret", 1, 2, name)
        if not set(token.scopes.split(" ")) <= SCOPES[token.kind]:
            raise Illegal("scopes", f"an {token.kind}'s", repr(token.scopes), name)
        if record.time is None or token.expires <= record.time:
            raise Illegal("expiry", f"after {record.time}", token.expires, name)
        self._digests.add(token.digest)
        self._tokens[record.position] = token
        return NO_POSTING

    def _revoke(self, record: Record) -> Posting:
        position = msgspec.json.decode(record.body, type=Revoked).token
        if (token := self._tokens.pop(position, None)) is None:
            raise Illegal("token to revoke", "a live one", "none", f"token {position}")
        self._expect_token((position, *msgspec.structs.astuple(token), record.position))
        return NO_POSTING

    def _add_reader(self, record: Record) -> Posting:
        self._readers[self._leave(record, live=False)] = record.position
        return NO_POSTING

    def _remove_reader(self, record: Record) -> Posting:
        leave = self._leave(record, live=True)
        added = self._readers.pop(leave)
        self._expect_reader((added, *msgspec.structs.astuple(leave), record.position))
        return NO_POSTING

    def _leave(self, record: Record, *, live: bool) -> Leave:
        leave = msgspec.json.decode(record.body, type=Leave)
        name = f"reader {leave.reader} of {leave.funder}"
        if record.actor != leave.funder:
            raise Illegal("actor", leave.funder, record.actor, name)
        if (leave in self._readers) != live:
            raise Illegal("leave to read so far", live, not live, name)
        return leave
