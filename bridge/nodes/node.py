"""JSON-RPC to one chain, through one node or several, with bounded retries. Thread-safe."""

import copy
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from functools import partial
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import msgspec

from claimbook.bridge.abi import contract, from_hex, to_hex
from claimbook.bridge.nodes.patience import Patience, hedged, in_background
from claimbook.bridge.nodes.transport import Denied, Http, Rejected, Throttled, Transport, one_line
from claimbook.ledger.errors import BadInput, Refused, Unavailable

__all__ = ["Block", "Node", "Patience", "Rejected", "Reverted", "Transport", "require_escrow"]

REPLY_BYTES = 12 << 20
LARGEST_BATCH = 100

Quantity = Annotated[str, msgspec.Meta(pattern=r"^0x0*[0-7]?[0-9a-fA-F]{1,15}\Z")]
"""A number that fits a database's 63 bits."""
Data = Annotated[str, msgspec.Meta(pattern=r"^0x(?:[0-9a-fA-F]{2})*+\Z")]
_Hash = Annotated[str, msgspec.Meta(pattern=r"^0x[0-9a-fA-F]{64}\Z")]
_T = TypeVar("_T")

# Providers share no code for "slow down", and -32005 means four different things.
_THROTTLE_CODES = (429, -32007, -32016)
_THROTTLE_WORDS = re.compile(r"\brate\b|too many requests|per second|request count", re.IGNORECASE)
_INTERNAL_ERROR, _LIMIT_EXCEEDED = -32603, -32005
_LOOK_UPS = "eth_get", "eth_chainId"


class Block(NamedTuple):
    """What the bridge needs of a header."""

    number: int
    hash: str
    time: int


class Reverted(Refused):
    """A call ran, and the contract refused it."""

    def __init__(self, data: bytes) -> None:
        super().__init__("the contract reverted the call")
        self.data = data


class _Error(msgspec.Struct):
    code: int = 0
    message: str = ""
    data: Any = None


class _Reply(msgspec.Struct):
    id: int | str | None = None
    result: msgspec.Raw = msgspec.Raw()
    error: _Error | None = None


class _Success(msgspec.Struct, Generic[_T]):
    result: _T
    error: None = None


class _Header(msgspec.Struct):
    number: Quantity
    hash: _Hash
    timestamp: Quantity


