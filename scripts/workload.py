"""Play a seeded mix of every path through the escrow on a development node.

    python scripts/workload.py --rpc URL --events N --seed S

It deploys two tokens and an escrow, leaves some jobs open and some funds free, mines until all is
final, and prints the escrow's address and its count of events. 200 events meet every path.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random

import urllib3

import mix
import schedule
from claimbook.bridge.abi import contract, from_hex, to_hex
from claimbook.bridge.journal import Head, sequence_of
from claimbook.ledger.errors import BadInput, Broken, ClaimbookError, Unavailable
from schedule import KEYS, RELAYER, Stage, Transaction
from servers import Anvil, ServerError

GAS = 8_000_000
"""Enough for any one transaction, so that none is estimated."""
ETHER = 10**30
"""What each party is given to pay for gas, in wei."""


@dataclass(frozen=True)
class Played:
    """What a workload left on its chain."""

    escrow: str
    events: int
    tokens: tuple[str, str]
    """The plain token with 18 decimals, and the one that is like USDC."""
    first_block: int
    """Where the escrow was deployed."""
    last_block: int
    """Where its last event lies."""


def play(url: str, events: int, seed: int = 0) -> Played:
    """Deploy an escrow and give it at least this many events, and at most ten more."""
    node = Anvil(url)
    _require_development_node(node)
    with _mining_by_hand(node):
        miner = Miner(node)
        stage = _deploy(node, miner)
        first_block, expected = node.height(), 0
        plans = mix.plans(events, Random(f"plans {seed}"))
        for block, transactions in enumerate(schedule.blocks(stage, plans, Random(seed))):
            miner.mine(transactions, stage.time(block))
            # No receipt is read: a transaction that failed shows as a journal that falls short.
            expected += sum(transaction.events for transaction in transactions)
            if (found := sequence_of(head(node, stage.escrow).mark)) != expected:
                raise Broken(f"the escrow has {found} events where {expected} were played")
        last_block = node.height()
        node.finalize()
    return Played(stage.escrow, expected, (stage.token, stage.usdc), first_block, last_block)


def read(node: Anvil, escrow: str, getter: str) -> bytes:
    """One word of an escrow's state."""
    call = {"to": escrow, "data": to_hex(contract("Escrow").call(getter))}
    return from_hex(node.call("eth_call", call, "latest"))


def head(node: Anvil, escrow: str) -> Head:
    """What an escrow says of its latest event."""
    return Head.from_word(read(node, escrow, "head"))


class Miner:
    """Sends a block's transactions in one request, as the parties, and mines them in order."""

    def __init__(self, node: Anvil) -> None:
        self._node = node
        node.call_each("anvil_impersonateAccount", [[party] for party in KEYS])
        node.call_each("anvil_setBalance", [[party, hex(ETHER)] for party in KEYS])
        nonces = node.call_each("eth_getTransactionCount", [[party, "latest"] for party in KEYS])
        self._nonces = {party: int(nonce, 16) for party, nonce in zip(KEYS, nonces, strict=True)}
        self._price = 100 * int(node.call("eth_gasPrice"), 16) + 10**9

    def mine(self, transactions: Sequence[Transaction], time: int) -> list[str]:
        """Mine one block, and return its transactions' hashes."""
        requests = []
        for place, (sender, to, data, _) in enumerate(transactions):
            # The node may take a request's calls in any order, but it mines the dearest first.
            fees = {"gas": hex(GAS), "gasPrice": hex(self._price - place)}
            call = {"from": sender, "to": to, "data": to_hex(data)}
            requests.append([call | fees | {"nonce": hex(self._nonces[sender])}])
            self._nonces[sender] += 1
        hashes = self._node.call_each("eth_sendTransaction", requests)
        self._node.call("evm_mine", time)
        return hashes


def _require_development_node(node: Anvil) -> None:
    try:
        node.call("anvil_nodeInfo")
    except urllib3.exceptions.HTTPError as error:
        # The error's own text may hold a key from the URL.
        raise Unavailable(f"cannot reach the node ({type(error).__name__})") from None
    except (ServerError, ValueError, LookupError, TypeError):
        raise BadInput("this is not a development node: the workload plays on anvil only") from None


@contextmanager
def _mining_by_hand(node: Anvil) -> Iterator[None]:
    automine, interval = node.call("anvil_getAutomine"), node.call("anvil_getIntervalMining")
    node.call("evm_setIntervalMining", 0)
    try:
        yield
    finally:
        node.call("evm_setIntervalMining", interval or 0)
        node.call("evm_setAutomine", automine)


def _deploy(node: Anvil, miner: Miner) -> Stage:
    deployments = (
        contract("Escrow").deployment(),
        contract("TestToken").deployment("Test Token", "TEST", 18),
        contract("UsdcLike").deployment(schedule.USDC_NAME, "USDC", schedule.USDC_VERSION),
    )
    time = int(node.call("eth_getBlockByNumber", "pending", False)["timestamp"], 16) + 1
    hashes = miner.mine([Transaction(RELAYER, None, data) for data in deployments], time)
    escrow, token, usdc = (
        node.call("eth_getTransactionReceipt", sent)["contractAddress"] for sent in hashes
    )
    chain = int(node.call("eth_chainId"), 16)
    return Stage(chain, escrow, token, usdc, time + schedule.BLOCK_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description="Play every path through a new escrow on anvil.")
    parser.add_argument("--rpc", required=True, metavar="URL", help="the development node")
    parser.add_argument("--events", required=True, type=int, metavar="N", help="at least so many")
    parser.add_argument("--seed", default=0, type=int, metavar="S", help="which mix (default: 0)")
    arguments = parser.parse_args()
    if arguments.events < 1:
        parser.error("--events must be at least 1")
    try:
        played = play(arguments.rpc, arguments.events, arguments.seed)
    except ClaimbookError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    print(json.dumps({"escrow": played.escrow, "events": played.events}))


if __name__ == "__main__":
    main()
