"""The stories run on the bytecode that ships."""

import pytest

from claimbook.bridge.abi import contract


@pytest.mark.parametrize("name", ["Escrow", "UsdcLike", "OddToken"])
def test_ape_built_the_shipped_bytecode(project, name):
    """Ape can keep its old build of a contract when only a file that it imports has changed."""
    built = getattr(project, name).contract_type.deployment_bytecode.bytecode
    same = built == contract(name).bytecode
    assert same, "run scripts/artifacts.py, and scripts/toolchain.py ape compile --force"
