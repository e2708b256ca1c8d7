"""Prometheus metrics and the request log. Neither holds a name, a photo or a score."""

import logging

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from earmark.service.watch import Watch
from earmark.times import timestamp

request_log = logging.getLogger("earmark.requests")


class Metrics:
    def __init__(self, watch: Watch) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        labels = ["method", "route"]
        self._requests = Counter(
            "earmark_requests", "Requests", [*labels, "status"], registry=registry
        )
        self._seconds = Histogram(
            "earmark_request_seconds", "Time to reply", labels, registry=registry
        )
        for name, meaning, read in [
            ("people", "People enrolled", lambda: watch.people),
            ("gallery_usable", "1 if the last check passed", lambda: watch.fault is None),
            (
                "gallery_writable",
                "1 if writes work",
                lambda: not (watch.fault or watch.write_fault),
            ),
            ("repairs", "Repairs on record, at most 100", lambda: len(watch.gallery.repairs())),
        ]:
            Gauge(f"earmark_{name}", meaning, registry=registry).set_function(read)

    def record(self, method: str, route: str, status: int, seconds: float, caller: str) -> None:
        """`route` is the pattern, as the path itself can hold a person's name."""
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)
        now = timestamp()
        request_log.info(
            "%s %s %s %d %.0fms %s", now, method, route, status, 1000 * seconds, caller
        )
