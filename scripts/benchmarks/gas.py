"""Mean whole-transaction gas a job, for 100 jobs that one funder pays to 10 providers.

The token is OpenZeppelin's plain ERC-20, and every payee holds some already. Each path has a new
deposit, which is left out of its mean. Calldata is priced byte by byte, so hashes, addresses and
amounts are random; the seed is fixed, so every run gives the same figures.
"""

import argparse
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from random import Random
from typing import Any

import servers
from claimbook.bridge.abi import NOBODY, NOTHING, contract, to_hex
from claimbook.bridge.parties.calls import Call, Function
from claimbook.bridge.parties.escrow import Escrow
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.signing import sign
from claimbook.bridge.parties.times import DAY
from claimbook.bridge.terms import Job, Move, Terms, deposit_id

JOBS, PROVIDERS = 100, 10
TARGETS = {"stepwise": 190_000, "signed": 145_000, "batched": 53_000}

CHAIN = 31337
START = 1_801_234_567
TOKEN = 10**6
DEPOSIT = 20_000 * TOKEN  # more than the jobs take: emptying a balance would earn a gas refund
GAS = 16_000_000


class Market:
    """An escrow and its parties on a node, and the gas that their steps have used."""

    def __init__(self, node: servers.Anvil) -> None:
        self.node = node
        self.random = Random(0)
        self.used = 0
        parties = [Key(self.random.randbytes(32)) for _ in range(4 + PROVIDERS)]
        self.funder, self.verifier, self.arbiter, self.relayer, *providers = parties
        self.providers = {provider.address: provider for provider in providers}
        for party in parties:
            node.call("anvil_setBalance", party.address, hex(10**24))

        token = contract("TestToken")
        self.token = self._deploy(token.deployment("Test", "TEST", 6))
        self.escrow = self._deploy(contract("Escrow").deployment())
        for party in parties:
            self._send(party, self.token, token.call("mint", party.address, 100 * DEPOSIT))
        self._send(self.funder, self.token, token.call("approve", self.escrow, 100 * DEPOSIT))

    def hash(self) -> str:
        return to_hex(self.random.randbytes(32))

    def deposit(self) -> str:
        ref = self.hash()
        self.take(self.funder, "deposit", self.token, DEPOSIT, ref)
        return deposit_id(CHAIN, self.escrow, self.funder.address, ref)

    def jobs(self) -> list[Job]:
        """Jobs of 1 to 100 tokens, sorted by provider."""
        return [
            Job(self.hash(), provider, self._amount(), START + 7 * DAY, self.hash())
            for provider in self.providers
            for _ in range(JOBS // PROVIDERS)
        ]

    def take(self, party: Key, function: Function, *arguments: object) -> None:
        """The party sends its own step."""
        self._send(party, self.escrow, Call(CHAIN, self.escrow, function, arguments).data)

    def relay(self, party: Key, function: Function, *arguments: object) -> None:
        """The party signs its step, and someone else sends it."""
        call = sign(Call(CHAIN, self.escrow, function, arguments), party, START + DAY)
        self._send(self.relayer, self.escrow, call.data)

    def _amount(self) -> int:
        return self.random.randrange(TOKEN, 100 * TOKEN)

    def _deploy(self, code: bytes) -> str:
        return str(self._send(self.relayer, None, code)["contractAddress"])

    def _send(self, sender: Key, to: str | None, data: bytes) -> Any:
        transaction = {"from": sender.address, "to": to, "data": to_hex(data), "gas": hex(GAS)}
        receipt = self.node.call("eth_sendTransactionSync", transaction)
        if receipt["status"] != "0x1":
            raise servers.ServerError("one of the benchmark's transactions reverted")
        self.used += int(receipt["gasUsed"], 16)
        return receipt


def stepwise(market: Market, terms: Terms, jobs: Sequence[Job]) -> None:
    for job in jobs:
        _lock_and_claim(market, terms, job, job.amount)
        market.take(market.verifier, "verdict", terms, [Move(job, job.amount)])


def signed(market: Market, terms: Terms, jobs: Sequence[Job]) -> None:
    for job in jobs:
        batched(market, terms, [job])


def batched(market: Market, terms: Terms, jobs: Sequence[Job]) -> None:
    terms = terms._replace(claim_optional=True)
    market.take(market.funder, "lock", terms, jobs)
    market.relay(market.verifier, "verdict", terms, [Move(job, job.amount) for job in jobs])


def partial_claim(market: Market, terms: Terms, jobs: Sequence[Job]) -> None:
    for job in jobs:
        _lock_and_claim(market, terms, job, job.amount // 2)
        market.take(market.verifier, "verdict", terms, [Move(job, job.amount // 2)])


def dispute(market: Market, terms: Terms, jobs: Sequence[Job]) -> None:
    terms = terms._replace(arbiter=market.arbiter.address, dispute_window=DAY, ruling_window=DAY)
    terms = terms._replace(verifier_fee=TOKEN // 4, dispute_fee=TOKEN)
    for job in jobs:
        _lock_and_claim(market, terms, job, job.amount)
        market.take(market.verifier, "verdict", terms, [Move(job, job.amount // 4)])
        market.take(market.providers[job.beneficiary], "dispute", terms, [Move(job)])
        market.take(market.arbiter, "rule", terms, [Move(job, job.amount // 2)])


def refund(market: Market, terms: Terms, jobs: Sequence[Job]) -> None:
    for job in jobs:
        market.take(market.funder, "lock", terms, [job])
    market.node.call("evm_mine", jobs[0].claim_by + 1)
    for job in jobs:
        market.take(market.relayer, "expire", terms, [Move(job)])


def _lock_and_claim(market: Market, terms: Terms, job: Job, amount: int) -> None:
    market.take(market.funder, "lock", terms, [job])
    provider = market.providers[job.beneficiary]
    market.take(provider, "claim", terms, [Move(job, amount, market.hash())])


PATHS: dict[str, Callable[[Market, Terms, Sequence[Job]], None]] = {
    path.__name__: path for path in (stepwise, signed, batched, partial_claim, dispute, refund)
}


def gas_a_job(path: str) -> int:
    """Play one path on a new chain. The mean is rounded up."""
    with _anvil() as node:
        market = Market(node)
        deposit, verifier = market.deposit(), market.verifier.address
        terms = Terms(deposit, NOTHING, verifier, 0, NOBODY, 0, DAY, 0, 0, True, False)
        jobs, before = market.jobs(), market.used
        PATHS[path](market, terms, jobs)
        # A row that is passed over, or a transfer that fails, would be cheap and revert nothing.
        funds = Escrow(node.url, market.escrow).deposit(deposit)
        if funds.locked or DEPOSIT - funds.free < sum(job.amount for job in jobs):
            raise servers.ServerError(f"the {path} path left jobs undone")
        return -((before - market.used) // JOBS)


def gas_a_deposit() -> int:
    """A deposit, without its approval, into an escrow that holds the token already."""
    with _anvil() as node:
        market = Market(node)
        market.deposit()
        before = market.used
        market.deposit()
        return market.used - before


def _anvil() -> AbstractContextManager[servers.Anvil]:
    return servers.anvil("--auto-impersonate", "--timestamp", str(START), "--hardfork", "osaka")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There is nothing to choose: the workload is the one that the peers were measured on."""


def measure(arguments: argparse.Namespace) -> dict[str, object]:
    figures = {path: gas_a_job(path) for path in PATHS}
    return {**figures, "deposit": gas_a_deposit(), "targets": TARGETS}
