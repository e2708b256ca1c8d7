"""A PostgreSQL connection that gives up on a server that has stopped answering."""

import re
import time
from collections.abc import Generator
from typing import Any, Self

import psycopg
from psycopg.conninfo import conninfo_to_dict

SILENCE_SECONDS = 2
# Unless the address says otherwise. Keepalives notice a host that has vanished or failed over.
_DEFAULTS = {"connect_timeout": 3, "keepalives_idle": 5, "keepalives_interval": 2}
# How PostgreSQL and PgBouncer say that they are full. A failure to connect has no SQLSTATE.
_FULL = re.compile("too many|connection slots|no more connections")


class Unanswered(psycopg.OperationalError):
    pass


class Connection(psycopg.Connection[Any]):
    """A statement may take as long as it needs, while a second connection still gets answers."""

    _address: str | None = None  # None for that second connection

    @classmethod
    def to(cls, address: str, *, patient: bool = True) -> Self:
        settings: dict[str, Any] = _DEFAULTS | conninfo_to_dict(address)
        try:
            # Unprepared, as a pooler may give the next statement another session.
            connection = cls.connect(autocommit=True, prepare_threshold=None, **settings)
        except psycopg.errors.ConnectionTimeout:
            raise Unanswered("the server does not answer") from None
        connection._address = address if patient else None
        return connection

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return super().wait(self._watched(gen), *arguments, **options)
        except Unanswered:
            self.close()
            raise

    def _watched(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes these steps ten times a second, saying whether the socket is ready."""
        try:
            wanted, heard = next(steps), time.monotonic()
            while True:
                ready = yield wanted
                if ready or time.monotonic() - heard > SILENCE_SECONDS:
                    if not ready:
                        self._require_answer()
                    heard = time.monotonic()
                wanted = steps.send(ready)
        except StopIteration as finished:
            return finished.value

    def _require_answer(self) -> None:
        if self._address is None:
            raise Unanswered("the server does not answer")
        try:
            with Connection.to(self._address, patient=False) as second:
                second.execute("SELECT 1")
        except Unanswered:
            raise
        except psycopg.Error as error:
            # A pooler whose server is down refuses newcomers, but keeps others waiting for minutes.
            if not _FULL.search(str(error)):
                raise Unanswered("the server does not answer") from None
