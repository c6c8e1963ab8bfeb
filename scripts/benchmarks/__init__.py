"""One module for each name in the table of scripts/bench.py."""
