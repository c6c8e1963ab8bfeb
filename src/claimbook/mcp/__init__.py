"""`claimbook mcp`: an agent's steps as tools, bounded by what its operator configured."""
