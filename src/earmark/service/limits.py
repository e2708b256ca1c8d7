"""Limits on what a caller may ask for. They are enforced before the work is done."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Hashable
from contextlib import AsyncExitStack, asynccontextmanager

from starlette.requests import Request
from starlette.types import Message, Receive

from earmark.service.failures import Refused

MAX_UPLOAD_BYTES = 50_000_000
MAX_PHOTOS = 16
MAX_JSON_BYTES = 500_000
SMALL_UPLOAD_BYTES = 2_000_000
UPLOADS_AT_ONCE = 32
LARGE_UPLOADS_BYTES = 100_000_000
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


class Uploads:
    """Room for requests' bodies, which are held in memory. Used from the event loop only.

    Large ones have room of their own, so that a few slow senders cannot stop a door's camera.
    """

    def __init__(self) -> None:
        self._small = asyncio.Semaphore(UPLOADS_AT_ONCE)
        self._large = asyncio.Semaphore(LARGE_UPLOADS_BYTES // SMALL_UPLOAD_BYTES)
        self._queue = asyncio.Lock()

    @asynccontextmanager
    async def room(self, size: int) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            if size <= SMALL_UPLOAD_BYTES:
                await held.enter_async_context(self._small)
            else:
                async with self._queue:  # or two could each hold half of what they need
                    for _ in range(math.ceil(size / SMALL_UPLOAD_BYTES)):
                        await held.enter_async_context(self._large)
            yield


def body_size(request: Request, limit: int) -> int:
    """The most that a request's body can hold."""
    chunked = "transfer-encoding" in request.headers
    size = limit if chunked else int(request.headers.get("content-length", 0))
    if size > limit:
        raise _too_large(limit)
    return size


def _too_large(limit: int) -> Refused:
    return Refused(413, "too_large", f"this request is limited to {limit / 10**6:g} MB")


def bounded(request: Request, limit: int) -> Receive:
    """The request's body, which cannot grow past the limit or trickle in for ever."""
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
        if received > limit:
            raise _too_large(limit)
        return message

    return receive
