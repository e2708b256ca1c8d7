"""Limits on what a caller may ask for. They are enforced before the work is done."""

import asyncio
import math
import time
from collections.abc import Hashable

from starlette.requests import Request
from starlette.types import Message

from earmark.service.failures import Refused

MAX_UPLOAD_BYTES = 50_000_000
MAX_PHOTOS = 16
UPLOADS_AT_ONCE = 32
UPLOAD_SECONDS = 120
BURST_SECONDS = 5
_MOST_BUCKETS = 10_000


class RateLimit:
    """Token buckets. Used from the event loop only."""

    def __init__(self) -> None:
        self._buckets: dict[Hashable, tuple[float, float]] = {}

    def spend(self, who: Hashable, rate: float) -> None:
        now, full = time.monotonic(), max(1, rate * BURST_SECONDS)
        tokens, then = self._buckets.pop(who, (full, now))
        tokens = min(full, tokens + (now - then) * rate)
        self._buckets[who] = tokens - (tokens >= 1), now
        if len(self._buckets) > _MOST_BUCKETS:
            del self._buckets[next(iter(self._buckets))]  # the one unused for longest
        if tokens < 1:
            wait = {"Retry-After": str(math.ceil((1 - tokens) / rate))}
            raise Refused(
                429, "too_many_requests", f"the limit is {rate:g} requests a second", wait
            )


def bounded(request: Request) -> Request:
    """The same request, with a body that cannot grow past the limit or trickle in for ever."""
    too_large = f"a request is limited to {MAX_UPLOAD_BYTES // 10**6} MB"
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        raise Refused(413, "too_large", too_large)
    received, deadline = 0, 0.0

    async def receive() -> Message:
        nonlocal received, deadline
        deadline = deadline or asyncio.get_running_loop().time() + UPLOAD_SECONDS
        try:
            async with asyncio.timeout_at(deadline):
                message = await request.receive()
        except TimeoutError:
            raise Refused(408, "too_slow", f"an upload is limited to {UPLOAD_SECONDS} s") from None
        received += len(message.get("body", b""))
        if received > MAX_UPLOAD_BYTES:
            raise Refused(413, "too_large", too_large)
        return message

    return Request(request.scope, receive)
