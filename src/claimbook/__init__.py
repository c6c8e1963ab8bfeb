"""Pay AI agents through an on-chain escrow, and keep a book that is provably right."""
