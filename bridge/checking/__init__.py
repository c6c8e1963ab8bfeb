"""Showing that a book is right: the replay, the chain, and evidence from outside."""
