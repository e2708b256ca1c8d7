"""Who may call what. All of it is decided before a request's body is read."""

import ipaddress
import time
from collections.abc import Callable, Coroutine
from contextlib import nullcontext, suppress
from typing import Any

from fastapi.params import Form
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.errors import EarmarkError, IntegrityError
from earmark.gallery.api_keys import Caller, Role, key_hash
from earmark.service.failures import HANDLED, Refused, failure
from earmark.service.limits import MAX_JSON_BYTES, MAX_UPLOAD_BYTES, body_size, bounded
from earmark.service.state import Service, service_of

_GUESSES_A_SECOND = 10
_OPEN_IN_AN_OUTAGE = ("/metrics", "/v1/key")  # to monitor it, and to sign in and see the fault
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src 'self' blob: data:; "
     b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]  # fmt: skip


class SameSite:
    """Keeps other sites in the browser out, even one whose name has been pointed at this server."""

    def __init__(self, app: ASGIApp, hosts: list[str]) -> None:
        self._app, self._hosts = app, {"localhost", *map(_host_name, hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        refusal = scope["type"] == "http" and self._refusal(Headers(scope=scope))
        app = failure(refusal, trusted=False) if refusal else self._app
        await app(scope, receive, with_headers)

    def _refusal(self, headers: Headers) -> Refused | None:
        host = headers.get("host", "localhost").lower()
        if (name := _host_name(host)) not in self._hosts and not _is_address(name):
            return Refused(400, "unknown_host", "to use this host name, serve with --allow-host")
        origin = headers.get("origin", f"//{host}").lower().partition("//")[2]
        # A proxy may rewrite the Host header, so an allowed name is an allowed origin too.
        if origin != host and origin not in self._hosts - {"localhost"}:
            return Refused(403, "cross_site", "requests from other sites are refused")
        return None


class Keyed(APIRoute):
    """A route for any valid key."""

    roles = frozenset(Role)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        # Parsed JSON can take thirty times its size.
        is_form = self.body_field and isinstance(self.body_field.field_info, Form)
        limit = MAX_UPLOAD_BYTES if is_form else MAX_JSON_BYTES

        async def guarded(request: Request) -> Response:
            service, started, status = service_of(request), time.monotonic(), 500
            request.state.caller = None
            try:
                caller = request.state.caller = await _authenticate(request, service)
                if caller.role not in self.roles:
                    raise Refused(403, "forbidden", "this needs an admin key")
                service.rates.spend(caller, service.options.rates[caller.role])
                size = body_size(request, limit)
                async with service.uploads.room(size) if self.body_field else nullcontext():
                    response = await handle(bounded(request, limit))
                status = response.status_code
            except HANDLED as error:
                known = request.state.caller
                response = failure(error, trusted=known is not None and known.role == Role.ADMIN)
                status = response.status_code
            finally:
                known = request.state.caller
                seconds, name = time.monotonic() - started, known.name if known else "-"
                service.metrics.record(request.method, self.path_format, status, seconds, name)
            return response

        return guarded


class AdminOnly(Keyed):
    roles = frozenset([Role.ADMIN])


async def _authenticate(request: Request, service: Service) -> Caller:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    # Hashes are compared, so timing tells nothing about a key.
    digest = key_hash(key.strip() if scheme.lower() == "bearer" else "")
    if caller := service.given_keys.get(digest):
        return caller
    if digest not in service.stored_keys:
        service.rates.spend(request.client and request.client.host, _GUESSES_A_SECOND)
    try:
        service.stored_keys = await run_in_threadpool(service.gallery.api_keys.by_hash)
    except (EarmarkError, OSError) as error:
        # A key that was last seen may have been revoked since, so it only gets to hear why.
        harmless = request.url.path in _OPEN_IN_AN_OUTAGE and not isinstance(error, IntegrityError)
        if digest in service.stored_keys and not harmless:
            request.state.caller = service.stored_keys[digest]
            raise
    if caller := service.stored_keys.get(digest):
        return caller
    challenge = {"WWW-Authenticate": "Bearer"}
    raise Refused(401, "unauthorized", "send a valid key as Authorization: Bearer KEY", challenge)


def _host_name(host: str) -> str:
    name, _, port = host.lower().rpartition(":")
    return (name if name and port.isdecimal() else host.lower()).strip("[]")


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name).version)
    return False
