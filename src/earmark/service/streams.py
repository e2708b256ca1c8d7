"""The cameras that are sending frames. Of each, only its visits are held, and no picture."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from earmark.gallery.api_keys import Caller
from earmark.gallery.gallery import Gallery
from earmark.gallery.watching import Watcher
from earmark.service.failures import Refused

STREAMS_A_KEY, IDLE_SECONDS = 16, 30


@dataclass
class Stream:
    watcher: Watcher
    liveness: bool
    started: float = field(default_factory=time.monotonic)
    used: float = field(default_factory=time.monotonic)
    busy: bool = False


class Streams:
    """A stream belongs to the key that began it, so other keys may use the same name."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery, self._turn = gallery, threading.Lock()
        self._open: dict[tuple[Caller, str], Stream] = {}

    @contextmanager
    def using(
        self, caller: Caller, name: str, *, liveness: bool = True, end: bool = False
    ) -> Iterator[Stream]:
        """It is begun if there is none."""
        stream = self._take(caller, name, liveness)
        try:
            yield stream
        finally:
            with self._turn:
                stream.used, stream.busy = time.monotonic(), False
                if end:
                    del self._open[caller, name]

    def _take(self, caller: Caller, name: str, liveness: bool) -> Stream:
        with self._turn:
            oldest = time.monotonic() - IDLE_SECONDS
            self._open = {
                at: own for at, own in self._open.items() if own.busy or own.used > oldest
            }
            if (caller, name) not in self._open:
                if sum(owner == caller for owner, _ in self._open) >= STREAMS_A_KEY:
                    raise _too_many(f"a key may have {STREAMS_A_KEY} streams at once")
                watcher = self._gallery.watcher(liveness=liveness, key=caller.name)
                self._open[caller, name] = Stream(watcher, liveness)
            if (stream := self._open[caller, name]).busy:
                raise _too_many("send a stream's next frame once the last one is answered")
            stream.busy = True
            return stream


def _too_many(message: str) -> Refused:
    return Refused(429, "too_many_requests", message, {"Retry-After": "1"})
