"""What the manual names exists, also where nothing runs it: in prose, a unit file or an alert."""

import re
import shlex

import pytest

from claimbook import __all__ as public_names
from claimbook import cli
from claimbook.cli import settings
from toolchain import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = [path for top in ("src", "bridge", "ledger") for path in (ROOT / top).rglob("*.py")]
LINK = re.compile(r"\[([^\]]*)\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)")
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands(command, path=()):
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, (*path, name))


def options(command):
    spellings = (each.opts + each.secondary_opts for each in command.params)
    return {"--help", *(name for names in spellings for name in names)}


COMMANDS = dict(commands(cli.root_command()))


@every_page
def test_commands_exist_and_take_those_options(page):
    text = page.read_text().replace("\\\n", "")
    text = re.sub(r'"args": \[(.*?)\]', as_command, text, flags=re.DOTALL)
    for line in re.findall(
        r"(?:^|[`(/]|run |\$ |KEY )claimbook ([a-z-][^`)#\n]*)", text, re.MULTILINE
    ):
        words, path = line.split(), ()
        while words and re.fullmatch("[a-z][a-z-]*", words[0]):
            if not hasattr(COMMANDS[path], "commands"):
                break
            path += (words.pop(0),)
            assert path in COMMANDS, line
        assert {word for word in words if word.startswith("--")} <= options(COMMANDS[path]), line


def as_command(arguments):
    """An MCP host's list of arguments, as it would be typed."""
    return "\nclaimbook " + " ".join(shlex.split(arguments[1].replace(",", " ")))


@every_page
def test_an_option_that_stands_alone_belongs_to_a_command_or_a_script(page):
    known = set().union(*map(options, COMMANDS.values()), ["--slots-in-an-epoch"])  # anvil's
    for script in (ROOT / "scripts").glob("*.py"), (ROOT / "scripts/benchmarks").glob("*.py"):
        known.update(*(re.findall('"(--[a-z-]+)"', each.read_text()) for each in script))
    assert set(re.findall("`(--[a-z-]+)", page.read_text())) <= known


def test_variables_exist():
    group = cli.root_command()
    settings.defaults(group)
    known = {each.envvar for _, command in commands(group) for each in command.params}
    known.update(*(re.findall(r'"(CLAIMBOOK_\w+)"', each.read_text()) for each in SOURCES))
    for page in PAGES:
        assert set(re.findall("CLAIMBOOK_[A-Z][A-Z_]*", page.read_text())) <= known, page.name


def test_the_settings_file_is_read_and_the_shared_options_are_listed(tmp_path, monkeypatch):
    text = (ROOT / "docs" / "operators.md").read_text()
    monkeypatch.chdir(tmp_path)
    settings.FILE.write_text(re.search("```toml\n(.*?)```", text, re.DOTALL)[1])
    assert settings.defaults(cli.root_command())["lock"]["verifier_fee"] == "0.50"
    listed = re.search(r"how to get there:(.*?)\.", text, re.DOTALL)[1]
    assert set(re.findall("`(.*?)`", listed)) == settings.SURROUNDINGS


def test_the_metrics_table_is_whole_and_alerts_use_it():
    source = (ROOT / "src/claimbook/service/metrics.py").read_text()
    served = set(re.findall(r'(?:_gauge\(\s*"|"claimbook_)(\w+)"', source))
    text = (ROOT / "docs" / "service.md").read_text()
    table = text[text.index("| `claimbook_…`") :].partition("\n\n")[0].splitlines()[2:]
    listed = {name for row in table for name in re.findall(r"`(\w+)`", row.split("|")[1])}
    assert {name.removesuffix("_total") for name in listed} == served
    assert set(re.findall(r"\bclaimbook_(\w+)", text)) <= listed


def test_the_python_page_lists_the_public_names_and_no_others():
    named = re.findall(r"`(\w+)`", (ROOT / "docs" / "python.md").read_text())
    assert set(named) - {"claimbook"} == set(public_names)


def test_every_command_takes_json_and_explains_itself(claimbook):
    for path, command in COMMANDS.items():
        assert "--json" in options(command) or hasattr(command, "commands"), path
        assert all(each.help for each in command.params), path
    for path in (), ("claim",), ("budget", "show"):
        assert not re.search(r"<\w|\[\[", claimbook(*path, "--help", status=0).out), path


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@every_page
def test_every_link_leads_somewhere(page):
    for words, path, anchor in LINK.findall(page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
        if target.name.startswith("test_") and page.name == "guarantees.md":
            assert f"def test_{words.replace(' ', '_')}(" in target.read_text()


def test_the_readme_lists_every_page():
    listed = {ROOT / path for _, path, _ in LINK.findall(PAGES[0].read_text())}
    assert set(PAGES[1:]) <= listed
