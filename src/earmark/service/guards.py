"""Who may call what. All of it is decided before a request's body is read."""

import time
from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from typing import Any

from fastapi.params import Form
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from earmark.errors import EarmarkError, IntegrityError
from earmark.gallery.api_keys import Caller, Role, key_hash
from earmark.service.failures import HANDLED, Refused, failure
from earmark.service.limits import MAX_JSON_BYTES, MAX_UPLOAD_BYTES, body_size, bounded
from earmark.service.state import Service, service_of
from earmark.service.uploads import PhotoRequest

_GUESSES_A_SECOND = 10
_OPEN_IN_AN_OUTAGE = ("/metrics", "/v1/key")  # to monitor it, and to sign in and see the fault


class Keyed(APIRoute):
    """A route for any valid key."""

    roles = frozenset(Role)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        # Parsed JSON can take thirty times its size.
        is_form = self.body_field and isinstance(self.body_field.field_info, Form)
        limit, kind = (MAX_UPLOAD_BYTES, PhotoRequest) if is_form else (MAX_JSON_BYTES, Request)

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
                    response = await handle(kind(request.scope, bounded(request, limit)))
                status = response.status_code
            except HANDLED as error:
                known = request.state.caller
                response = failure(error, trusted=known is not None and known.role == Role.ADMIN)
                status = response.status_code
                service.metrics.refused(error)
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