class _Endpoint:
    """One node, asked once."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.name = transport.name
        self.chain: int | None = None
        self.errors = 0

    def ask(self, method: str, params: Sequence[object], into: Any, limit: int) -> Any:
        reply = self.exchange(_message(1, method, params), limit)
        try:
            return self.read(reply, _Success[into]).result  # in one pass, since logs are long
        except Unavailable:
            if error := self.read(reply, _Reply).error:
                raise self._meaning(error, runs_code=not method.startswith(_LOOK_UPS)) from None
            raise

    def exchange(self, message: object, limit: int) -> bytes:
        body, via = msgspec.json.encode(message), self.transport
        return via.post(body, limit) if isinstance(via, Http) else via.post(body)

    def read(self, text: bytes | msgspec.Raw, into: Any) -> Any:
        try:
            return msgspec.json.decode(text, type=into)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise Unavailable(f"{self.name} gave an answer that is not valid JSON-RPC") from None

    def _meaning(self, error: _Error, *, runs_code: bool) -> Exception:
        # A revert comes first: its words are the contract's, and may imitate any fault.
        if runs_code and (error.code == 3 or "revert" in f"{error.message} {error.data}".lower()):
            data = re.search(r"0x(?:[0-9a-fA-F]{2})*+", str(error.data))
            return Reverted(from_hex(data[0]) if data else b"")
        via = self.transport
        words = via.quoted(error.message) if isinstance(via, Http) else one_line(error.message)
        if error.code in _THROTTLE_CODES or _THROTTLE_WORDS.search(words):
            return Throttled(f"{self.name} limits the rate of requests: {words}")
        return Rejected(error.code, words, self.name)


class Node:
    """A chain, as one or more nodes show it. It stays with a node for as long as that answers."""

    def __init__(
        self,
        urls: str | Sequence[str | Transport],
        patience: Patience | None = None,
        chain: int | None = None,
    ) -> None:
        """Given a `chain`, it passes over any node that serves another."""
        self.patience = patience or Patience()
        self._endpoints = [
            _Endpoint(Http(each, self.patience.timeout) if isinstance(each, str) else each)
            for each in dict.fromkeys([urls] if isinstance(urls, str) else urls)
        ]
        if not self._endpoints:
            raise BadInput("no node was given")
        self._current = self._endpoints[0]
        self._chain = chain
        self._compared = chain is not None
        self._batch_size = LARGEST_BATCH
        self._lock = threading.Lock()

    @property
    def name(self) -> str:
        """The node in use, without the secrets of its URL."""
        return self._current.name

    @property
    def errors(self) -> int:
        """How many requests have failed or been answered wrongly."""
        return sum(endpoint.errors for endpoint in self._endpoints)

    @property
    def chain_id(self) -> int:
        """The chain's id. Raises `BadInput` if the nodes that answer do not agree on it."""
        if not self._compared:
            self._persist(lambda _endpoint: None)
            others = self._in_turn()[1:]
            # One that is slower than this is asked again before it is used.
            wait([in_background(partial(self._identify, each)) for each in others], self._hedge)
            for other in others:
                if other.chain not in (None, self._chain):
                    raise BadInput(
                        f"{self.name} serves chain {self._chain}, "
                        f"but {other.name} serves chain {other.chain}"
                    )
            self._compared = True
        assert self._chain is not None
        return self._chain

    def request(
        self,
        method: str,
        *params: object,
        into: Any = Any,
        limit: int = REPLY_BYTES,
        retry: bool = True,
    ) -> Any:
        """Make a request, and decode its result as the type `into`.

        Without `retry` each node is asked once, unless it only wants us to slow down.
        """
        return self._persist(lambda endpoint: endpoint.ask(method, params, into, limit), retry)

    def batch(self, requests: Sequence[tuple[str, Sequence[object]]], into: Any = Any) -> list[Any]:
        """Make many requests, each a method and its parameters, in as few trips as are allowed."""
        results: list[Any] = []
        while chunk := requests[len(results) : len(results) + self._batch_size]:
            answers = self._together(chunk, into) if len(chunk) > 1 else {}
            if 1 < len(chunk) > len(answers):
                self._batch_size = max(len(answers), len(chunk) // 2)
                if not answers:
                    continue
            for key, (method, params) in enumerate(chunk):
                known = key in answers
                results.append(answers[key] if known else self.request(method, *params, into=into))
        return results

    def block(self, which: int | str) -> Block | None:
        """The block of this number or tag, if the node has one."""
        header = self.request("eth_getBlockByNumber", _tag(which), False, into=_Header | None)
        if header is None:
            return None
        block = Block(int(header.number, 16), header.hash.lower(), int(header.timestamp, 16))
        if isinstance(which, int) and block.number != which:
            raise Unavailable(f"{self.name} gave block {block.number} when asked for {which}")
        return block

    def require_block(self, which: int | str) -> Block:
        """A block that the node must have. Raises `Unavailable`."""
        if block := self.block(which):
            return block
        raise Unavailable(f"{self.name} does not have block {which}")

    def call(
        self,
        to: str | None,
        data: bytes,
        block: int | str = "latest",
        sender: str | None = None,
        gas: int | None = None,
    ) -> bytes:
        """Run a call, or with no `to` a constructor, and send nothing. Raises `Reverted`."""
        fields = {"to": to, "data": to_hex(data), "from": sender, "gas": gas and hex(gas)}
        call = {name: value for name, value in fields.items() if value}
        return from_hex(self.request("eth_call", call, _tag(block), into=Data))

    def distrust(self) -> None:
        """Count an answer that proved wrong, and turn to the next node if there is one."""
        with self._lock:
            self._current.errors += 1
            self._current.chain = None
            self._current = self._in_turn()[1 % len(self._endpoints)]

    def each(self) -> list["Node"]:
        """Every node on its own, starting with the one in use."""
        views = []
        for endpoint in self._in_turn():
            view = copy.copy(self)
            view._endpoints, view._current = [endpoint], endpoint
            views.append(view)
        return views

    @property
    def _hedge(self) -> float:
        return self.patience.timeout / 4

    def _in_turn(self) -> list[_Endpoint]:
        first = self._endpoints.index(self._current)
        return self._endpoints[first:] + self._endpoints[:first]

    def _persist(self, ask: Callable[[_Endpoint], _T], retry: bool = True) -> _T:
        """Ask each node in turn, and go round again while some failure may pass."""
        failures: dict[_Endpoint, Unavailable] = {}
        hopeful = self._in_turn()
        first = hopeful[0]
        for attempt in self.patience.attempts():
            for endpoint, outcome in hedged(partial(self._try, ask), hopeful, self._hedge):
                try:
                    answer = outcome()
                except Unavailable as failure:
                    failures[endpoint] = failure
                else:
                    self._current = self._current if endpoint is first else endpoint
                    return answer
            hopeful = [each for each in hopeful if _may_pass(failures[each], attempt, retry)]
            # One node's reasoned refusal is not worth holding back for another that is down.
            if not hopeful or any(_is_verdict(each, attempt) for each in failures.values()):
                break
        raise max(failures.values(), key=lambda failure: isinstance(failure, Rejected))

    def _try(self, ask: Callable[[_Endpoint], _T], endpoint: _Endpoint) -> _T:
        try:
            self._require_chain(endpoint)
            return ask(endpoint)
        except Unavailable as failure:
            with self._lock:
                endpoint.errors += 1
            if not isinstance(failure, Rejected | Throttled):
                endpoint.chain = None  # it may come back as another chain
            raise

    def _identify(self, endpoint: _Endpoint) -> int:
        if (chain := endpoint.chain) is None:
            chain = endpoint.chain = int(endpoint.ask("eth_chainId", (), Quantity, REPLY_BYTES), 16)
        return chain

    def _require_chain(self, endpoint: _Endpoint) -> None:
        chain = self._identify(endpoint)
        with self._lock:
            self._chain = chain if self._chain is None else self._chain
        if chain != self._chain:
            raise Denied(f"{endpoint.name} serves chain {chain}, not chain {self._chain}")

    def _together(self, chunk: Sequence[tuple[str, Sequence[object]]], into: Any) -> dict[int, Any]:
        """The results that one batch brings, by their place in it."""
        messages = [_message(key, *request) for key, request in enumerate(chunk)]

        def ask(endpoint: _Endpoint) -> dict[int, Any]:
            replies = endpoint.read(endpoint.exchange(messages, REPLY_BYTES), list[_Reply] | _Reply)
            return {
                reply.id: endpoint.read(reply.result, into)
                for reply in (replies if isinstance(replies, list) else ())
                if reply.id in range(len(chunk)) and not reply.error
            }

        try:
            return self._persist(ask)
        except Rejected:
            return {}


def require_escrow(node: Node, address: str) -> None:
    """Raise `BadInput` unless this address holds Claimbook's escrow."""
    chain = node.chain_id
    for _ in node.each():
        if code := from_hex(node.request("eth_getCode", address, "latest", into=Data)):
            break
        node.distrust()  # it may only be behind
    if not code:
        raise BadInput(f"there is no contract at {address} on chain {chain}")
    if not contract("Escrow").runs_as(code):
        raise BadInput(f"the contract at {address} on chain {chain} is not a Claimbook escrow")


def _is_verdict(failure: Unavailable, attempt: int) -> bool:
    """Whether a node said no and meant it. An "internal error" gets one more try."""
    if not isinstance(failure, Rejected) or failure.code == _LIMIT_EXCEEDED:
        return False
    return failure.code != _INTERNAL_ERROR or attempt > 0


def _may_pass(failure: Unavailable, attempt: int, retry: bool) -> bool:
    if isinstance(failure, Denied) or _is_verdict(failure, attempt):
        return False
    return retry or isinstance(failure, Throttled)


def _message(key: int, method: str, params: Sequence[object]) -> dict[str, object]:
    return {"jsonrpc": "2.0", "id": key, "method": method, "params": params}


def _tag(block: int | str) -> str:
    return hex(block) if isinstance(block, int) else block
