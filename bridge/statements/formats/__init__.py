"""Statements, trial balances and trees as lines of text, which are made as they are asked for."""
