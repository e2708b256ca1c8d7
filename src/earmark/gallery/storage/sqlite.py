"""A copy of a gallery as one SQLite file."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from tempfile import mkdtemp
from typing import Self
from urllib.parse import quote

from earmark.errors import GalleryError, IntegrityError
from earmark.files import drafting, partial_path, sync_folder, write_fault
from earmark.gallery.storage.store import CHECKPOINT, FORMAT, JOURNAL_DAMAGED, Batch, Parts, Store

MISSING = "the file is missing"
_WAIT_SECONDS = 30
_SCHEMA = [
    "CREATE TABLE events (position INTEGER PRIMARY KEY, leaf BLOB NOT NULL, sealed BLOB NOT NULL)",
    "CREATE TABLE parts (name TEXT PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE details (number INTEGER PRIMARY KEY, sealed BLOB NOT NULL)",
]
_JOURNAL = """CREATE TABLE IF NOT EXISTS journal
    (number INTEGER PRIMARY KEY AUTOINCREMENT, sealed BLOB NOT NULL)"""
_SCHEMAS = {1: _SCHEMA[:2], FORMAT: _SCHEMA}
# EXTRA also syncs the journal's removal, which is SQLite's commit point. macOS needs fullfsync.
_SESSION = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; BEGIN"
# These failures come from the machine. Any other means that the file is not what was written.
_MACHINE_FAULTS = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


class _HigherFormat(IntegrityError):
    pass


def address_of(file: PurePath) -> str:
    """Of a file that exists. SQLite takes no host, so a Windows network path keeps its own."""
    path = quote(os.fsencode(file.as_posix()), safe="/:")
    return f"file://{'' if path.startswith('/') else '/'}{path}?mode=rw"


class SqliteStore(Store):
    def __init__(self, file: Path) -> None:
        self.file = file.absolute()
        folder = self.file.parent
        self.location = os.path.abspath(folder)
        # As typed comes first, or a link planted there could swap in another gallery.
        self.places = [os.path.normcase(path) for path in (self.location, folder.resolve())]

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        if folder.exists() and not folder.is_dir():
            raise GalleryError(f"{folder} is a file; a gallery is a folder")
        return cls(folder / "events.sqlite")

    def exists(self) -> bool:
        return self.file.exists()

    def stamp(self) -> str:
        try:
            status = self.file.stat()
        except OSError:
            return ""
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def check(self) -> int:
        with self._cursor() as cursor:
            # In WAL mode a second file would keep what an erasure overwrites.
            for pragma, sound in [("journal_mode", "delete"), ("integrity_check(1)", "ok")]:
                if cursor.execute(f"PRAGMA {pragma}").fetchone() != (sound,):
                    raise IntegrityError("the file's structure is damaged")
            # A flipped bit in the header can leave a file that reads well but takes no writes.
            with self.file.open("rb") as file:
                if file.read(20)[18:] != b"\x01\x01":
                    raise IntegrityError("the file's header is damaged")
            return int(cursor.execute("PRAGMA user_version").fetchone()[0])

    def claims_later_format(self) -> bool:
        try:
            self.part(CHECKPOINT)
        except IntegrityError as error:
            return isinstance(error, _HigherFormat)
        return False

    def write_fault(self) -> str | None:
        return write_fault(self.file)

    def part(self, name: str) -> bytes:
        # As a blob, since a query would copy a model's megabytes twice more.
        with self._cursor() as cursor:
            query = "SELECT rowid FROM parts WHERE name = ? AND typeof(content) = 'blob'"
            for (row,) in cursor.execute(query, (name,)).fetchall():
                with cursor.connection.blobopen("parts", "content", row, readonly=True) as blob:
                    return blob.read()
        return b""

    def write(self, batch: Batch, parts: Parts, *, after: bytes) -> str:
        partial_path(self.file).unlink(missing_ok=True)  # a killed repair's draft holds people too
        return super().write(batch, parts, after=after)

    def replace(self, batches: Iterable[Batch], parts: Callable[[], Parts]) -> str:
        if not self.file.parent.is_dir():
            self.file.parent.resolve().mkdir(mode=0o700, parents=True)
            sync_folder(self.file.parent.resolve().parent)
        with self._translated(), drafting(self.file, mode=0o600) as draft:
            with closing(sqlite3.connect(draft)) as database, database:
                settings = ["journal_mode = OFF", "synchronous = OFF", f"user_version = {FORMAT}"]
                pragmas = [f"PRAGMA {setting}" for setting in ("secure_delete = ON", *settings)]
                database.executescript(";".join([*pragmas, *_SCHEMA]))
                for batch in batches:
                    self._put(database.cursor(), batch)
                self._put_parts(database.cursor(), parts())
            # SQLite would play the old file's journal into the new one.
            for leftover in self._side_files():
                leftover.unlink()
            if self.file.is_dir():
                self.set_aside()
        return self.stamp()

    def set_aside(self) -> str:
        folder = mkdtemp(prefix="set-aside-", dir=self.file.parent)
        for file in (*self._side_files(), self.file):
            shutil.move(file, folder)
        return folder

    def remove(self) -> None:
        for file in (self.file, partial_path(self.file), *self._side_files()):
            file.unlink(missing_ok=True)

    def delete_journal(self) -> None:
        SqliteStore(self._journal_file).remove()

    @property
    def _journal_file(self) -> Path:
        """Apart from the log's, where each new entry would look like tampering."""
        return self.file.with_name("journal.sqlite")

    @contextmanager
    def _journal(self, *, create: bool = False) -> Iterator[sqlite3.Cursor | None]:
        if not os.path.lexists(file := self._journal_file):
            if not create:
                yield None
                return
            file.touch(0o600)
        if file.is_symlink():
            raise IntegrityError(JOURNAL_DAMAGED)
        with (
            self._translated(JOURNAL_DAMAGED),
            closing(sqlite3.connect(file, timeout=_WAIT_SECONDS)) as database,
            database,
        ):
            database.executescript(f"{_JOURNAL}; {_SESSION}")
            yield database.cursor()

    def _side_files(self) -> list[Path]:
        names = (f"{self.file}-{ending}" for ending in ("journal", "wal", "shm"))
        return [Path(name) for name in names if os.path.lexists(name)]

    @contextmanager
    def _cursor(self) -> Iterator[sqlite3.Cursor]:
        """In a transaction on a new connection, so that a swapped file is never missed."""
        if not self.file.is_file():
            raise IntegrityError(MISSING)
        with (
            self._translated(),
            closing(
                sqlite3.connect(address_of(self.file), timeout=_WAIT_SECONDS, uri=True)
            ) as database,
            database,
        ):
            database.executescript(_SESSION)
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise _HigherFormat(f"the file's header says format {version}")
            # A planted trigger or view could drop a write or keep an erased entry.
            schema = database.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
            if [sql for (sql,) in schema] != _SCHEMAS.get(version):
                raise IntegrityError("the tables were altered")
            yield database.cursor()

    @contextmanager
    def _translated(self, damage: str = "the file is not a sound database") -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0)
            # A short read is of a file that was cut.
            if code & 0xFF in _MACHINE_FAULTS and code != sqlite3.SQLITE_IOERR_SHORT_READ:
                raise GalleryError(f"{self.file}: {error}") from error
            raise IntegrityError(damage) from error
