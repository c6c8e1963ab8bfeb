name: claimbook

dependencies:
  - name: openzeppelin
    npm: "@openzeppelin/contracts"
    version: 5.7.0
    config_override:
      contracts_folder: .

# Keep in step with foundry.toml. The metadata hash is turned off in scripts/solc.
solidity:
  version: 0.8.37
  evm_version: cancun # the demo's embedded chain rejects newer code
  optimize: true
  optimization_runs: 2000
  via_ir: true
  import_remapping:
    - "@openzeppelin/contracts=openzeppelin/5.7.0"

ethereum:
  local:
    default_provider: foundry

foundry:
  host: auto # a node of its own on a free port, never one that happens to be running
