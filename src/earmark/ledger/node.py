"""An EVM node over JSON-RPC. Its address often holds an API key, so messages name only its host."""

import json
from base64 import b64encode
from http.client import HTTPException
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

from earmark.errors import ChainError, InputError

_MAX_REPLY_BYTES = 10_000_000


class Refusal(ChainError):
    """The node answered, and said no."""


class Node:
    def __init__(self, url: str, timeout: float = 10) -> None:
        try:
            parts = urlsplit(url.strip())
            self.host = f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InputError("give the node's http:// or https:// address, by --rpc or EARMARK_RPC")
        login, _, address = parts.netloc.rpartition("@")
        self._url, self._timeout = parts._replace(netloc=address).geturl(), timeout
        self._headers = {"Content-Type": "application/json", "User-Agent": "earmark"}
        if login:
            self._headers["Authorization"] = f"Basic {b64encode(unquote(login).encode()).decode()}"

    def ask(self, method: str, *params: object) -> Any:
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        try:
            with urlopen(Request(self._url, body, self._headers), timeout=self._timeout) as reply:
                answer = json.loads(reply.read(_MAX_REPLY_BYTES))
            if "error" in answer:
                raise Refusal(f"{self.host} refused: {answer['error']['message']:.300}")
            return answer["result"]
        except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
            cause = getattr(error, "reason", type(error).__name__)
            raise ChainError(f"no answer from the chain at {self.host} ({cause})") from None

    def number(self, method: str, *params: object) -> int:
        answer = self.ask(method, *params)
        try:
            return int(answer, 16)
        except (TypeError, ValueError):
            raise ChainError(f"{self.host} does not answer as an EVM node does") from None
