"""Talking to JSON-RPC nodes that may be slow, limited or wrong."""
