"""One copy of a gallery in a SQL database: sealed rows, and named parts. None of it is trusted."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

from earmark.errors import IntegrityError
from earmark.gallery.sealing import Row

FORMAT = 1
CHECKPOINT, MODEL = "checkpoint", "model"  # the parts besides the index

Parts = Mapping[str, bytes | None]  # None removes a part


class Cursor(Protocol):
    def execute(self, statement: str, values: Any = ..., /) -> Any: ...
    def executemany(self, statement: str, values: Iterable[Any], /) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Store(ABC):
    """Damage raises `IntegrityError`, and a fault of the machine `GalleryError`."""

    location: str  # for messages; never holds a password
    places: list[str]  # the spellings of the location, as typed first
    shared = False  # whether other machines write here
    _mark = "?"
    _blob = "coalesce(CAST({} AS BLOB), x'')"

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def stamp(self) -> str:
        """Differs after a change. A hint to look closer, and never a reason to trust."""

    @abstractmethod
    def check(self) -> None:
        """Run the database's own check of its structures."""

    @abstractmethod
    def replace(self, rows: Sequence[Row], parts: Parts) -> None:
        """Swap in a whole new copy at once, whatever state the old one is in."""

    @abstractmethod
    def set_aside(self) -> str:
        """Move this copy out of the way without losing it, and say where to."""

    @abstractmethod
    def _cursor(self) -> AbstractContextManager[Cursor]: ...

    def _writing(self) -> AbstractContextManager[Cursor]:
        return self._cursor()

    def locked(self) -> AbstractContextManager[object]:
        """Excludes other machines. On one machine, the trust directory's lock does that."""
        return nullcontext()

    def close(self) -> None:  # noqa: B027
        """Release any connection. The next use makes a new one."""

    def rows(self, start: int, stop: int) -> list[Row]:
        return self._rows(_RANGE, start, stop)

    def rows_at(self, positions: Sequence[int]) -> list[Row]:
        rows = []
        for start in range(0, len(positions), 900):
            some = positions[start : start + 900]
            rows += self._rows(f"WHERE position IN ({','.join('?' * len(some))})", *some)
        return rows

    def leaves(self, start: int, stop: int) -> list[bytes]:
        found = self._select(f"{self._blob.format('leaf')} FROM events {_RANGE}", start, stop)
        return [leaf for (leaf,) in found]

    def has_rows_outside(self, size: int) -> bool:
        return bool(self._select("1 FROM events WHERE position < 0 OR position >= ? LIMIT 1", size))

    def part(self, name: str) -> bytes:
        """Empty if it is absent."""
        found = self._select(f"{self._blob.format('content')} FROM parts WHERE name = ?", name)
        content: bytes = found[0][0] if found else b""
        return content

    def part_names(self) -> set[str]:
        return {name for (name,) in self._select("name FROM parts")}

    def write(self, rows: Sequence[Row], parts: Parts, *, after: bytes) -> None:
        """In one transaction, and only on top of the checkpoint `after`."""
        with self._writing() as cursor:
            claim = "UPDATE parts SET content = content WHERE name = ? AND content = ?"
            if cursor.execute(self._sql(claim), (CHECKPOINT, after)).rowcount != 1:
                raise IntegrityError("the stored checkpoint is not the latest")
            self._put(cursor, rows, parts)

    def _put(self, cursor: Cursor, rows: Sequence[Row], parts: Parts) -> None:
        cursor.executemany(self._sql(_PUT_ROW), rows)
        for name, content in parts.items():
            if content is None:
                cursor.execute(self._sql("DELETE FROM parts WHERE name = ?"), (name,))
            else:
                cursor.execute(self._sql(_PUT_PART), (name, content))

    def _rows(self, where: str, *values: int) -> list[Row]:
        leaf, sealed = map(self._blob.format, ("leaf", "sealed"))
        return self._select(f"position, {leaf}, {sealed} FROM events {where}", *values)

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._cursor() as cursor:
            cursor.execute(self._sql(f"SELECT {query}"), values)
            return cursor.fetchall()

    def _sql(self, statement: str) -> str:
        return statement.replace("?", self._mark)


_RANGE = "WHERE position >= ? AND position < ? ORDER BY position"
_PUT_ROW = """INSERT INTO events VALUES (?, ?, ?)
    ON CONFLICT (position) DO UPDATE SET leaf = excluded.leaf, sealed = excluded.sealed"""
_PUT_PART = """INSERT INTO parts VALUES (?, ?)
    ON CONFLICT (name) DO UPDATE SET content = excluded.content"""
