"""The service's own rounds: noticing changes while idle, and auditing on a schedule."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from earmark.errors import EarmarkError
from earmark.gallery.gallery import Gallery
from earmark.gallery.results import Audit
from earmark.times import timestamp

logger = logging.getLogger("earmark")
_ROUND_SECONDS = 1.0


class Watch:
    def __init__(self, gallery: Gallery, auditor: Gallery, audit_seconds: float) -> None:
        self.gallery, self._auditor, self._audit_seconds = gallery, auditor, audit_seconds
        self.people = gallery.people
        self.fault: str | None = None
        self.last_audit: dict[str, Any] | None = None
        self._next_audit = 0.0
        self._stopping = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="earmark-watch")
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join()

    def audit(self, *, repair: bool) -> Audit:
        when = {"time": timestamp()}
        try:
            found = self._auditor.audit(repair=repair)
        except EarmarkError as error:
            self.last_audit = when | {"intact": False, "error": str(error)}
            raise
        self.last_audit = when | found.to_json()
        return found

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._round()
                self.fault = None
            except Exception as error:  # the rounds must go on
                if str(error) != self.fault:
                    logger.error("The gallery cannot be used: %s", error)
                self.fault = str(error)
            self._stopping.wait(_ROUND_SECONDS)

    def _round(self) -> None:
        self.people = self.gallery.people  # as any read does, this follows, repairs and anchors
        if time.monotonic() >= self._next_audit:
            for damage in self.audit(repair=True).damage:
                logger.warning("Repaired the gallery. %s.", damage)
            self._next_audit = time.monotonic() + self._audit_seconds
