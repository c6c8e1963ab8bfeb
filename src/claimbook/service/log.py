"""The service's log: a line of JSON for each piece of news, and never a request's contents."""

from claimbook.cli.sync import log, log_status

__all__ = ["log", "log_status"]
