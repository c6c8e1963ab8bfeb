"""Reading deposits and allocations for one viewer, at a cost that does not grow with the book.

`shapes` is what comes out. `tail` follows what is not final yet, and `cut` joins it to one cut of
the book and says who may see what. `deposits`, `allocations` and `work` are the reads themselves.
"""
