"""One copy of a gallery in a SQL database: sealed rows and details, and named parts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import batched
from typing import Any, NamedTuple, Protocol

from earmark.errors import IntegrityError
from earmark.gallery.storage.sealing import Row

FORMAT = 2
CHECKPOINT, MODEL = "checkpoint", "model"  # the parts besides the index

Parts = Mapping[str, bytes | None]  # None removes a part
JOURNAL_DAMAGED = "the journal is damaged; to begin anew, run `earmark journal --delete`"


class Batch(NamedTuple):
    rows: Sequence[Row]
    details: Mapping[int, bytes]  # sealed, by number
    removed: Sequence[int] = ()  # numbers of details


class Cursor(Protocol):
    def execute(self, statement: str, values: Any = ..., /) -> Any: ...
    def executemany(self, statement: str, values: Iterable[Any], /) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Store(ABC):
    """Damage raises `IntegrityError`, and a fault of the machine `GalleryError`.

    In statements, ? stands for a value, and @ goes before a table's name.
    """

    location: str  # for messages; never holds a password
    places: list[str]  # the spellings of the location, as typed first
    shared = False  # whether other machines write here
    _mark = "?"
    _schema = ""
    _blob = "coalesce(CAST({} AS BLOB), x'')"

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def stamp(self) -> str:
        """Differs after a change. A hint to look closer, and never a reason to trust."""

    @abstractmethod
    def check(self) -> int:
        """Run the database's own check of its structures, and return the copy's format."""

    @abstractmethod
    def write_fault(self) -> str | None:
        """Why a write would fail, as far as can be told without one."""

    @abstractmethod
    def replace(self, batches: Iterable[Batch], parts: Callable[[], Parts]) -> str:
        """Swap in a whole new copy at once, whatever state the old one is in. Returns its stamp.

        The batches come in order, and may be read from the old copy. `parts` is called after them.
        """

    @abstractmethod
    def set_aside(self) -> str:
        """Move this copy out of the way without losing it, and say where to."""

    @abstractmethod
    def _cursor(self) -> AbstractContextManager[Cursor]: ...

    @abstractmethod
    def _journal(self, *, create: bool = False) -> AbstractContextManager[Cursor | None]:
        """None while there is no journal."""

    @abstractmethod
    def delete_journal(self) -> None:
        """Whatever state it is in."""

    def _writing(self) -> AbstractContextManager[Cursor]:
        return self._cursor()

    def _stamp_after(self, parts: Parts) -> str:
        return self.stamp()

    def claims_later_format(self) -> bool:
        """Nothing authenticates the claim, so it may be damage."""
        return False

    def locked(self) -> AbstractContextManager[object]:
        """Excludes other machines. On one machine, the trust directory's lock does that."""
        return nullcontext()

    def close(self) -> None:  # noqa: B027
        """Release any connection. The next use makes a new one."""

    def rows(self, start: int, stop: int) -> list[Row]:
        return self._select(f"{self._row} FROM @events {_RANGE}", start, stop)

    def rows_at(self, positions: Sequence[int]) -> list[Row]:
        return self._select_each(f"{self._row} FROM @events WHERE position", positions)

    def leaves(self, start: int, stop: int) -> list[bytes]:
        found = self._select(f"{self._blob.format('leaf')} FROM @events {_RANGE}", start, stop)
        return [leaf for (leaf,) in found]

    def has_rows_outside(self, size: int) -> bool:
        query = "1 FROM @events WHERE position < 0 OR position >= ? LIMIT 1"
        return bool(self._select(query, size))

    def details(self, numbers: Sequence[int]) -> dict[int, bytes]:
        """Those that are there."""
        sealed = self._blob.format("sealed")
        return dict(self._select_each(f"number, {sealed} FROM @details WHERE number", numbers))

    def count_details(self) -> int:
        return int(self._select("count(*) FROM @details")[0][0])

    def part(self, name: str) -> bytes:
        """Empty if it is absent."""
        found = self._select(f"{self._blob.format('content')} FROM @parts WHERE name = ?", name)
        content: bytes = found[0][0] if found else b""
        return content

    def part_or_empty(self, name: str) -> bytes:
        """Empty if it cannot be read, too."""
        with suppress(IntegrityError):
            return self.part(name)
        return b""

    def part_names(self) -> set[str]:
        return {name for (name,) in self._select("name FROM @parts")}

    def write(self, batch: Batch, parts: Parts, *, after: bytes) -> str:
        """In one transaction, and only on top of the checkpoint `after`. Returns the new stamp."""
        with self._writing() as cursor:
            claim = "UPDATE @parts SET content = content WHERE name = ? AND content = ?"
            if cursor.execute(self._sql(claim), (CHECKPOINT, after)).rowcount != 1:
                raise IntegrityError("the stored checkpoint is not the latest")
            self._put(cursor, batch)
            self._put_parts(cursor, parts)
        return self._stamp_after(parts)

    def journal_rows(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        query = f"SELECT number, {self._blob.format('sealed')} FROM @journal WHERE number > ?"
        with self._journal() as cursor:
            if cursor:
                cursor.execute(self._sql(f"{query} ORDER BY number LIMIT ?"), (after, limit))
            return cursor.fetchall() if cursor else []

    def change_journal(
        self,
        *,
        added: Sequence[bytes] = (),
        replaced: Mapping[int, bytes] | None = None,
        removed: Sequence[int] = (),
    ) -> None:
        changes: dict[str, list[Any]] = {
            "INSERT INTO @journal (sealed) VALUES (?)": [(sealed,) for sealed in added],
            "UPDATE @journal SET sealed = ? WHERE number = ?": [
                (sealed, number) for number, sealed in (replaced or {}).items()
            ],
            "DELETE FROM @journal WHERE number = ?": [(number,) for number in removed],
        }
        with self._journal(create=bool(added)) as cursor:
            for statement, values in changes.items():
                if cursor and values:
                    cursor.executemany(self._sql(statement), values)

    def _put(self, cursor: Cursor, batch: Batch) -> None:
        cursor.executemany(self._sql(_PUT_ROW), batch.rows)
        if batch.details:
            cursor.executemany(self._sql(_PUT_DETAIL), batch.details.items())
        if batch.removed:
            cursor.executemany(self._sql(_REMOVE_DETAIL), [(number,) for number in batch.removed])

    def _put_parts(self, cursor: Cursor, parts: Parts) -> None:
        for name, content in parts.items():
            if content is None:
                cursor.execute(self._sql("DELETE FROM @parts WHERE name = ?"), (name,))
            else:
                cursor.execute(self._sql(_PUT_PART), (name, content))

    @property
    def _row(self) -> str:
        return f"position, {self._blob.format('leaf')}, {self._blob.format('sealed')}"

    def _select_each(self, query: str, keys: Sequence[int]) -> list[Any]:
        found = []
        for some in batched(keys, 900):
            found += self._select(f"{query} IN ({','.join('?' * len(some))})", *some)
        return found

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._cursor() as cursor:
            cursor.execute(self._sql(f"SELECT {query}"), values)
            return cursor.fetchall()

    def _sql(self, statement: str) -> str:
        return statement.replace("?", self._mark).replace("@", self._schema)


_RANGE = "WHERE position >= ? AND position < ? ORDER BY position"
_PUT_ROW = """INSERT INTO @events VALUES (?, ?, ?)
    ON CONFLICT (position) DO UPDATE SET leaf = excluded.leaf, sealed = excluded.sealed"""
_PUT_DETAIL = """INSERT INTO @details VALUES (?, ?)
    ON CONFLICT (number) DO UPDATE SET sealed = excluded.sealed"""
_REMOVE_DETAIL = "DELETE FROM @details WHERE number = ?"
_PUT_PART = """INSERT INTO @parts VALUES (?, ?)
    ON CONFLICT (name) DO UPDATE SET content = excluded.content"""
