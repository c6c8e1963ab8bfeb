"""Compile the contracts that ship in the wheel, so that users need no compiler.

Each becomes bridge/artifacts/<Name>.json, with its `abi`, its creation `bytecode`, its `runtime`
code, and `immutables`: the [start, length] byte ranges of `runtime` that the constructor fills in.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

import toolchain

CONTRACTS = ("Escrow", "AnchorLog", "TestToken", "UsdcLike", "OddToken", "OwnedWallet")
LARGEST_RUNTIME = 24_576  # bytes that a chain accepts (EIP-170)

FOLDER = toolchain.ROOT / "bridge" / "artifacts"
OUTPUTS = [
    "abi",
    "evm.bytecode.object",
    "evm.deployedBytecode.object",
    "evm.deployedBytecode.immutableReferences",
]


def build(name: str) -> str:
    """The text of one contract's artifact, compiled from its present source."""
    compiled = _compile(name)
    runtime = compiled["evm"]["deployedBytecode"]
    if (size := len(runtime["object"]) // 2) > LARGEST_RUNTIME:
        sys.exit(f"{name} has {size:,} bytes of code, and a chain accepts {LARGEST_RUNTIME:,}.")
    artifact = {
        "abi": compiled["abi"],
        "bytecode": "0x" + compiled["evm"]["bytecode"]["object"],
        "runtime": "0x" + runtime["object"],
        "immutables": sorted(
            [place["start"], place["length"]]
            for places in runtime["immutableReferences"].values()
            for place in places
        ),
    }
    return json.dumps(artifact, indent=2) + "\n"


def _compile(name: str) -> Any:
    """Compile one contract, with the sources and settings that Ape resolves for it.

    Ape's own result leaves out where the immutables are, so its input goes to solc from here.
    """
    os.environ.update(toolchain.environment())
    import ape
    import solcx

    source = _source(name).as_posix()
    project = ape.Project(toolchain.ROOT)
    solidity: Any = ape.compilers.registered_compilers[".sol"]
    with project.isolate_in_tempdir() as copy:
        [(version, request)] = solidity.get_standard_input_json([copy.path / source], copy).items()
    request["settings"]["outputSelection"] = {source: {name: OUTPUTS}}
    try:
        answer = solcx.compile_standard(request, solc_version=version.base_version)
    except solcx.exceptions.SolcError as error:
        sys.exit(error.message)
    for warning in answer.get("errors", []):
        print(warning["formattedMessage"], file=sys.stderr)
    return answer["contracts"][source][name]


def _source(name: str) -> Path:
    for path in sorted((toolchain.ROOT / "contracts").rglob(f"{name}.sol")):
        source = path.relative_to(toolchain.ROOT)
        if ".cache" not in source.parts:
            return source
    sys.exit(f"There is no {name}.sol under contracts/")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if any is stale")
    check = parser.parse_args().check

    stale = []
    for name in CONTRACTS:
        path, text = FOLDER / f"{name}.json", build(name)
        if path.exists() and path.read_text() == text:
            continue
        if check:
            stale.append(path.name)
        else:
            FOLDER.mkdir(exist_ok=True)
            path.write_text(text)
            print(f"Wrote {path.relative_to(toolchain.ROOT)}")
    if stale:
        sys.exit(f"Stale in bridge/artifacts: {', '.join(stale)}. Run scripts/artifacts.py.")


if __name__ == "__main__":
    main()
