"""Signing and posting a webhook's messages, and trying again when that fails."""

import atexit
import hmac
import logging
import secrets
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from heapq import heappop, heappush
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

logger = logging.getLogger("earmark")
PAUSES = (0.5, 1, 4, 15, 60, 240, 900)  # seconds, before each further attempt
_MOST_WAITING = 10_000
_REPLY_SECONDS, _PARTING_SECONDS = 10, 3


class _Message(NamedTuple):
    due: float
    failures: int
    id: str
    body: bytes


class Sender:
    """One receiver's messages, and a thread while there are any. So none waits for another."""

    def __init__(self, name: str, url: str, key: bytes, is_set: Callable[[], bool]) -> None:
        self._name, self._url, self._key, self._is_set = name, url, key, is_set
        self._waiting: list[_Message] = []  # a heap
        self._changed = threading.Condition()
        self._running = self._finished = False

    def put(self, body: bytes) -> None:
        with self._changed:
            if len(self._waiting) >= _MOST_WAITING:
                self._give_up("too many are waiting")
                return
            heappush(self._waiting, _Message(time.monotonic(), 0, secrets.token_hex(16), body))
            self._changed.notify_all()
            if not self._running:
                self._running = True
                atexit.register(self.finish)
                threading.Thread(target=self._run, name="earmark-webhook", daemon=True).start()

    def finish(self, since: float | None = None) -> None:
        """Give the waiting messages a few seconds, from now or `since`, and drop the rest."""
        seconds = _PARTING_SECONDS - (time.monotonic() - since if since else 0)
        with self._changed:
            if not self._changed.wait_for(lambda: not self._running, seconds):
                self._give_up("the program is ending")
            self._finished = True
            self._changed.notify_all()

    def _run(self) -> None:
        while message := self._next():
            if message.failures and not self._is_set():
                continue
            if fault := _post(self._url, self._key, message):
                self._retry(message, fault)

    def _next(self) -> _Message | None:
        with self._changed:
            while self._waiting and not self._finished:
                if (pause := self._waiting[0].due - time.monotonic()) <= 0:
                    return heappop(self._waiting)
                self._changed.wait(pause)
            self._running = False
            atexit.unregister(self.finish)
            self._changed.notify_all()
            return None

    def _retry(self, message: _Message, fault: str) -> None:
        if message.failures == len(PAUSES):
            self._give_up(fault)
            return
        if not message.failures:
            logger.warning("The webhook %s failed (%s). It will be tried again.", self._name, fault)
        due = time.monotonic() + PAUSES[message.failures]
        with self._changed:
            heappush(self._waiting, message._replace(due=due, failures=message.failures + 1))

    def _give_up(self, cause: str) -> None:
        logger.warning("A message to the webhook %s was given up: %s.", self._name, cause)


class _NoRedirects(HTTPRedirectHandler):
    """A name goes only to the address that an administrator set."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


def _post(url: str, key: bytes, message: _Message) -> str | None:
    """Why it failed, in words that hold nothing of the address."""
    now = str(int(time.time()))
    signature = hmac.digest(key, f"{message.id}.{now}.".encode() + message.body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "earmark",
        "Webhook-Id": message.id,
        "Webhook-Timestamp": now,
        "Webhook-Signature": f"v1,{b64encode(signature).decode()}",
    }
    try:
        request = Request(url, message.body, headers)
        build_opener(_NoRedirects).open(request, timeout=_REPLY_SECONDS).close()
    except HTTPError as error:
        error.close()
        return f"status {error.code}"
    except (OSError, HTTPException, ValueError) as error:
        return type(getattr(error, "reason", error)).__name__
    return None
