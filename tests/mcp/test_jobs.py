"""An agent with a node and a key."""

from hashlib import sha256


def test_a_job_from_the_list_to_its_pay(world, agent):
    job, before = world.lock(reference="logo", task="Draw a logo."), world.holds(world.agent)
    (listed,) = [each for each in agent("list_work")["items"] if each["id"] == job.id]
    assert (listed["state"], listed["amount"], listed["roles"]) == ("locked", "20", ["beneficiary"])
    assert agent("check_job", job=job.id)["problems"] == ["its lock is not final yet"]

    world.mine()
    checked = agent("check_job", job=job.id)
    assert checked["ok"]
    assert checked["job"]["untrusted"]["task"] == "Draw a logo."

    claimed = agent("claim", job=job.id, amount="12.50", result="<svg/>")
    assert (claimed["status"], claimed["job"]["state"]) == ("done", "claimed")
    world.client("verifier").verdict(job, "all")
    shown = agent("show_job", job=job.id)
    assert (shown["state"], shown["award"]) == ("settled", "12.50")
    assert shown["result_sha256"] == "0x" + sha256(b"<svg/>").hexdigest()
    assert world.holds(world.agent) == before + 12.5
    assert job.id not in [each["id"] for each in agent("list_work")["items"]]
