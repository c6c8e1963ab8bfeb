"""Claimbook over HTTP. `Service` is what a server is made of, and `server.serve` runs one.

`client` is the other end. It shares `schemas` with the routes, and loads no web framework.
"""
