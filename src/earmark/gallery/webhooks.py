"""Telling other systems who was recognised, in the Standard Webhooks format."""

import json
import secrets
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from earmark.errors import EarmarkError, InputError
from earmark.forks import PerProcess
from earmark.gallery.log.log import EventLog, Reader
from earmark.gallery.trust.keys import Settings
from earmark.subjects import clean_name
from earmark.times import timestamp

if TYPE_CHECKING:
    from earmark.gallery.delivery import Sender

_MOST_HOOKS, _LONGEST_URL = 20, 2000
_SECRET_PREFIX = "whsec_"

Hook = dict[str, str]  # url and secret


class Webhooks(PerProcess):
    """`gallery.webhooks`. Addresses and secrets are kept in the trust directory."""

    def __init__(self, log: EventLog, read: Reader) -> None:
        self._log, self._read = log, read
        super().__init__()

    def _start_process(self) -> None:
        self._senders: dict[str, Sender] = {}  # by secret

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
            from earmark.gallery.delivery import Sender  # HTTP and TLS are slow to import

            signing = b64decode(hook["secret"].removeprefix(_SECRET_PREFIX))
            new = Sender(name, hook["url"], signing, partial(self._is_set, hook))
            for subject in subjects:
                event = {"type": "recognised", "time": timestamp(), "subject": subject}
                body = json.dumps(event | {"action": action, "key": key, "live": live}).encode()
                self._senders.setdefault(hook["secret"], new).put(body)

    def finish(self) -> None:
        """Give the waiting messages a few seconds, and drop those that are left."""
        senders, self._senders = self._senders, {}
        now = time.monotonic()
        for sender in senders.values():
            sender.finish(now)

    def _is_set(self, hook: Hook) -> bool:
        with suppress(EarmarkError, OSError):
            self._log.read(lambda view: None)  # which loads another process's changes
        return hook in self._log.trust.settings.webhooks.values()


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
