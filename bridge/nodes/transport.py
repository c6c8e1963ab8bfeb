"""How bytes reach a node. The secrets in a URL go no further than this module."""

import logging
import re
import time
from base64 import b64encode
from contextvars import ContextVar
from typing import Protocol
from urllib.parse import quote, unquote

import urllib3

from claimbook.ledger.errors import BadInput, Unavailable

CONNECTIONS = 16
CHUNK_BYTES = 1 << 20
LONGEST_QUOTE = 300
SHORTEST_SECRET = 4


class Transport(Protocol):
    """A way to one node."""

    @property
    def name(self) -> str:
        """What to call it in errors and logs. It holds no secret."""

    def post(self, body: bytes) -> bytes:
        """Send one JSON-RPC message and return the reply, or raise `Unavailable`."""


class Rejected(Unavailable):
    """The node understood and said no. The same request would get the same answer."""

    def __init__(self, code: int, message: str, who: str = "the node") -> None:
        super().__init__(f"{who} answered: {message} (code {code})")
        self.code = code
        self.message = message


class Denied(Unavailable):
    """This URL will serve nothing until a person mends it: a bad key, say, or a spent quota."""


class Throttled(Unavailable):
    """The node wants fewer requests."""


class Http:
    """A node at an HTTP URL."""

    def __init__(self, url: str, timeout: float) -> None:
        try:
            parts = urllib3.util.parse_url(url.strip())
        except ValueError:
            parts = urllib3.util.Url()
        if parts.scheme not in ("http", "https") or not parts.host:
            raise BadInput("a node's URL must look like http://HOST or https://HOST")
        self.name = f"{parts.scheme}://{parts.netloc}"
        self._target = parts.request_uri
        self._timeout = timeout
        self._secrets = _secrets_in(parts)
        headers = {"Content-Type": "application/json", "Accept-Encoding": "gzip"}
        if parts.auth:
            headers["Authorization"] = f"Basic {_credentials(parts.auth)}"
        self._pool = urllib3.connection_from_url(
            self.name, maxsize=CONNECTIONS, headers=headers, retries=False, timeout=timeout
        )

    def post(self, body: bytes, limit: int = CHUNK_BYTES) -> bytes:
        """Send one message, and return a reply of at most `limit` bytes."""
        posting = _posting.set(True)
        try:
            status, reply = self._exchange(body, limit)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise Unavailable(f"cannot reach {self.name}: {self.quoted(_cause(error))}") from None
        finally:
            _posting.reset(posting)
        if status == 200 or (status in (400, 413, 500) and b'"jsonrpc"' in reply):
            return reply
        words = f"HTTP {status} {self.quoted(reply[:CHUNK_BYTES].decode(errors='replace'))}".strip()
        if status in (401, 402, 403):
            raise Denied(f"{self.name} denies access, so check the key and its quota: {words}")
        if 300 <= status < 400:
            raise Denied(f"{self.name} redirects (HTTP {status}): give the node's own URL")
        if status == 429:
            raise Throttled(f"{self.name} limits the rate of requests: {words}")
        if status < 500 and status != 408:
            raise Rejected(status, words, self.name)
        raise Unavailable(f"{self.name} is failing: {words}")

    def quoted(self, text: str) -> str:
        """A node's own words, fit for an error even if they echo the URL."""
        return one_line(self._secrets.sub("…", text))

    def _exchange(self, body: bytes, limit: int) -> tuple[int, bytes]:
        deadline = time.monotonic() + self._timeout
        response = self._pool.urlopen(
            "POST", self._target, body, redirect=False, preload_content=False
        )
        chunks, size = [], 0
        try:
            while chunk := response.read1(CHUNK_BYTES):
                chunks.append(chunk)
                size += len(chunk)
                if size > limit:
                    raise Rejected(413, f"a reply of more than {limit >> 20} MiB", self.name)
                if time.monotonic() > deadline:
                    raise TimeoutError("the reply is too slow")
        except BaseException:
            response.close()  # half a reply must not greet the connection's next user
            raise
        finally:
            response.release_conn()
        return response.status, b"".join(chunks)


def one_line(text: str) -> str:
    """Outside text as one short line."""
    shown = "".join(c if c.isprintable() else " " for c in text[:LONGEST_QUOTE])
    return " ".join(shown.split())


def _credentials(userinfo: str) -> str:
    user, _, password = unquote(userinfo).partition(":")
    return b64encode(f"{user}:{password}".encode()).decode()


def _secrets_in(url: urllib3.util.Url) -> re.Pattern[str]:
    """Matches a URL's path, query and userinfo, whole or in part, however they are spelled."""
    wholes = [url.path or "", url.query or "", url.auth or ""]
    pieces = [piece for whole in wholes for piece in (whole, *re.split("[/&=:]", whole))]
    pieces += [_credentials(url.auth)] if url.auth else []
    spellings = {
        spelling
        for piece in pieces
        for spelling in (piece, unquote(piece), quote(unquote(piece), safe=""))
        if len(unquote(piece)) >= SHORTEST_SECRET
    }
    longest_first = sorted(spellings, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)) or "(?!)", re.IGNORECASE)


def _cause(error: BaseException) -> str:
    root = error.__cause__ or error
    return getattr(root, "strerror", None) or str(root)


# urllib3 logs the path of each request. It stays silent about ours, and about ours alone.
_posting = ContextVar("posting", default=False)
for _logger in ("urllib3.connection", "urllib3.connectionpool"):
    logging.getLogger(_logger).addFilter(lambda _record: not _posting.get())
