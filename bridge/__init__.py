"""The chain side: contract client, log reader, posting rules and reconciliation."""
