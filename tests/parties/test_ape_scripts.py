"""`ape run deploy` and `ape run reconcile`, in a project whose only node is the test's."""

import json
import shutil
import subprocess
from pathlib import Path

import toolchain
from claimbook import Book, sync


def test_they_work_only_where_a_uri_is_configured(world, tmp_path):
    def ape_run(*arguments):
        return subprocess.run(
            ["ape", "run", *arguments],
            env=toolchain.environment() | {"CLAIMBOOK_KEY": "01" * 32, "HOME": str(tmp_path)},
            capture_output=True,
            text=True,
            check=False,
        )

    Path("scripts").mkdir()
    for name in "deploy.py", "reconcile.py", "_networks.py":
        shutil.copy(toolchain.ROOT / "scripts" / name, "scripts")
    Path("ape-config.yaml").write_text(f"node: {{ours: {{test: {{uri: '{world.anvil.url}'}}}}}}")

    refused = ape_run("deploy", "--network", "ours:live")
    assert refused.returncode != 0
    assert "has no node." in refused.stdout + refused.stderr

    escrow = ape_run("deploy", "--network", "ours:test").stdout.split()[-1]
    with Book.open("book.db", create=True) as book:
        sync(book, world.node, escrow)
    ran = ape_run("reconcile", "--network", "ours:test", "--book", "book.db", "--json")
    [report] = json.loads(ran.stdout)["escrows"]
    assert (ran.returncode, report["address"], report["lag"]) == (0, escrow.lower(), 0)
