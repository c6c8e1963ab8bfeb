# scripts/benchmarks/envio.py fills in the variables, and copies the escrow's ABI here.
name: claimbook-peer
address_format: lowercase
rollback_on_reorg: false # every block that it reads is final
chains:
  - id: ${CHAIN}
    start_block: ${FIRST_BLOCK}
    end_block: ${LAST_BLOCK}
    rpc:
      - url: ${RPC}
        for: sync
        initial_block_interval: ${BLOCK_INTERVAL}
        interval_ceiling: ${BLOCK_INTERVAL}
    contracts:
      - name: Escrow
        address: "${ESCROW}"
        abi_file_path: Escrow.json
        events:
          - event: Deposited
          - event: Appointed
          - event: Withdrawn
          - event: Locked
          - event: Claimed
          - event: Decided
          - event: Disputed
          - event: Settled
          - event: Collected
