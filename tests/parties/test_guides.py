"""The examples in docs/funders.md and docs/agents.md, run as they stand."""

import os
import re
import shlex
from pathlib import Path

import toolchain


def examples(page, language):
    text = (toolchain.ROOT / "docs" / page).read_text()
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def follow(run, name, block):
    """Do as a shell would with the little of its syntax that the guides use."""
    block = os.path.expandvars(block).replace("\\\n", "")
    for file, text in re.findall(r"cat > (\S+) <<END\n(.*?)END", block, re.DOTALL):
        Path(file).write_text(text)
    for line in re.findall("^claimbook (.*)", block, re.MULTILINE):
        command, _, file = line.partition(" > ")
        words = shlex.split(command, comments=True)
        ran = run(name, "", *(next(Path().glob(word)) if "*" in word else word for word in words))
        assert ran.status == 0, (line, ran)
        if file:
            Path(file).write_text(ran.out)


def test_the_guides_work(world, run, monkeypatch):
    names = {"RPC_URL": world.anvil.url, "SAFE": world.stranger, "CLAIMBOOK_PASSWORD": "sesame"}
    names |= {
        name.upper(): getattr(world, name) for name in ("escrow", "usdc", "agent", "verifier")
    }
    for name, value in names.items():
        monkeypatch.setenv(name, value)
    for name in "funder", "verifier":
        world.keys[name].save(f"{name}.json", "sesame")
    world.poke("UsdcLike", world.usdc, "mint", world.stranger, 300 * 10**6)
    Path("logo.svg").write_text("<svg/>")

    _set_up, *steps = examples("funders.md", "sh")
    for block in steps:
        follow(run, "funder", block)
    exec(*examples("funders.md", "python"))
    world.anvil.finalize()
    for block in examples("agents.md", "sh"):
        follow(run, "agent", block)
    exec(*examples("agents.md", "python"))
    assert (world.holds(world.agent), world.holds(world.funder)) == (200, 687.5)
