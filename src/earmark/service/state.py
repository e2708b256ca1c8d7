"""What a running service holds."""

import os
from dataclasses import dataclass, field

from starlette.requests import Request

from earmark.errors import InputError
from earmark.gallery.api_keys import Caller, Role, key_hash
from earmark.gallery.gallery import Gallery
from earmark.service.limits import RateLimit, Uploads
from earmark.service.metrics import Metrics
from earmark.service.monitor import Monitor
from earmark.service.streams import Streams


@dataclass(frozen=True)
class Options:
    rates: dict[Role, float]  # requests a second for each key
    audit_seconds: float
    hosts: list[str]  # names that clients may use, besides localhost and IP addresses
    origins: list[str] = field(default_factory=list)  # of other sites whose pages may call it


class Service:
    def __init__(self, gallery: Gallery, auditor: Gallery, options: Options) -> None:
        """The `auditor` is the same gallery opened again, so that a search need not wait for it."""
        self.gallery, self.options = gallery, options
        self.monitor = Monitor(gallery, auditor, options.audit_seconds)
        self.metrics = Metrics(self.monitor)
        self.rates = RateLimit()
        self.streams = Streams(gallery)
        self.uploads = Uploads()
        self.stored_keys = gallery.api_keys.by_hash()  # as last read
        self.given_keys: dict[str, Caller] = {}
        if key := os.environ.get("EARMARK_API_KEY", "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError("EARMARK_API_KEY goes in a header, so it must be plain ASCII")
            self.given_keys[key_hash(key)] = Caller("EARMARK_API_KEY", Role.ADMIN)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service
