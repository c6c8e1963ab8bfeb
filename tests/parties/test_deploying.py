"""However often `deploy` is repeated, it makes one contract."""

import re

import pytest

from claimbook import BadInput, Escrow, Unknown, deploy
from claimbook.bridge.parties import deployment
from node_faults import on

SEND = "eth_sendRawTransaction"


@pytest.mark.parametrize("kind", ["escrow", "anchor-log", "test-token"])
def test_a_repeat_after_a_timeout_finds_the_first(world, run, kind):
    line = f"deploy --contract {kind}"
    world.anvil.call("evm_setAutomine", False)
    first, second = (run("agent", f"{line} --timeout 0s") for _ in range(2))
    assert (first.status, second.status) == (3, 3)
    offers = [float(re.search(r"offers (\S+) gwei", each.err)[1]) for each in (first, second)]
    assert offers[0] < offers[1]  # the second outbids the first
    world.anvil.call("evm_mine")
    world.anvil.call("evm_setAutomine", True)

    found, again = run("agent", f"{line} --json").json, run("agent", line)
    address = again.out.strip().lower()
    assert found == {"chain": 31337, kind.replace("-", "_"): address, "status": "repeated"}
    assert "--another" in again.err
    assert world.sent_by(world.agent) == 1 + (kind == "test-token")
    assert kind != "test-token" or world.ask(address, "balanceOf", world.agent) == 10**12


def test_a_contract_of_no_known_kind_is_bad_input(world):
    with pytest.raises(BadInput, match="anchor-log"):
        deploy(world.node, world.keys["agent"], contract="AnchorLog")


def test_another_is_made_on_request_and_is_then_the_one_that_is_found(world, run):
    assert run("stranger", "deploy --json").json["escrow"] == world.escrow
    second = run("stranger", "deploy --another --json").json
    assert second["status"] == "done"
    assert Escrow(world.node, second["escrow"]).address != world.escrow
    assert run("stranger", "deploy --json").json["escrow"] == second["escrow"]


def test_a_first_try_that_arrives_during_the_second_is_not_followed_by_it(world, faulty):
    key, withheld = world.keys["agent"], []
    faulty.faults = [on(SEND, lambda call, _: withheld.append(call.params[0]))]
    with pytest.raises(Unknown, match="no receipt"):
        deploy(faulty.node, key, timeout=0)

    def the_first_arrives(call, forward):
        if withheld:
            world.anvil.call("eth_sendRawTransactionSync", withheld.pop())
        return forward(call)

    faulty.faults = [on("eth_estimateGas", the_first_arrives)]
    with pytest.raises(Unknown, match="came in between"):
        deploy(faulty.node, key)
    assert Escrow(world.node, deploy(world.node, key))
    assert world.sent_by(world.agent) == 1


def test_the_search_reaches_as_far_back_as_it_says(world):
    key = world.keys["agent"]
    first = deploy(world.node, key)
    for count, found in (deployment.LOOK_BACK, True), (deployment.LOOK_BACK + 1, False):
        world.anvil.call("anvil_setNonce", world.agent, hex(count))
        world.anvil.call("evm_mine")
        assert (deploy(world.node, key) == first) is found
