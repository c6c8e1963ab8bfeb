"""The journal, folded from raw logs as its documentation says, with none of the bridge's code."""

import pytest
from eth_utils import keccak, to_bytes

from claimbook.bridge.abi import contract
from claimbook.bridge.terms import Consent, Move, Role

UNSIGNED = Consent()


def entries(logs):
    """Each log's two topics and its data in one string, and its block."""
    return [
        (b"".join(to_bytes(hexstr=part) for part in (*log["topics"], log["data"])), block)
        for log in logs
        for block in [int(log["blockNumber"], 16)]
    ]


def fold(journal):
    """The head that a journal leads to, or None if one of its links is wrong."""
    head = bytes(32)
    for number, (entry, block) in enumerate(journal, start=1):
        mark = keccak(entry[:64] + head + entry[96:])[:22] + number.to_bytes(6)
        if entry[64:96] != mark + head[28:]:
            return None
        head = mark + block.to_bytes(4)
    return head


@pytest.fixture
def journal(story):
    """A history with every kind of event, a batch, and empty blocks."""
    story.escrow.appoint(story.deposit, story.manager, UNSIGNED, sender=story.funder)
    story.escrow.withdraw(story.deposit, 1, UNSIGNED, sender=story.funder)
    batch = story.lock_all([story.job(), story.job()])
    story.escrow.giveUp(batch[0].terms, [Move(j) for _, j in batch], UNSIGNED, sender=story.agent)
    allocation = story.decided(50)
    story.wait(60)
    story.dispute(allocation)
    story.token.setPaused(True, sender=story.stranger)
    story.rule(allocation, 70)
    story.token.setPaused(False, sender=story.stranger)
    story.collect(allocation, Role.ARBITER)
    return entries(story.logs())


def test_every_kind_of_event_folds_into_the_head(story, journal):
    kinds = {member.topic for member in contract("Escrow").abi if member.type == "event"}
    never_emitted = contract("Escrow").member("EIP712DomainChanged").topic
    assert {entry[:32] for entry, _ in journal} == kinds - {never_emitted}
    assert fold(journal) == story.escrow.head() == story.escrow.deposits([]).asOf


def test_the_head_exposes_a_lost_moved_or_altered_event(story, journal):
    head = story.escrow.head()
    for at, (entry, block) in enumerate(journal):
        before, after = journal[:at], journal[at + 1 :]
        assert fold(before + after) != head
        assert not after or fold([*before, after[0], (entry, block), *after[1:]]) != head
        for byte in range(31, len(entry), 32):
            altered = entry[:byte] + bytes([entry[byte] ^ 1]) + entry[byte + 1 :]
            assert fold([*before, (altered, block), *after]) != head


def test_an_event_says_when_it_happened_and_who_caused_it(story):
    allocation = story.lock()
    story.wait(77)
    [event] = story.events(story.claim(allocation), "Claimed")
    assert event.stamp[1] == story.now.to_bytes(12) + to_bytes(hexstr=story.agent.address)


def test_a_new_escrow_has_an_empty_head_and_knows_its_block(story, project):
    escrow = project.Escrow.deploy(sender=story.stranger)
    assert (escrow.head(), escrow.ORIGIN()) == (bytes(32), story.chain.blocks.height)
