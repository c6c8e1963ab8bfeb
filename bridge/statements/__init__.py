"""Statements, the trial balance and trees of allocations: plain functions over a cut of the book.

Nothing here writes to the book. `formats` turns what they return into lines of text.
"""
