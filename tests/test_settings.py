"""Options from `CLAIMBOOK_*` variables and claimbook.toml."""

import os
from pathlib import Path

import pytest

from claimbook import BadInput
from claimbook.cli import root_command, settings

PLACE = "--rpc http://127.0.0.1:1 --escrow 0xE"
LOCK = f"lock march {PLACE} --verifier 0xV --silence pays"


@pytest.fixture
def options(tmp_path, monkeypatch):
    """The values that a command would run with."""
    monkeypatch.chdir(tmp_path)

    def options(line, file="", **variables):
        for name in [name for name in os.environ if name.startswith("CLAIMBOOK_")]:
            monkeypatch.delenv(name)
        for name, value in variables.items():
            monkeypatch.setenv(f"CLAIMBOOK_{name}", value)
        Path("claimbook.toml").write_bytes(file.encode())
        root, (name, *words) = root_command(), line.split()
        defaults = settings.defaults(root)[name]
        return root.commands[name].make_context(name, words, default_map=defaults).params

    return options


def test_typed_then_variable_then_section_then_top(options):
    top, both = 'timeout = "1m"\n', 'timeout = "1m"\n[lock]\ntimeout = "2m"'
    assert options(LOCK, top)["timeout"] == "1m"
    assert options(LOCK, both)["timeout"] == "2m"
    assert options(f"expire job {PLACE}", both)["timeout"] == "1m"
    assert options(LOCK, both, TIMEOUT="4m")["timeout"] == "4m"
    assert options(f"{LOCK} --timeout 5m", both, TIMEOUT="4m")["timeout"] == "5m"


def test_values_read_as_if_typed(options):
    file = (
        '\ufeffRPC = ["a", "b"]\r\njson = true\r\n[lock]\r\nverifier_fee = 2\r\n'
        "deadline = 2030-02-01\r\nclaim-optional = false\r\n"
    )
    found = options("lock march --escrow 0xE --verifier 0xV --silence pays", file)
    names = "as_json", "verifier_fee", "deadline", "claim_optional"
    assert [found[name] for name in names] == [True, "2", "2030-02-01", False]
    assert list(found["rpc"]) == list(options("expire job", RPC="a b")["rpc"]) == ["a", "b"]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"claim job {PLACE}", "amount"),
        (f"claim job {PLACE}", "sign-only"),
        (f"verdict job {PLACE}", "award"),
        (LOCK, "arbiter"),
        (LOCK, "from"),
    ],
)
def test_a_general_setting_never_decides_what_a_step_does(options, line, name):
    for source in {"file": f'{name} = "1"'}, {name.upper().replace("-", "_"): "1"}:
        with pytest.raises(BadInput, match=f"may be meant for another command.*type --{name}"):
            options(line, **source)


def test_a_steps_own_setting_serves_it_alone(options):
    for source in {"file": '[lock]\namount = "5"'}, {"LOCK_AMOUNT": "5"}:
        assert options(LOCK, **source)["amount"] == "5"
        assert options(f"claim job {PLACE}", **source)["amount"] is None
    assert options(f"{LOCK} --amount 7", AMOUNT="5")["amount"] == "7"


def test_a_key_in_a_variable_comes_before_the_files_keystore(options):
    file = 'keystore = "funder.json"'
    assert str(options(LOCK, file)["keystore"]) == "funder.json"
    assert options(LOCK, file, KEY="01")["keystore"] is None


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ('rcp = "a"', "sets 'rcp', which is no option"),
        ('[claim]\naward = "all"', "sets 'award', which is no option"),
        ("[lock]\namount = 12.50", "may have been rounded"),
        (f"[lock]\nverifier = 0x{'ab' * 20}", "gives 'verifier' as a number"),
        (f"[sync]\nescrow = [0x{'ab' * 20}]", "gives 'escrow' as a number"),
        ('[lock]\namount = ["1", "2"]', "several values"),
        ('max-fee = "1"\nmax_fee = "2"', "twice"),
        ("rpc = http://node", "cannot read claimbook.toml"),
        pytest.param("rpc = " + "[" * 5000, "cannot read claimbook.toml", id="nested"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(options, file, cause):
    with pytest.raises(BadInput, match=cause):
        options(LOCK, file)
