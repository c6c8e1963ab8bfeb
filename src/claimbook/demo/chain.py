"""An Ethereum node inside this process, whose finalized block trails its head."""

import sys
import threading
from collections.abc import Callable
from typing import Any

import msgspec
from eth.exceptions import Revert, VMError
from eth_tester import EthereumTester, PyEVMBackend
from eth_tester.exceptions import BlockNotFound, TransactionNotFound
from eth_utils.exceptions import ValidationError
from pydantic.alias_generators import to_camel

from claimbook.bridge.abi import from_hex, to_hex
from claimbook.bridge.parties.keys import Key

# Importing the EVM raises the limit to 100,000, where deeply nested JSON overflows the C stack
# and kills the process. The demo's calls are only a few deep.
sys.setrecursionlimit(2_000)

FINALITY = 12
"""How many blocks `finalized` trails the head by."""

_GAS = 8_000_000
_GWEI = 10**9


class EmbeddedChain:
    """A `Transport` for `Node`. It mines each transaction at once."""

    name = "the embedded chain"

    def __init__(self) -> None:
        self._backend = PyEVMBackend()
        self._tester = tester = EthereumTester(self._backend)
        self._lock = threading.Lock()
        self.keys = [Key(key.to_bytes()) for key in self._backend.account_keys]
        """Well-known keys that hold ether."""
        self._methods: dict[str, Callable[..., object]] = {
            "eth_chainId": lambda: self._backend.chain.chain_id,
            "eth_blockNumber": lambda: self._number("latest"),
            "eth_getBlockByNumber": lambda tag, _: tester.get_block_by_number(self._number(tag)),
            "eth_getBalance": lambda who, tag: tester.get_balance(who, self._number(tag)),
            "eth_getCode": lambda who, tag: tester.get_code(who, self._number(tag)),
            "eth_getTransactionCount": lambda who, tag: tester.get_nonce(who, self._number(tag)),
            "eth_getTransactionByHash": tester.get_transaction_by_hash,
            "eth_getTransactionReceipt": tester.get_transaction_receipt,
            "eth_getLogs": self._logs,
            "eth_call": self._call,
            "eth_estimateGas": self._estimate,
            "eth_gasPrice": lambda: 2 * _GWEI,
            "eth_maxPriorityFeePerGas": lambda: _GWEI,
            "eth_sendRawTransaction": tester.send_raw_transaction,
        }

    def post(self, body: bytes) -> bytes:
        """Answer a JSON-RPC request, or a batch of them."""
        asked = msgspec.json.decode(body)
        with self._lock:
            reply = list(map(self._answer, asked)) if type(asked) is list else self._answer(asked)
        return msgspec.json.encode(reply)

    def mine(self, blocks: int = FINALITY) -> None:
        """Mine empty blocks: by default, enough to make everything so far final."""
        with self._lock:
            self._tester.mine_blocks(blocks)

    def wait(self, seconds: int) -> None:
        """Move the chain's clock on."""
        with self._lock:
            self._tester.time_travel(
                self._tester.get_block_by_number("pending")["timestamp"] + seconds
            )

    def _answer(self, request: dict[str, Any]) -> dict[str, object]:
        reply: dict[str, object] = {"jsonrpc": "2.0", "id": request["id"]}
        if (method := self._methods.get(request["method"])) is None:
            return reply | {"error": {"code": -32601, "message": "no such method"}}
        try:
            return reply | {"result": _on_the_wire(method(*request["params"]))}
        except (BlockNotFound, TransactionNotFound):
            return reply | {"result": None}
        except Revert as revert:
            data = to_hex(revert.args[0])
            return reply | {"error": {"code": 3, "message": "execution reverted", "data": data}}
        except (VMError, ValidationError) as error:
            return reply | {"error": {"code": -32000, "message": str(error)}}

    def _number(self, tag: str | dict[str, str]) -> int:
        if isinstance(tag, dict):
            return int(self._tester.get_block_by_hash(tag["blockHash"])["number"])
        if tag.startswith("0x"):
            return int(tag, 16)
        head: int = self._backend.chain.get_canonical_head().block_number
        return max(0, head - FINALITY) if tag in ("finalized", "safe") else head

    def _logs(self, query: dict[str, Any]) -> object:
        first, last = self._number(query["fromBlock"]), self._number(query["toBlock"])
        last = min(last, self._number("latest"))
        return self._tester.get_logs(first, last, query["address"], query.get("topics"))

    def _call(self, call: dict[str, str], tag: str = "latest") -> bytes:
        return bytes(self._execute(call, tag).output)

    def _estimate(self, call: dict[str, str], tag: str = "latest") -> int:
        """Whether it works is all that matters here: a search for the least gas is slow."""
        self._execute(call, tag)
        return _GAS

    def _execute(self, call: dict[str, str], tag: str) -> Any:
        """Run a call without a transaction. eth-tester's own would lose a revert's data."""
        chain = self._backend.chain
        header = chain.get_canonical_block_header_by_number(self._number(tag))
        to, data = from_hex(call.get("to", "0x")), from_hex(call["data"])
        vm = chain.get_vm(header)
        computation = vm.execute_bytecode(
            origin=None,
            gas_price=0,
            gas=int(call.get("gas", hex(_GAS)), 16),
            to=to or bytes(20),
            sender=from_hex(call.get("from", "0x" + "00" * 20)),
            value=0,
            data=data if to else b"",
            code=vm.state.get_code(to) if to else data,
        )
        computation.raise_if_error()
        return computation


def _on_the_wire(value: object) -> object:
    """eth-tester's answers as JSON-RPC spells them."""
    match value:
        case bool():
            return value
        case int():
            return hex(value)
        case bytes():
            return to_hex(value)
        case str():
            return value.lower()
        case dict():
            return {to_camel(key): _on_the_wire(each) for key, each in value.items()}
        case list() | tuple():
            return list(map(_on_the_wire, value))
    return value
