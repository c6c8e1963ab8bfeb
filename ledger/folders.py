"""Making a new file's name as durable as its contents."""

import os
from pathlib import Path


def flush_folder(folder: Path) -> None:
    """Put a folder's entries on the disk. Only POSIX lets a folder be opened for that."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
