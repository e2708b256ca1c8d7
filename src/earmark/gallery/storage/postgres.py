"""A gallery's store in PostgreSQL, for several machines to share. Needs the `postgres` extra.

A pooler may give each transaction another session, so nothing here relies on a session's state:
every table is named with its schema, and locks and settings last for one transaction.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from time import monotonic, time_ns
from typing import Any

from earmark.errors import GalleryError, IntegrityError
from earmark.extras import require_extra
from earmark.forks import PerProcess
from earmark.gallery.storage.sealing import DETAILS_A_ROW
from earmark.gallery.storage.store import CHECKPOINT, FORMAT, JOURNAL_DAMAGED, Batch, Parts, Store

require_extra("postgres", "psycopg")

import psycopg  # noqa: E402
from psycopg.conninfo import conninfo_to_dict  # noqa: E402

from earmark.gallery.storage.connection import SILENCE_SECONDS, Connection, Unanswered  # noqa: E402

_TABLES = {
    "events": {"position": "bigint", "leaf": "bytea", "sealed": "bytea"},
    "parts": {"name": "text", "content": "bytea"},
    "details": {"number": "bigint", "sealed": "bytea"},
}
# For each relation under one of those names: whether it is a plain table, and its columns. A
# planted trigger, rule or view could drop a write or keep an erased entry.
_RELATIONS = f"""relname::text,
    relkind = 'r' AND relpersistence = 'p' AND NOT relrowsecurity
        AND EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
        AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid)
        AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid),
    (SELECT json_object_agg(attname, format_type(atttypid, NULL) ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
    FROM pg_class c
    WHERE relnamespace = to_regnamespace('earmark') AND relname IN {tuple(_TABLES)}"""
_WRITABLE = """NOT current_setting('transaction_read_only')::boolean AND NOT EXISTS (
    SELECT FROM pg_class c, unnest(ARRAY['INSERT', 'UPDATE', 'DELETE']) privilege
    WHERE relnamespace = to_regnamespace('earmark') AND relname IN ('events', 'parts', 'details')
    AND NOT has_table_privilege(c.oid, privilege))"""
_JOURNAL = """CREATE TABLE IF NOT EXISTS earmark.journal
    (number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, sealed bytea NOT NULL)"""
_BEGIN = f"""BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL synchronous_commit = on; SET LOCAL lock_timeout = '300s';
    SELECT pg_advisory_xact_lock({int.from_bytes(b"earmark")})"""


class PostgresStore(Store, PerProcess):
    """One connection, which threads use in turn."""

    shared = True
    _mark = "%s"
    _schema = "earmark."
    _blob = "coalesce({}::bytea, '')"

    def __init__(self, address: str) -> None:
        try:
            given = conninfo_to_dict(address)
        except psycopg.Error:  # its message could quote the password
            raise GalleryError("that postgresql:// address cannot be read") from None
        host, port = given.get("host", "localhost"), given.get("port", 5432)
        self.location = f"postgresql://{host}:{port}/{given.get('dbname', given.get('user', ''))}"
        self.places = [self.location]
        self._address = address
        self._next_attempt = 0.0  # so that queued threads do not each wait out a silent server
        super().__init__()

    def _start_process(self) -> None:
        self._connection: Connection | None = None
        self._turn = threading.RLock()
        self._locking = False  # inside `locked`
        self._held = False  # and in the transaction that holds the lock

    def exists(self) -> bool:
        return bool(self._relations())

    def stamp(self) -> str:
        return self.part_or_empty(CHECKPOINT).hex()

    def check(self) -> int:
        found = self._relations()
        if not all(sound for sound, _ in found.values()) or not found.keys() >= {"events", "parts"}:
            raise IntegrityError("the tables were altered")
        return FORMAT if "details" in found else 1

    def write_fault(self) -> str | None:
        return None if self._select(_WRITABLE)[0][0] else f"{self.location} cannot be written to"

    def write(self, batch: Batch, parts: Parts, *, after: bytes) -> str:
        self.check()
        return super().write(batch, parts, after=after)

    def replace(self, batches: Iterable[Batch], parts: Callable[[], Parts]) -> str:
        """Sound tables are refilled, not made anew, so their grants and dependants stay."""
        with self._writing() as cursor:
            self._make_tables(cursor)
            start = 0
            self._clear(cursor, "{} < %s", 0)
            for rows, details, _ in batches:
                self._clear(cursor, "{0} >= %s AND {0} < %s", start, start := start + len(rows))
                for table, records in [("events", rows), ("details", details.items())]:
                    with cursor.copy(f"COPY earmark.{table} FROM STDIN (FORMAT BINARY)") as copy:
                        copy.set_types(list(_TABLES[table].values()))
                        for record in records:
                            copy.write_row(record)
            self._clear(cursor, "{} >= %s", start)
            cursor.execute("DELETE FROM earmark.parts")
            self._put_parts(cursor, written := parts())
        return self._stamp_after(written)

    def set_aside(self) -> str:
        ending = _aside()
        with self._cursor() as cursor:
            for table in self._relations():
                cursor.execute(f"ALTER TABLE earmark.{table} RENAME TO {table}{ending}")
        return f"the tables earmark.*{ending}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A write commits, and so lets other machines in. The next use takes the lock again."""
        with self._turn:
            self._locking = True
            try:
                self._select("1")
                yield
            finally:
                self._locking = False
                with suppress(GalleryError):
                    self._end("ROLLBACK")

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.close()

    def delete_journal(self) -> None:
        with self._cursor() as cursor:
            cursor.execute("DROP TABLE IF EXISTS earmark.journal")

    @contextmanager
    def _journal(self, *, create: bool = False) -> Iterator[psycopg.Cursor | None]:
        with self._turn:
            [(exists,)] = self._select("to_regclass('earmark.journal') IS NOT NULL")
            if not (exists or create):
                yield None
                return
            try:
                with self._writing() if self._locking else self._cursor() as cursor:
                    if not exists:
                        cursor.execute(_JOURNAL)
                    yield cursor
            except IntegrityError as error:
                raise IntegrityError(JOURNAL_DAMAGED) from error

    def _stamp_after(self, parts: Parts) -> str:
        return (parts[CHECKPOINT] or b"").hex()  # another machine may have written since

    def _relations(self) -> dict[str, tuple[bool, bool]]:
        """By name: whether it is sound, and whether it has the columns that Earmark gave it."""
        return {
            name: (plain and columns == _TABLES[name], list(columns or ()) == list(_TABLES[name]))
            for name, plain, columns in self._select(_RELATIONS)
        }

    def _make_tables(self, cursor: psycopg.Cursor) -> None:
        # Even IF NOT EXISTS needs a right that the owner of a ready-made schema may lack.
        if self._select("to_regnamespace('earmark') IS NULL")[0][0]:
            cursor.execute("CREATE SCHEMA earmark")
        for table, (sound, own) in self._relations().items():
            if own and not sound:
                # It fails if this is not a table, or if something else depends on it.
                with suppress(IntegrityError), self._cursor() as attempt:
                    attempt.execute(f"DROP TABLE earmark.{table} RESTRICT")
            if not sound:
                cursor.execute(f"ALTER TABLE IF EXISTS earmark.{table} RENAME TO {table}{_aside()}")
        for table in _TABLES.keys() - self._relations().keys():
            key, *_, last = _TABLES[table]
            columns = ", ".join(f"{name} {kind} NOT NULL" for name, kind in _TABLES[table].items())
            cursor.execute(f"CREATE TABLE earmark.{table} ({columns}, PRIMARY KEY ({key}))")
            # Ciphertext does not compress.
            cursor.execute(f"ALTER TABLE earmark.{table} ALTER {last} SET STORAGE EXTERNAL")

    def _clear(self, cursor: psycopg.Cursor, where: str, *positions: int) -> None:
        numbers = [DETAILS_A_ROW * position for position in positions]
        cursor.execute(f"DELETE FROM earmark.events WHERE {where.format('position')}", positions)
        cursor.execute(f"DELETE FROM earmark.details WHERE {where.format('number')}", numbers)

    @contextmanager
    def _writing(self) -> Iterator[psycopg.Cursor]:
        assert self._locking
        with self._cursor() as cursor:
            yield cursor
        self._end("COMMIT")

    def _end(self, how: str) -> None:
        held, self._held = self._held, False
        if held and self._connection:
            with self._translated():
                self._connection.execute(how)

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._turn:
            try:
                return super()._select(query, *values)
            except GalleryError:
                if self._held or not (self._connection and self._connection.broken):
                    raise
                return super()._select(query, *values)  # as the server may have restarted

    @contextmanager
    def _cursor(self) -> Iterator[psycopg.Cursor]:
        with self._turn, self._translated():
            connection = self._connected()
            # A savepoint, so that a damaged table does not end the transaction that has the lock.
            guard = connection.transaction() if self._held else nullcontext()
            with guard, connection.cursor(binary=True) as cursor:
                yield cursor

    def _connected(self) -> psycopg.Connection:
        """A broken connection loses the lock, so no new one is made while it is held."""
        if self._connection is None or (self._connection.closed and not self._held):
            self._connection = None
            if monotonic() < self._next_attempt:
                raise GalleryError(f"{self.location}: the server does not answer")
            self._connection = Connection.to(self._address)
        if self._locking and not self._held:
            try:
                self._connection.execute(_BEGIN)
            except psycopg.Error:
                if not self._connection.broken:
                    self._connection.close()  # which ends the failed transaction
                raise
            self._held = True
        return self._connection

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            if isinstance(error, Unanswered):
                self._next_attempt = monotonic() + SILENCE_SECONDS
            cause = str(error).partition("\n")[0]
            refused = psycopg.errors.InsufficientPrivilege, psycopg.errors.ReadOnlySqlTransaction
            lost = self._connection is None or self._connection.closed
            if lost or isinstance(error, (psycopg.OperationalError, *refused)):
                raise GalleryError(f"{self.location}: {cause}") from None
            raise IntegrityError(f"the tables are damaged ({cause})") from None


def _aside() -> str:
    return f"_set_aside_{time_ns()}"
