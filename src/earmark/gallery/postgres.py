"""A gallery's store in PostgreSQL, for several machines to share. Needs the `postgres` extra."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from time import time_ns
from typing import Any

from earmark.errors import GalleryError, IntegrityError
from earmark.extras import require_extra
from earmark.gallery.sealing import Row
from earmark.gallery.store import CHECKPOINT, Parts, Store

require_extra("postgres", "psycopg")

import psycopg  # noqa: E402
from psycopg.conninfo import conninfo_to_dict  # noqa: E402

_SCHEMA = """
    CREATE SCHEMA IF NOT EXISTS earmark;
    CREATE TABLE events (position bigint PRIMARY KEY, leaf bytea NOT NULL, sealed bytea NOT NULL);
    CREATE TABLE parts (name text PRIMARY KEY, content bytea NOT NULL);
    ALTER TABLE parts ALTER content SET STORAGE EXTERNAL"""  # ciphertext does not compress
_SESSION = "SET search_path = earmark; SET synchronous_commit = on; SET lock_timeout = '300s'"
_TABLES = "to_regclass('events'), to_regclass('parts')"
# A planted trigger, rule or view could drop a write or keep an erased entry.
_PLAIN_TABLES = f"""count(*) = 2 FROM pg_class c WHERE oid IN ({_TABLES})
    AND relkind = 'r' AND relpersistence = 'p' AND NOT relrowsecurity
    AND EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
    AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid)
    AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid)"""
_LOCK = int.from_bytes(b"earmark")


class PostgresStore(Store):
    """One connection, which its `EventLog` uses from one thread at a time."""

    shared = True
    _mark = "%s"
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
        self._connection: psycopg.Connection | None = None
        self._held = False

    def exists(self) -> bool:
        return bool(self._select(f"coalesce({_TABLES})")[0][0])

    def stamp(self) -> str:
        with suppress(IntegrityError):
            return self.part(CHECKPOINT).hex()
        return ""

    def check(self) -> None:
        if not self._select(_PLAIN_TABLES)[0][0]:
            raise IntegrityError("the tables were altered")

    def write(self, rows: Sequence[Row], parts: Parts, *, after: bytes) -> None:
        self.check()
        super().write(rows, parts, after=after)

    def replace(self, rows: Sequence[Row], parts: Parts) -> None:
        kinds = self._select(f"relname, relkind FROM pg_class WHERE oid IN ({_TABLES})")
        with self._writing() as cursor:
            for name, kind in kinds:
                cursor.execute(f"DROP {'VIEW' if kind == 'v' else 'TABLE'} {name} CASCADE")
            cursor.execute(_SCHEMA)
            with cursor.copy("COPY events FROM STDIN (FORMAT BINARY)") as copy:
                copy.set_types(["int8", "bytea", "bytea"])
                for row in rows:
                    copy.write_row(row)
            self._put(cursor, [], parts)

    def set_aside(self) -> str:
        schema = f"earmark_set_aside_{time_ns()}"
        with self._cursor() as cursor:
            cursor.execute(f"ALTER SCHEMA earmark RENAME TO {schema}")
        return f"the schema {schema}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A broken connection loses the lock, so no new one is made while it is held."""
        self._select("pg_advisory_lock(?)", _LOCK)
        self._held = True
        try:
            yield
        finally:
            self._held = False
            with suppress(GalleryError):
                self._select("pg_advisory_unlock_all()")

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    @contextmanager
    def _writing(self) -> Iterator[psycopg.Cursor]:
        with self._cursor() as cursor, cursor.connection.transaction():
            yield cursor

    def _select(self, query: str, *values: object) -> list[Any]:
        try:
            return super()._select(query, *values)
        except GalleryError:
            if self._held or self._connection is None:
                raise
            return super()._select(query, *values)  # once more, as the server may have restarted

    @contextmanager
    def _cursor(self) -> Iterator[psycopg.Cursor]:
        try:
            if not self._held and (self._connection is None or self._connection.closed):
                self._connection = None
                # Unprepared, as a repair on another machine makes the tables anew.
                connection = psycopg.connect(
                    self._address, autocommit=True, prepare_threshold=None, connect_timeout=5
                )
                connection.execute(_SESSION)
                self._connection = connection
            assert self._connection is not None
            with self._connection.cursor() as cursor:
                yield cursor
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0]
            refused = psycopg.errors.InsufficientPrivilege, psycopg.errors.ReadOnlySqlTransaction
            if isinstance(error, (psycopg.OperationalError, psycopg.InterfaceError, *refused)):
                raise GalleryError(f"{self.location}: {cause}") from None
            raise IntegrityError(f"the tables are damaged ({cause})") from None
