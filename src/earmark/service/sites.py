"""Which host names the server answers to, and which sites' pages may call it."""

import ipaddress
import re
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from earmark.errors import InputError
from earmark.service.failures import Refused, failure

_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src 'self' blob: data:; "
     b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]  # fmt: skip
_SITE = re.compile(r"(?:(https?)://)?([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?/?", re.ASCII)
_USUAL_PORTS = {"http": ":80", "https": ":443"}


def checked_host(typed: str) -> str:
    """NAME or NAME:PORT, as a browser would send it."""
    if _is_address(typed):
        return typed
    if not (site := _SITE.fullmatch(typed.strip().lower())):
        raise InputError(f"--allow-host takes one name, such as ears.example.org, not {typed}")
    return site[2] + (site[3] if site[3] not in (None, *_USUAL_PORTS.values()) else "")


def checked_origin(typed: str) -> str:
    if not (site := _SITE.fullmatch(typed.strip().lower())) or not site[1]:
        raise InputError(
            f"--allow-origin takes one site with no path, such as https://example.org, not {typed}"
        )
    return f"{site[1]}://{site[2]}{site[3] if site[3] not in (None, _USUAL_PORTS[site[1]]) else ''}"


class SameSite:
    """Keeps other sites in the browser out, even one whose name has been pointed at this server."""

    def __init__(self, app: ASGIApp, hosts: list[str], origins: list[str]) -> None:
        self._app, self._origins = app, origins
        self._hosts, self._names = set(hosts) - {"localhost"}, {"localhost", *map(_name, hosts)}
        self._shared = CORSMiddleware(
            app,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["Authorization"],
            expose_headers=["Content-Disposition", "Retry-After"],
            allow_private_network=True,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        app = self._app if scope["type"] == "lifespan" else self._answering(Headers(scope=scope))
        await app(scope, receive, with_headers)

    def _answering(self, headers: Headers) -> ASGIApp:
        host = headers.get("host", "localhost").lower()
        origin = headers.get("origin", f"//{host}").lower()
        if (name := _name(host)) not in self._names and not _is_address(name):
            refusal = Refused(400, "unknown_host", "to use this host name, serve with --allow-host")
        elif origin in self._origins:
            return self._shared
        elif self._is_own(origin.partition("//")[2], host):
            return self._app
        else:
            refusal = Refused(403, "cross_site", "to let this site in, serve with --allow-origin")
        return failure(refusal, trusted=False)

    def _is_own(self, origin: str, host: str) -> bool:
        """A proxy may rewrite the Host header, or drop its port."""
        return origin in (host, *self._hosts) or (host in self._hosts and _name(origin) == host)


def _name(host: str) -> str:
    name, _, port = host.rpartition(":")
    return (name if name and port.isdecimal() else host).strip("[]")


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name).version)
    return False
