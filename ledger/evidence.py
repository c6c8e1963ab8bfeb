"""The export: a folder with a book's history, and a manifest that says where it ends.

docs/evidence.md defines the format. Whoever made a package may be hostile to its reader.
"""

import os
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from claimbook.ledger import records
from claimbook.ledger.book import Book
from claimbook.ledger.damage import require_readable
from claimbook.ledger.errors import BadInput, Refused, Unavailable
from claimbook.ledger.folders import flush_folder
from claimbook.ledger.heads import head_through
from claimbook.ledger.records import Head, Record
from claimbook.ledger.signatures import Signer, signer_of
from claimbook.ledger.succession import stored_terms

VERSION = 1
MANIFEST, RECORDS = "manifest.json", "records.jsonl"
LARGEST_MANIFEST = 4096
LONGEST_LINE = 2**20

Progress = Callable[[int, int], None]
"""Takes how many records are done, and how many there are."""

_RECORDS_A_WRITE = 1024
_encode_lines = msgspec.json.Encoder().encode_lines
_decode_lines = msgspec.json.Decoder(Record).decode_lines
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


class _Format(msgspec.Struct, frozen=True):
    """What the manifest of every version starts with."""

    format: Literal["claimbook-export"]
    version: int


class Manifest(_Format, frozen=True, forbid_unknown_fields=True):
    """Where a package's history ends. It names no signer: that follows from the signature."""

    position: Annotated[int, msgspec.Meta(ge=0, lt=2**53)]
    hash: Annotated[str, msgspec.Meta(pattern=r"^0x[0-9a-f]{64}\Z")]
    signature: Annotated[str, msgspec.Meta(pattern=r"^0x[0-9a-f]{130}\Z")] | None

    @classmethod
    def of(cls, head: Head, key: Signer | None) -> "Manifest":
        """The manifest of a history that ends here."""
        unsigned = cls("claimbook-export", VERSION, head.position, f"0x{head.hash.hex()}", None)
        return msgspec.structs.replace(unsigned, signature=key and key.sign(unsigned.message))

    @property
    def message(self) -> str:
        """What the book's key signs."""
        return (
            f"Claimbook export\nVersion: {self.version}\nPosition: {self.position}"
            f"\nHash: {self.hash}"
        )

    def signer(self) -> str | None:
        """Whose key signed it. A manifest that was altered gives some other address, or None."""
        return signer_of(self.message, self.signature) if self.signature else None


def export(
    book: Book,
    folder: str | os.PathLike[str],
    key: Callable[[], Signer] | Signer | None = None,
    *,
    through: int | None = None,
    unsigned: bool = False,
    on_progress: Progress | None = None,
) -> Manifest:
    """Write one cut of a book, or its records `through` a position, while writers go on.

    If the book has a key by then, it takes that key, unless `unsigned` is asked for. A function
    that gives the key is called only if one is needed.
    """
    with book.reading() as store:
        require_readable(store)
        last = records.head(store)
        head = last if through is None else head_through(store, through)
        if through is not None and not 0 < through == head.position:
            raise BadInput(f"there is no record {through}: the last is {last.position}")
        in_force = [term.key for term in stored_terms(store) if term.since <= head.position]
        signer = _require_key(in_force[-1], key) if in_force and not unsigned else None
        manifest = Manifest.of(head, signer)
        write(Path(folder), manifest, records.history(store, through=head.position), on_progress)
    return manifest


def write(
    folder: Path, manifest: Manifest, history: Iterable[Record], on_progress: Progress | None = None
) -> None:
    """Make a package. It appears whole or not at all, and replaces nothing but an empty folder."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise BadInput(f"{folder} exists: an export goes into a new or empty folder")
        target = folder.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".export-") as scratch:
            draft = Path(scratch, "package")
            draft.mkdir()
            _write_file(draft / RECORDS, _lines(iter(history), manifest.position, on_progress))
            _write_file(draft / MANIFEST, [msgspec.json.encode(manifest), b"\n"])
            flush_folder(draft)
            draft.rename(target)
        flush_folder(target.parent)
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise BadInput(f"cannot create {folder}: {error.strerror}") from None
    except OSError as error:
        raise Unavailable(f"cannot write {folder}: {error.strerror}") from None


def read_manifest(folder: Path) -> Manifest:
    """A package's manifest, well formed but not yet believed."""
    path = folder / MANIFEST
    with _plain_file(path) as file:
        text = file.read(LARGEST_MANIFEST + 1)
    if len(text) > LARGEST_MANIFEST:
        raise BadInput(f"{path} is larger than the limit of {LARGEST_MANIFEST} bytes")
    try:
        if (version := msgspec.json.decode(text, type=_Format).version) != VERSION:
            advice = ": upgrade Claimbook" if version > VERSION else ""
            raise BadInput(f"{folder} has version {version}, and this reads {VERSION}{advice}")
        manifest = msgspec.json.decode(text, type=Manifest)
    except _UNREADABLE as error:
        raise BadInput(f"{path} is not the manifest of an export: {error}") from None
    # Parsers differ over such things as a field that is given twice, so one spelling is allowed.
    if text != msgspec.json.encode(manifest) + b"\n":
        raise BadInput(f"{path} is not spelled as an export spells it")
    return manifest


def read_records(folder: Path) -> Iterator[list[Record]]:
    """Stream a package's records, a page at a time: well formed, but not yet believed."""
    path, count, rest = folder / RECORDS, 0, b""
    with _plain_file(path) as file:
        while text := rest + file.read(LONGEST_LINE - len(rest)):
            end = text.rfind(b"\n") + 1
            if not end:
                fault = f"is over {LONGEST_LINE} bytes" if file.read(1) else "is cut short"
                raise BadInput(f"line {count + 1} of {path} {fault}")
            text, rest = text[:end], text[end:]
            try:
                page = _parse(text)
            except ValueError:
                page = _parse_each(text, count, path)
            count += len(page)
            yield page


def _require_key(address: str, key: Callable[[], Signer] | Signer | None) -> Signer:
    advice = "give that key, or ask for an unsigned export (--unsigned)"
    if key is None:
        raise Refused(f"the book's key is {address}: {advice}")
    signer = key() if callable(key) else key
    if signer.address != address:
        raise Refused(f"the book's key is {address}, not {signer.address}: {advice}")
    return signer


def _lines(history: Iterator[Record], total: int, on_progress: Progress | None) -> Iterator[bytes]:
    while page := list(islice(history, _RECORDS_A_WRITE)):
        yield _encode_lines(page)
        if on_progress:
            on_progress(page[-1].position, total)


def _write_file(path: Path, parts: Iterable[bytes]) -> None:
    with path.open("xb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _plain_file(path: Path) -> Iterator[BufferedReader]:
    """A link could lead out of the package, and a pipe or a device might never end."""
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            raise BadInput(f"{path} is not a plain file: an export holds no links")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def _parse(text: bytes) -> list[Record]:
    try:
        page: list[Record] = _decode_lines(text)
    except _UNREADABLE as error:
        raise ValueError(error) from None
    # With one spelling, a line can carry nothing that its hash does not cover.
    if _encode_lines(page) != text:
        raise ValueError("it is not spelled as an export spells it")
    return page


def _parse_each(text: bytes, before: int, path: Path) -> list[Record]:
    """The slow way, which can say where the fault is."""
    page = []
    for number, line in enumerate(text.split(b"\n")[:-1], before + 1):
        try:
            page += _parse(line + b"\n")
        except ValueError as error:
            raise BadInput(f"line {number} of {path} is not a record: {error}") from None
    return page
