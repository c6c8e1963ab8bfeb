"""What each kind of caller is offered, and how far it gets."""

import json
import time
from hashlib import sha256

import pytest

from claimbook import Agreement, Receipt, Wallet
from claimbook.bridge.syncing.sync import Bridge
from claimbook.ledger import credentials
from claimbook.ledger.budgets.requests import Dispatch
from claimbook.mcp import offered
from claimbook.mcp.jobs import Agent
from claimbook.mcp.server import Tool
from claimbook.mcp.shapes import PageForm
from claimbook.service.answers import ResultView
from claimbook.service.client import Remote
from claimbook.service.parts import Service
from claimbook.service.server import serving

STEPS = {"list_work", "show_job", "claim", "give_up", "dispute", "expire", "collect"}
READS = {"list_budgets", "show_budget"}


@pytest.fixture(scope="module")
def bot(served):
    """A spender with a token, and neither a key nor a node. It speaks the older handshake."""
    _, token = served.token("bot", "read", "hold", "hire")
    with served.model(
        "--service {url} --jobs hired", token, mode="legacy", access_token=token
    ) as model:
        yield model


def test_a_key_alone_and_a_token_alone_get_their_own_tools(agent, bot):
    assert set(agent.tools) == STEPS | {"check_job"}
    assert set(bot.tools) == READS | {"reserve", "hire"}


@pytest.mark.parametrize(
    ("scopes", "more"),
    [
        ("read", READS),
        ("hold", set()),
        ("hire", {"hire"}),
        ("read hold", READS | {"reserve"}),
        ("note budget relay", set()),
    ],
)
def test_a_tokens_scopes_choose_the_tools(served, scopes, more):
    service = Remote(served.url, token=served.token(served.agent, *scopes.split())[1])
    tools = offered.tools(Agent(served.client("agent"), [], None), service, served.folder)
    assert {tool.described().name for tool in tools} == STEPS | more
    assert not tools[0].call({}).is_error


def test_a_service_with_no_keys_offers_reads_and_may_go_away(served, monkeypatch, claimbook):
    monkeypatch.chdir(served.home)
    monkeypatch.setenv("CLAIMBOOK_KEY", served.secrets["gasless"])
    token = served.token("bot", "read", "hold", "hire")[1]
    with serving(Service(served.book, [Bridge(served.node, served.escrow)])) as url:
        tools = offered.tools(None, Remote(url, token=token), served.folder)
        ran = claimbook("mcp", "--rpc", served.rpc, "--escrow", served.escrow, "--relay", url)
    assert "relays nothing" in ran.err
    assert {tool.described().name for tool in tools} == READS
    assert json.loads(tools[0].call({}).content[0].text)["error"] == "unavailable"


def test_a_token_for_another_address_does_not_list_that_ones_work(served):
    theirs = served.lock(beneficiary=served.stranger, deadline="1h")
    service = Remote(served.url, token=served.token(served.stranger, "read")[1])
    served.until(lambda: theirs.id in [each.id for each in service.work()])
    tools = offered.tools(Agent(served.client("agent"), [], None), service, served.folder)
    assert theirs.id not in json.dumps(tools[0].call({}).structured_content)


def test_a_spender_reserves_and_only_its_meter_closes(served, bot):
    budget = served.budget("bot")
    hold = bot("reserve", budget=budget, amount="0.80", request_key="first")
    receipt = Receipt.from_json(hold["receipt"])
    receipt.check(served.notary)
    assert (hold["state"], hold["amount"], receipt.actor) == ("reserved", "0.80", "bot")
    assert bot("show_budget", budget=budget)["available"] == "4.20"
    assert not any("hold" in each.input_schema["properties"] for each in bot.tools.values())

    too_much = bot.fails("reserve", budget=budget, amount="4.21", request_key="second")
    assert too_much.startswith("refused: cannot reserve: the budget has too little available")
    assert "already used" in bot.fails("reserve", budget=budget, amount="1", request_key="first")

    served.service.budgets.decide(Dispatch(hold["id"]), by="gateway")
    served.service.budgets.reconcile(hold["id"], "0.21")
    assert (
        bot("reserve", budget=budget, amount="0.80", request_key="first")["state"] == "reconciled"
    )
    (shown,) = [each for each in bot("list_budgets")["items"] if each["id"] == budget]
    assert (shown["available"], shown["committed"], shown["outstanding"]) == ("4.79", "0.21", "0")


def test_an_overspent_budget_says_by_how_much(served, bot):
    budget = served.budget("bot")
    hold = bot("reserve", budget=budget, amount="1", request_key="dear")
    served.service.budgets.decide(Dispatch(hold["id"]), by="gateway")
    served.service.budgets.reconcile(hold["id"], "7.50")
    shown = bot("show_budget", budget=budget)
    assert (shown["status"], shown["available"], shown["deficit"]) == ("overspent", "0", "2.50")


def test_anothers_budget_looks_like_none(served, bot):
    theirs, hiring, records = served.budget("other"), served.mandate("other"), served.records()
    assert {theirs, hiring}.isdisjoint(each["id"] for each in bot("list_budgets")["items"])
    for tool, budget, arguments in [
        ("show_budget", theirs, {}),
        ("reserve", theirs, {"amount": "1", "request_key": "mine now"}),
        ("hire", hiring, served.offer()),
    ]:
        said = bot.fails(tool, budget=budget, **arguments)
        assert said == bot.fails(tool, budget=10**9, **arguments)
        assert said == "refused: there is no such budget"
    assert served.records() == records


