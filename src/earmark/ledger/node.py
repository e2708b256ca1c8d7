"""An EVM node over JSON-RPC. Its address often holds an API key, so messages name only its host."""

import json
import time
from base64 import b64encode
from bisect import bisect_left
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

from earmark.errors import ChainError, InputError

_MAX_REPLY_BYTES = 10_000_000
_PAUSES = (0.25, 1.0)  # seconds, before asking again a node that limits its rate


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
            answer = self._post(Request(self._url, body, self._headers))
            if answer.get("error"):
                raise Refusal(f"{self.host} refused: {answer['error']['message']:.300}")
            return answer["result"]
        except (
            OSError,
            HTTPException,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            cause = getattr(error, "reason", type(error).__name__)
            raise ChainError(f"no answer from the chain at {self.host} ({cause})") from None

    def _post(self, request: Request, pauses: tuple[float, ...] = _PAUSES) -> Any:
        try:
            with urlopen(request, timeout=self._timeout) as reply:
                return json.loads(reply.read(_MAX_REPLY_BYTES))
        except HTTPError as error:
            with error:
                if error.code == HTTPStatus.TOO_MANY_REQUESTS and pauses:
                    time.sleep(pauses[0])
                    return self._post(request, pauses[1:])
                # Providers send JSON-RPC errors under an HTTP error's status too.
                with suppress(ValueError, LookupError, TypeError):
                    if (answer := json.loads(error.read(_MAX_REPLY_BYTES)))["error"]["message"]:
                        if error.code == HTTPStatus.TOO_MANY_REQUESTS:  # which is no refusal
                            raise ChainError(
                                f"{self.host} is busy: {answer['error']['message']:.300}"
                            ) from None
                        return answer
            raise

    def transaction(self, identifier: str) -> Any:
        """None unless the node has it, waiting or mined."""
        try:
            return self.ask("eth_getTransactionByHash", identifier)
        except Refusal as error:
            # geth's answer for one that it cannot find, until it has indexed all its blocks.
            if "indexing is in progress" not in str(error):
                raise
            return None

    def block(self, number: int | None = None) -> Any:
        """By default the latest."""
        tag = "latest" if number is None else hex(number)
        if not isinstance(block := self.ask("eth_getBlockByNumber", tag, False), dict):
            raise ChainError(f"{self.host} does not have the block {tag}")
        return block

    def own_number(self, seen: int) -> int:
        """Of the first block in which a contract saw this `block.number`.

        On Arbitrum that is the parent chain's, which each block states as `l1BlockNumber`.
        """
        latest = self.block()
        newest = int(latest["number"], 16)
        if "l1BlockNumber" not in latest:
            return min(seen, newest)
        return bisect_left(
            range(newest), seen, key=lambda at: int(self.block(at).get("l1BlockNumber", "0"), 16)
        )

    def number(self, method: str, *params: object) -> int:
        answer = self.ask(method, *params)
        try:
            return int(answer, 16)
        except TypeError, ValueError:
            raise ChainError(f"{self.host} does not answer as an EVM node does") from None
