"""Chains of one shape each: one funder, who also judges, and one agent who has every job."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import workload
from benchmarks import chains
from claimbook.bridge.abi import NOBODY, NOTHING, contract, from_hex, keccak, to_hex
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.terms import Consent, Job, Move, Terms, deposit_id
from schedule import BLOCK_SECONDS, FUNDERS, OPEN_SECONDS, RELAYER, Transaction
from servers import Anvil

AGENT_SECRET = keccak(b"claimbook shapes agent").hex()
FUNDER, AGENT = FUNDERS[0], Key(AGENT_SECRET).address
AMOUNT = 10**18 + 1
EVENTS_A_TRANSACTION = 50
TRANSACTIONS_A_BLOCK = 20

BATCHER = (
    "0x5f5b"  # at = 0; repeat:
    "803590602001"  # size = calldata[at]; at += 32
    "81815f37"  # memory = calldata[at : at + size]
    "5f5f835f5f73{escrow}5af150"  # call the escrow with it
    "01368110600157"  # at += size; until the calldata ends
)
"""The funder's code. It makes many calls in one transaction, as a Safe can: anvil spends far
longer on a transaction than on a call."""


class Shape(NamedTuple):
    """Deposits take the tokens in turn."""

    deposits: int
    jobs: int = 1
    """On each deposit. All but the first are children of the first."""
    tokens: int = 1
    open_every: int = 1
    """One first job in so many stays open, as every child does. Half of those are overdue."""


class _Call(NamedTuple):
    data: bytes
    events: int


@contextmanager
def played(shape: Shape) -> Iterator[chains.Chain]:
    """A new node with an escrow of this shape."""
    print(f"Playing {shape}", file=sys.stderr)
    with chains.quick_node() as node:
        node.call("evm_setAutomine", False)
        node.call("evm_setBlockGasLimit", hex(workload.GAS * 10 * TRANSACTIONS_A_BLOCK))
        start = int(node.call("eth_getBlockByNumber", "latest", False)["timestamp"], 16) + 1
        miner, times = workload.Miner(node), itertools.count(start)

        def mine(transactions: Iterable[Transaction]) -> list[str]:
            hashes, rest = [], iter(transactions)
            while block := list(itertools.islice(rest, TRANSACTIONS_A_BLOCK)):
                hashes += miner.mine(block, next(times))
            return hashes

        codes = [contract("Escrow").deployment()]
        codes += [contract("TestToken").deployment("", f"T{n}", 18) for n in range(shape.tokens)]
        sent = mine(Transaction(RELAYER, None, code) for code in codes)
        escrow, *tokens = (_created(node, each) for each in sent)
        for function, account in ("mint", FUNDER), ("approve", escrow):
            data = contract("TestToken").call(function, account, 2**128)
            mine(Transaction(FUNDER, token, data) for token in tokens)
        node.call("anvil_setCode", FUNDER, BATCHER.format(escrow=escrow[2:]))

        soon = next(times) + BLOCK_SECONDS + shape.deposits * shape.jobs // 100
        chain = int(node.call("eth_chainId"), 16)
        batches = list(_batched(_calls(shape, chain, escrow, tokens, soon)))
        mine(batches)
        miner.mine([], soon + 1)
        node.finalize()
        found, expected = chains.Chain.at(node.url, escrow), sum(each.events for each in batches)
        if found.events != expected:
            raise SystemExit(f"error: the escrow has {found.events} events, not {expected}")
        yield found


def _created(node: Anvil, transaction: str) -> str:
    return str(node.call("eth_getTransactionReceipt", transaction)["contractAddress"])


def _calls(shape: Shape, chain: int, escrow: str, tokens: list[str], soon: int) -> Iterator[_Call]:
    # Encoding is slower than the node, so each call is encoded once, with blanks to fill.
    deposit, ref, token, parent = (keccak(bytes([n])) for n in range(4))
    terms = Terms(to_hex(deposit), NOTHING, FUNDER, 0, NOBODY, 0, OPEN_SECONDS, 0, 0, False, True)
    opening = _encoded("deposit", to_hex(token[:20]), AMOUNT * (shape.jobs + 1), to_hex(ref))
    jobs = [
        Job(_word(n), AGENT, AMOUNT, soon + (n % 2 == 0) * OPEN_SECONDS, _word(n))
        for n in range(shape.jobs)
    ]
    children = terms._replace(parent=to_hex(parent))

    def life(first: Job, *, judged: bool) -> Iterator[_Call]:
        yield _Call(opening, 1)
        yield _Call(_encoded("lock", terms, [first]), 1)
        for start in range(1, shape.jobs, EVENTS_A_TRANSACTION):
            rows = jobs[start : start + EVENTS_A_TRANSACTION]
            yield _Call(_encoded("lockUnder", terms, first, children, rows), len(rows))
        if judged:
            yield _Call(_encoded("verdict", terms, [Move(first, AMOUNT)]), 1)

    lives: dict[tuple[bool, bool], list[_Call]] = {}
    for number in range(shape.deposits):
        turn, rest = divmod(number, shape.open_every)
        if (kind := (overdue := turn % 2 == 1, judged := rest > 0)) not in lives:
            first = jobs[0]._replace(claim_by=soon) if overdue else jobs[0]
            lives[kind] = list(life(first, judged=judged))
        name = from_hex(deposit_id(chain, escrow, FUNDER, _word(number)))
        blanks = {
            deposit: name,
            ref: from_hex(_word(number)),
            token[:20]: from_hex(tokens[number % len(tokens)]),
            parent: keccak(name + from_hex(jobs[0].ref)),
        }
        for data, events in lives[kind]:
            filled = data
            for blank, value in blanks.items():
                filled = filled.replace(blank, value)
            yield _Call(filled, events)


def _batched(calls: Iterable[_Call]) -> Iterator[Transaction]:
    data, events = b"", 0
    for call in calls:
        if events + call.events > EVENTS_A_TRANSACTION:
            yield Transaction(RELAYER, FUNDER, data, events)
            data, events = b"", 0
        data, events = data + len(call.data).to_bytes(32) + call.data, events + call.events
    yield Transaction(RELAYER, FUNDER, data, events)


def _encoded(function: str, *arguments: object) -> bytes:
    return contract("Escrow").call(function, *arguments, Consent())


def _word(number: int) -> str:
    return to_hex((number + 1).to_bytes(32))
