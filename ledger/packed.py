"""A long list that is written once, in a small part of the room that its items would take."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar, overload

import msgspec

_T = TypeVar("_T")
_PAGE = 256


class Packed(Sequence[_T]):  # noqa: PLW1641 (it is equal to a list, so it has no hash)
    """Compressed JSON, a page at a time. Each item must come back from JSON as it went in."""

    def __init__(self, kind: type[_T], items: Iterable[_T] = ()) -> None:
        self._kind: type = kind
        self._pages: list[bytes] = []
        self._length, rest = 0, iter(items)
        while page := list(islice(rest, _PAGE)):
            self._pages.append(zlib.compress(msgspec.json.encode(page), level=1))
            self._length += len(page)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[_T]:
        for page in self._pages:
            yield from _unpack(self._kind, page)

    @overload
    def __getitem__(self, index: int) -> _T: ...
    @overload
    def __getitem__(self, index: slice) -> list[_T]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(self._length)[index]]
        page, place = divmod(range(self._length)[index], _PAGE)
        return _unpack(self._kind, self._pages[page])[place]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Packed | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{self._length:,} of {self._kind.__name__}>"


@lru_cache(maxsize=1)  # the next index is most often on the same page
def _unpack(kind: type, page: bytes) -> list[Any]:
    return msgspec.json.decode(zlib.decompress(page), type=list[kind])  # type: ignore[valid-type]
