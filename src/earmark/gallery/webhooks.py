"""Telling other systems who was recognised, in the Standard Webhooks format."""

import atexit
import hmac
import json
import logging
import secrets
import threading
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from heapq import heappop, heappush
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from earmark.errors import EarmarkError, InputError
from earmark.forks import PerProcess
from earmark.gallery.log.log import EventLog, Reader
from earmark.gallery.trust.keys import Settings
from earmark.subjects import clean_name
from earmark.times import timestamp

logger = logging.getLogger("earmark")
PAUSES = (0.5, 1, 4, 15, 60, 240, 900)  # seconds, before each further attempt
_MOST_HOOKS, _MOST_WAITING, _LONGEST_URL = 20, 10_000, 2000
_REPLY_SECONDS, _PARTING_SECONDS = 10, 3
_SECRET_PREFIX = "whsec_"

Hook = dict[str, str]  # url and secret


class Webhooks(PerProcess):
    """`gallery.webhooks`. Addresses and secrets are kept in the trust directory."""

    def __init__(self, log: EventLog, read: Reader) -> None:
        self._log, self._read = log, read
        super().__init__()

    def _start_process(self) -> None:
        self._senders: dict[str, _Sender] = {}  # by secret

    def hosts(self) -> dict[str, str]:
        """By name. The rest of an address is not shown, as it often holds a token."""
        hooks = self._read(lambda view: self._log.trust.settings.webhooks)
        return {name: "{}://{}".format(*urlsplit(hook["url"])) for name, hook in hooks.items()}

    def add(self, name: str, url: str) -> str:
        """Returns the secret that signs its messages, which is not shown again."""
        secret = _SECRET_PREFIX + b64encode(secrets.token_bytes(32)).decode()
        name, hook = clean_name(name), {"url": _checked(url.strip()), "secret": secret}

        def added(settings: Settings) -> dict[str, Any]:
            if name in settings.webhooks:
                raise InputError(f"there is a webhook named {name} already")
            if len(settings.webhooks) >= _MOST_HOOKS:
                raise InputError(f"the limit is {_MOST_HOOKS} webhooks")
            return {"webhooks": settings.webhooks | {name: hook}}

        self._log.change_settings(added)
        return secret

    def remove(self, name: str) -> None:
        """Its waiting messages are dropped too."""

        def removed(settings: Settings) -> dict[str, Any]:
            kept = dict(settings.webhooks)
            if not kept.pop(clean_name(name), None):
                raise InputError(f"there is no webhook named {name}")
            return {"webhooks": kept}

        self._log.change_settings(removed)

    def send(
        self, subjects: Sequence[str], action: str, key: str | None, live: bool | None
    ) -> None:
        """Returns at once. Called just after the read that decided, which loaded the settings."""
        for name, hook in self._log.trust.settings.webhooks.items():
            new = _Sender(name, hook, partial(self._is_set, hook))
            for subject in subjects:
                event = {"type": "recognised", "time": timestamp(), "subject": subject}
                body = json.dumps(event | {"action": action, "key": key, "live": live}).encode()
                self._senders.setdefault(hook["secret"], new).put(body)

    def finish(self) -> None:
        """Give the waiting messages a few seconds, and drop those that are left."""
        senders, self._senders = self._senders, {}
        deadline = time.monotonic() + _PARTING_SECONDS
        for sender in senders.values():
            sender.finish(deadline)

    def _is_set(self, hook: Hook) -> bool:
        with suppress(EarmarkError, OSError):
            self._log.read(lambda view: None)  # which loads another process's changes
        return hook in self._log.trust.settings.webhooks.values()


class _Message(NamedTuple):
    due: float
    failures: int
    id: str
    body: bytes


class _Sender:
    """One receiver's messages, and a thread while there are any. So none waits for another."""

    def __init__(self, name: str, hook: Hook, is_set: Callable[[], bool]) -> None:
        self._name, self._hook, self._is_set = name, hook, is_set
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

    def finish(self, deadline: float | None = None) -> None:
        seconds = _PARTING_SECONDS if deadline is None else deadline - time.monotonic()
        with self._changed:
            if not self._changed.wait_for(lambda: not self._running, seconds):
                self._give_up("the program is ending")
            self._finished = True
            self._changed.notify_all()

    def _run(self) -> None:
        while message := self._next():
            if message.failures and not self._is_set():
                continue
            if fault := _post(self._hook, message):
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


def _post(hook: Hook, message: _Message) -> str | None:
    """Why it failed, in words that hold nothing of the address."""
    now, key = str(int(time.time())), b64decode(hook["secret"].removeprefix(_SECRET_PREFIX))
    signature = hmac.digest(key, f"{message.id}.{now}.".encode() + message.body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "earmark",
        "Webhook-Id": message.id,
        "Webhook-Timestamp": now,
        "Webhook-Signature": f"v1,{b64encode(signature).decode()}",
    }
    try:
        request = Request(hook["url"], message.body, headers)
        build_opener(_NoRedirects).open(request, timeout=_REPLY_SECONDS).close()
    except HTTPError as error:
        error.close()
        return f"status {error.code}"
    except (OSError, HTTPException, ValueError) as error:
        return type(getattr(error, "reason", error)).__name__
    return None


def _checked(url: str) -> str:
    plain = url.isascii() and url.isprintable() and " " not in url and len(url) <= _LONGEST_URL
    try:
        parts = urlsplit(url)
        valid = plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError("a webhook is an http:// or https:// address, percent-encoded")
    if "@" in parts.netloc:
        raise InputError("a webhook's address cannot hold a login; check its signature instead")
    return url
