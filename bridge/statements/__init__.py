"""Statements, the trial balance and trees of allocations: plain functions over a cut of the book.

`formats` turns what they return into lines of text. Only `folios` writes, and only what is derived.
"""
