"""Every error that Claimbook expects. Its text is one line that names the cause."""

from typing import ClassVar


class ClaimbookError(Exception):
    """The root of all expected errors."""

    exit_status: ClassVar[int] = 1


class Refused(ClaimbookError):
    """The rules do not allow what was asked. Nothing changed."""


class Broken(ClaimbookError):
    """The book, or what it was told, contradicts itself. Someone has to look."""


class BadInput(ClaimbookError):
    """What was given cannot be used. Nothing changed."""

    exit_status = 2


class Unavailable(ClaimbookError):
    """A node or a database is out of reach. Nothing was lost: try again."""

    exit_status = 3