def test_a_hire_stays_within_its_mandate(served, bot):
    budget, height = served.mandate("bot"), served.height()
    for change, cause in [
        ({"amount": "100.01"}, "too little available"),
        ({"verifier": served.stranger}, "does not allow that verifier"),
    ]:
        said = bot.fails("hire", budget=budget, **served.offer(**change))
        assert said.startswith("refused:")
        assert cause in said
    assert served.height() == height


def test_a_hire_is_followed_until_it_is_final(served, bot):
    budget = served.mandate("bot")
    offer = served.offer(reference="../../sub", amount="60.50")
    hired = bot("hire", budget=budget, **offer)
    job = Agreement.read(served.home / "hired" / hired["file"])
    assert (hired["state"], job.id, job.amount) == ("sending", hired["id"], 60_500_000)
    served.mine()
    served.until(lambda: bot("hire", budget=budget, **offer)["state"] == "locked")
    assert served.client("agent").check(job, tokens=[served.usdc])
    shown = bot("show_budget", budget=budget)
    assert (shown["for_hiring"], shown["available"]) == (True, "39.50")


def test_an_agent_with_no_ether_and_no_files_works_through_the_service(served):
    job = served.lock(beneficiary=served.gasless, folder=served.home / "funder", task="Sum up.")
    funder = Remote(served.url, key=served.keys["funder"])
    served.mine()
    served.until(
        lambda: (
            job.id in [each.id for each in Remote(served.url, key=served.keys["gasless"]).work()]
        )
    )
    funder.keep_agreement(job)
    others = served.lock(folder=served.home / "funder")
    served.until(
        lambda: (
            others.id in [each.id for each in Remote(served.url, key=served.keys["agent"]).work()]
        )
    )
    funder.keep_agreement(others)

    number, token = served.token(served.gasless, "read", "note")
    line = "--rpc {rpc} --escrow {escrow} --accept {usdc} --service {url} --relay {url} --jobs none"
    with served.model(line, token, key=served.secrets["gasless"], access_token=token) as model:
        (listed,) = model("list_work")["items"]
        assert (listed["id"], listed["amount"]) == (job.id, "20")
        assert model("check_job", job=job.id)["ok"]
        assert model.fails("show_job", job=others.id) == model.fails(
            "show_job", job="0x" + "0" * 64
        )

        digest = sha256(b"the work").hexdigest()
        claimed = model("claim", job=job.id, result="By mail.", result_sha256=digest)
        assert (claimed["status"], claimed["shared"]) == ("done", True)
        assert model("claim", job=job.id, result_sha256=digest)["status"] == "repeated"
        served.until(lambda: funder.allocation(job.id).result)
        kept = funder.get(f"/api/allocations/{job.id}/result", ResultView)
        assert (kept.reference, kept.hash) == ("By mail.", f"0x{digest}")
        served.client("verifier").verdict(job, "all")
        assert served.holds(served.gasless) == 20

        with served.book.writing() as writer:
            credentials.revoke(writer, number, by="test", now=int(time.time()))
        time.sleep(credentials.LEASE_SECONDS)
        assert "revoked" in model.fails("list_work")  # and the key does not sign in instead


def test_with_no_ether_and_no_relay_it_is_told_so(world):
    job = world.lock(beneficiary=world.gasless)
    tools = offered.tools(Agent(world.client("gasless"), [], None), None, world.folder)
    (give_up,) = [tool for tool in tools if tool.described().name == "give_up"]
    assert "has 0 ether" in give_up.call({"job": job.id}).content[0].text
    world.client("gasless", courier=Wallet(world.node, world.keys["stranger"])).give_up(job)


@pytest.mark.parametrize(
    ("line", "key", "token", "said"),
    [
        ("", None, None, "there is no key"),
        ("", "agent", None, "no tool can be served"),
        ("--rpc {rpc}", "agent", None, "take all of a key, --rpc and --escrow"),
        ("--service {url} --relay {url}", None, ("bot", "read"), "take all of a key"),
        ("--service {url}", None, ("bot", "note"), "no tool can be served"),
        ("--service {url}", None, ("ops", "read"), "an operator's credential"),
        ("--service {url}", "a", None, "an operator's credential"),
        ("--rpc {rpc} --escrow {escrow} --accept USDC", "agent", None, "address"),
        ("--rpc {rpc} --escrow {escrow} --hire-from april", "agent", None, "has no deposit"),
    ],
)
def test_it_does_not_start_on_what_it_cannot_serve(
    served, monkeypatch, claimbook, line, key, token, said
):
    monkeypatch.chdir(served.home)
    monkeypatch.setenv("CLAIMBOOK_KEY", served.secrets.get(key, ""))
    kind = "operator" if token and token[0] == "ops" else "agent"
    monkeypatch.setenv(
        "CLAIMBOOK_ACCESS_TOKEN", served.token(*token, kind=kind)[1] if token else ""
    )
    status, out, err = claimbook("mcp", *line.format_map(vars(served)).split())
    assert (bool(status), out) == (True, "")
    assert said in err


def test_a_fault_shows_its_kind_and_never_its_text(capsys):
    def faulty(form: PageForm):
        raise KeyError("cbt_secret")

    result = Tool.of("reads", faulty).call({})
    said = result.content[0].text + "".join(capsys.readouterr())
    assert result.is_error
    assert "KeyError" in said
    assert "cbt_secret" not in said
