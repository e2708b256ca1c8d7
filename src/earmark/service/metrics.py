"""Prometheus metrics and the request log. Neither holds a name, a photo or a score."""

import logging
import math
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from earmark.errors import RefusedError
from earmark.service.failures import classify
from earmark.service.monitor import Monitor
from earmark.times import timestamp

request_log = logging.getLogger("earmark.requests")
_OUTCOMES = ("no_match", "match")


class Metrics:
    def __init__(self, monitor: Monitor) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        labels = ["method", "route"]
        self._requests = Counter(
            "earmark_requests", "Requests", [*labels, "status"], registry=registry
        )
        self._seconds = Histogram(
            "earmark_request_seconds", "Time to reply", labels, registry=registry
        )
        self._decisions = Counter(
            "earmark_decisions", "Decisions", ["action", "outcome"], registry=registry
        )
        # From zero, so that a rate sees the first decision of each kind.
        for action in ("identify", "verify", "compare", "watch"):
            for outcome in _OUTCOMES:
                self._decisions.labels(action, outcome)
        self._refusals = Counter("earmark_refusals", "Refusals", ["reason"], registry=registry)
        gallery, chain = monitor.gallery, monitor.gallery.chain
        for name, meaning, read in [
            ("people", "People enrolled", lambda: monitor.people),
            ("gallery_usable", "1 if the last check passed", lambda: monitor.fault is None),
            (
                "gallery_writable",
                "1 if writes work",
                lambda: not (monitor.fault or monitor.write_fault),
            ),
            ("repairs", "Repairs on record, at most 100", lambda: len(gallery.repairs())),
            ("backup_age_seconds", "Since the last backup", lambda: _age(gallery.last_backup)),
            (
                "anchor_age_seconds",
                "Since the last anchor was mined",
                lambda: _age(chain.last_anchor()) if chain.in_use else math.nan,
            ),
            (
                "unanchored_events",
                "Events that are not mined yet",
                lambda: max(monitor.events - chain.mined, 0) if chain.in_use else math.nan,
            ),
        ]:
            Gauge(f"earmark_{name}", meaning, registry=registry).set_function(read)

    def decided(self, action: str, match: bool) -> None:
        self._decisions.labels(action, _OUTCOMES[match]).inc()

    def refused(self, error: Exception) -> None:
        reason = error.reason if isinstance(error, RefusedError) else classify(error)[1]
        self._refusals.labels(reason).inc()

    def record(self, method: str, route: str, status: int, seconds: float, caller: str) -> None:
        """`route` is the pattern, as the path itself can hold a person's name."""
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)
        now = timestamp()
        request_log.info(
            "%s %s %s %d %.0fms %s", now, method, route, status, 1000 * seconds, caller
        )


def _age(moment: float | None) -> float:
    """Never is infinitely long ago, so that an alert on the age fires."""
    return math.inf if moment is None else max(time.time() - moment, 0)
