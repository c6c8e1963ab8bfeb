"""`claimbook init` and `claimbook budget`, as an operator types them, and the benchmark."""

import argparse
import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest
from eth_account import Account

from benchmarks import holds
from claimbook import Book, Budgets, Key, Receipt
from claimbook.cli import budgets as commands
from claimbook.ledger.budgets.requests import Freeze

TOKEN = "0x" + "aa" * 20
OPERATORS = f"--operator 0x{'11' * 20} --operator 0x{'22' * 20}"
GRANT = f"budget grant 5 --token {TOKEN} --spender agent --meter meter --expires 2100-01-01"


@pytest.fixture
def cli(tmp_path, monkeypatch, claimbook):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAIMBOOK_PASSWORD", "open sesame")
    encrypt = Account.encrypt
    monkeypatch.setattr(Account, "encrypt", lambda *given, **_: encrypt(*given, "pbkdf2", 2))

    def run(line, status=0):
        ran = claimbook(*shlex.split(line), status=status)
        return ran.err if status else ran.json if "--json" in line else ran.out

    return run


def test_from_an_empty_folder_to_a_revoked_budget(cli):
    made = cli("init --json")
    assert made["operators"] == [made["keys"][f"operator-{n}"]["address"] for n in (1, 2)]
    assert "already has the key" in cli("init", 1)
    assert cli("budget show") == "There are no budgets.\n"

    line = f"{GRANT} --chain 1 --decimals 6 --request-key once --json"
    granted = cli(line)
    assert cli(line) == granted
    Receipt.from_json(json.dumps(granted["receipts"][0])).check(made["keys"]["book"]["address"])
    budget = granted["budget"]
    child = cli(f"budget share {budget} 2 --spender helper --json")["budget"]
    assert "too little available" in cli(f"budget narrow {budget} --ceiling 1.99", 1)
    assert "2 " in cli(f"budget narrow {budget} --ceiling 4")

    key = Key.from_keystore("keys/book.json", "open sesame")
    with Book.open("claimbook.db") as book, Budgets(book, key) as budgets:
        with budgets.meter(child).call("0.80") as call:
            call.cost("0.21")
        budgets.decide(Freeze())
    law = "reserved 0.80 = committed 0.21 + released 0.59 + retained 0 + outstanding 0"
    assert law in cli(f"budget show {child}")
    assert cli("budget show --json")["frozen"]
    cli("budget confirm")

    assert re.search(r"is revoked\. 3\.79 \S+ went back", cli(f"budget revoke {budget}"))
    shown = cli("budget show --json")["budgets"]
    assert [(each["status"], each["ceiling"]) for each in shown] == [("revoked", "210000")] * 2


def test_bad_input_is_one_line_and_changes_nothing(cli):
    assert "2 to 16" in cli(f"init --operator 0x{'11' * 20}", 2)
    assert not list(Path().iterdir())
    Book.open("claimbook.db", create=True).close()
    assert "claimbook init" in cli(f"{GRANT} --chain 1 --book claimbook.db", 1)
    cli(f"init {OPERATORS}")
    assert sorted(file.name for file in Path("keys").iterdir()) == ["book.json", "sender.json"]
    for line, status, words in [
        (GRANT, 2, "--rpc or --chain"),
        (f"{GRANT} --chain 1", 2, "give its decimals"),
        ("budget narrow 1", 2, "say what to narrow"),
        (f"budget show {2**70}", 1, "there is no budget"),
        ("budget share 1 1 --spender child", 1, "there is no budget"),
    ]:
        [message] = cli(line, status).splitlines()
        assert words in message
    with Book.open("claimbook.db") as book:
        assert book.head().position == 1


def test_a_database_password_stays_out_of_the_settings(cli, postgres):
    cli(f"init {OPERATORS} --book {postgres.new_database().replace('@', ':hunter2@')}")
    settings = tomllib.loads(Path("claimbook.toml").read_text())
    assert settings == {"book-keystore": "keys/book.json", "sender-keystore": "keys/sender.json"}


def test_a_long_list_comes_in_pages(cli, local, monkeypatch):
    monkeypatch.setattr(commands, "PAGE", 2)
    ids = [local.grant() for _ in range(3)]
    first = cli(f"budget show --book {local.url} --json")
    rest = cli(f"budget show --book {local.url} --after {first['next']} --json")
    assert [each["id"] for each in first["budgets"] + rest["budgets"]] == ids
    assert rest["next"] is None


def test_an_overspent_budget_says_by_how_much(cli, local):
    local.spend(budget := local.grant(100), 80, cost=130)
    shown = cli(f"budget show {budget} --book {local.url}")
    assert shown.startswith(f"Budget {budget}: overspent\n")
    assert "overruns of 0.30 are not covered" in shown


def test_the_benchmark_gives_its_figures(postgres):
    figures = holds.measure(argparse.Namespace(seconds=0.05, runs=1))
    assert figures["batch_ratio"] > 0
    assert figures["single_ratio"] > 0
    assert set(figures["sqlite_single"]) == {"a_second", "p50_ms", "p99_ms"}
