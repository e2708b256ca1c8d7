"""The service's own rounds: noticing changes while idle, and auditing on a schedule."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from earmark.errors import EarmarkError, IntegrityError
from earmark.gallery.gallery import Gallery
from earmark.gallery.results import Audit
from earmark.times import timestamp

logger = logging.getLogger("earmark")
_ROUND_SECONDS = 1.0
_RETRY_FACTOR = 10  # failed audits take at most a tenth of the time


class Monitor:
    def __init__(self, gallery: Gallery, auditor: Gallery, audit_seconds: float) -> None:
        self.gallery, self._auditor, self._audit_seconds = gallery, auditor, audit_seconds
        self.people, self.events = gallery.people, gallery.checkpoint.size
        self.write_fault = gallery.health().fault  # why writes would fail, though reads work
        self.last_audit: dict[str, Any] | None = None
        self._read_fault: str | None = None
        self._audit_fault: str | None = None
        self._next_audit = 0.0
        self._stopping = threading.Event()

    @property
    def fault(self) -> str | None:
        """Why the gallery cannot be used at all."""
        return self._read_fault or self._audit_fault

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="earmark-monitor")
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join()

    def audit(self, *, repair: bool) -> Audit:
        when, started = {"time": timestamp()}, time.monotonic()
        try:
            found = self._auditor.audit(repair=repair)
        except (EarmarkError, OSError) as error:
            self.last_audit = when | {"intact": False, "error": str(error)}
            self._audit_fault = str(error) if isinstance(error, IntegrityError) else None
            self._next_audit = started + _RETRY_FACTOR * (time.monotonic() - started)
            raise
        self.last_audit, self._audit_fault = when | found.to_json(), None
        return found

    def _run(self) -> None:
        while not self._stopping.is_set():
            before = self.fault, self.write_fault
            self._round()
            if self.fault not in (None, before[0]):
                logger.error("The gallery cannot be used: %s", self.fault)
            if self.write_fault not in (None, before[1]):
                logger.error("The gallery cannot be changed: %s", self.write_fault)
            self._stopping.wait(_ROUND_SECONDS)

    def _round(self) -> None:
        was_faulty = self._read_fault or self.write_fault
        try:
            self.people = self.gallery.people  # as any read does, this follows, repairs and anchors
            self.events = self.gallery.checkpoint.size
            self._read_fault, self.write_fault = None, self.gallery.health().fault
        except Exception as error:  # the rounds must go on
            self._read_fault = str(error)
            return
        recovered = was_faulty and not self.write_fault  # so the last audit is out of date
        if recovered or time.monotonic() >= self._next_audit:
            self._next_audit = time.monotonic() + self._audit_seconds
            try:
                self.gallery.journal.prune()
                for damage in self.audit(repair=not self.write_fault).damage:
                    done = "Damage is waiting" if self.write_fault else "Repaired the gallery"
                    logger.warning("%s. %s.", done, damage)
            except Exception as error:
                if not self._audit_fault:
                    logger.error("The audit did not finish: %s", error)
