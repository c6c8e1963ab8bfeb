"""`ape run deploy`, in a project of its own whose only node is the test's."""

import shutil
import subprocess
from pathlib import Path

import toolchain
from claimbook import Escrow


def test_it_deploys_only_where_a_uri_is_configured(world, tmp_path):
    def ape_run_deploy(network):
        return subprocess.run(
            ["ape", "run", "deploy", "--network", network],
            env=toolchain.environment() | {"CLAIMBOOK_KEY": "01" * 32, "HOME": str(tmp_path)},
            capture_output=True,
            text=True,
            check=False,
        )

    Path("scripts").mkdir()
    shutil.copy(toolchain.ROOT / "scripts" / "deploy.py", "scripts")
    Path("ape-config.yaml").write_text(f"node: {{ours: {{test: {{uri: '{world.anvil.url}'}}}}}}")
    refused = ape_run_deploy("ours:live")
    assert (refused.returncode != 0, "has no node." in refused.stdout + refused.stderr) == (
        True,
        True,
    )
    assert Escrow(world.node, ape_run_deploy("ours:test").stdout.split()[-1]).chain == 31337
