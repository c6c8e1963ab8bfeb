"""The SQL that makes an empty book."""

from importlib import resources


def script(dialect: str, format_version: int) -> str:
    """Tables, indexes, triggers and views, for `sqlite` or `postgresql`."""
    folder = resources.files("claimbook.ledger") / "tables"  # by path: importing it is slow
    files = sorted(folder.iterdir(), key=lambda file: file.name)  # `_tables` comes first
    parts = [
        file.read_text(encoding="utf-8")
        for file in files
        if file.name.partition(".")[2] in ("sql", f"{dialect}.sql")
    ]
    return "".join(parts) + f"INSERT INTO claimbook (id, format) VALUES (1, {format_version});"
