"""Claimbook over HTTP. `Service` is what a server is made of, and `server.serving` runs one.

`client` is the other end. It shares `forms` and `answers` with the routes, and loads no web
framework.
"""
