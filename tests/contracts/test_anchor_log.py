"""The anchor log: a list for each signer, which only grows."""

import ape
import pytest

NONE, ONE, TWO, OTHER = (bytes([n]) * 32 for n in (0, 1, 2, 9))


@pytest.fixture
def signer(accounts):
    return accounts[0]


@pytest.fixture
def log(project, signer):
    """A log in which the signer has anchored record 10."""
    deployed = project.AnchorLog.deploy(sender=signer)
    deployed.anchor(10, ONE, NONE, sender=signer)
    return deployed


def listed(log, signer, start=0, most=100):
    total, page = log.anchors(signer, start, most)
    return total, [(position, digest) for position, _time, digest in page]


def test_an_anchor_continues_its_signers_list_and_no_other(log, signer, accounts):
    receipt = log.anchor(20, TWO, ONE, sender=signer)
    log.anchor(5, OTHER, NONE, sender=accounts[1])

    assert receipt.events == [log.Anchored(signer, 20, TWO, ONE)]
    assert log.anchors(signer, 1, 1)[1][0][1] == receipt.timestamp
    assert listed(log, signer) == (2, [(10, ONE), (20, TWO)])
    assert listed(log, accounts[1]) == (1, [(5, OTHER)])


def test_a_repeat_changes_nothing(log, signer):
    assert not log.anchor(10, ONE, NONE, sender=signer).events
    assert listed(log, signer) == (1, [(10, ONE)])


def test_what_does_not_continue_the_list_is_refused(log, signer):
    for position, previous in (10, ONE), (9, ONE), (11, NONE), (11, OTHER):
        with ape.reverts(log.NotNext, position=10, hash=ONE):
            log.anchor.call(position, TWO, previous, sender=signer)


def test_a_page_never_runs_past_the_list(log, signer):
    log.anchor(20, TWO, ONE, sender=signer)

    assert listed(log, signer, 0, 1) == (2, [(10, ONE)])
    assert listed(log, signer, 1, 2**256 - 1) == (2, [(20, TWO)])
    assert listed(log, signer, 2**256 - 1, 1) == (2, [])
