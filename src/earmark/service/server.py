"""Starting and stopping the service."""

import ctypes
import ipaddress
import platform
import signal
import socket
import sys
from collections.abc import Callable, Iterable

import uvicorn

from earmark.errors import InputError
from earmark.files import replace_file
from earmark.gallery.api_keys import Caller, Role
from earmark.gallery.gallery import Gallery
from earmark.samples import SAMPLE_EAR
from earmark.service.app import create_app
from earmark.service.metrics import request_log
from earmark.service.state import Options, Service

_FIRST_KEY = "first-admin"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h


def serve(
    location: str | None, host: str, port: int, options: Options, tell: Callable[[str], None]
) -> None:
    """Runs until SIGINT or SIGTERM, then finishes the requests in hand."""
    _return_freed_memory()
    with (
        _listen(host, port) as listener,
        Gallery.open(location, create=True) as gallery,
        Gallery.open(location) as auditor,
    ):
        service = Service(gallery, auditor, options)
        if not _has_admin([*service.given_keys.values(), *service.stored_keys.values()]):
            _first_key(gallery, tell)
        _warm_up(gallery)

        address, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback:
            tell("Keys and photos will cross the network in the clear, unless TLS is in front.")
        tell(f"Serving {gallery.location} at http://{f'[{host}]' if ':' in host else host}:{port}")
        request_log.setLevel("INFO")
        config = uvicorn.Config(
            create_app(service),
            log_level="error",
            access_log=False,  # it would print the names in paths
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=30,
        )
        # After its clean shutdown uvicorn raises the signal again, which would skip closing.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        uvicorn.Server(config).run([listener])


def _warm_up(gallery: Gallery) -> None:
    """Loads both networks and the index, and names nobody, who would be journalled."""
    model = gallery.model
    for photos in (1, 2):
        list(model.try_ears([SAMPLE_EAR] * photos))
    for _ in range(3):  # to stream the index, to keep it, and to make a large one's screen
        gallery.search([1] * model.dimensions, false_match_rate=1e-9)


def _return_freed_memory() -> None:
    """glibc learns to keep blocks of up to 32 MB, so each thread would keep its largest photo."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 4_000_000)
        mallopt(_M_TRIM_THRESHOLD, 8_000_000)
        mallopt(_M_ARENA_MAX, 2)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _has_admin(callers: Iterable[Caller]) -> bool:
    return any(caller.role is Role.ADMIN for caller in callers)


def _first_key(gallery: Gallery, tell: Callable[[str], None]) -> None:
    try:
        key = gallery.api_keys.add(_FIRST_KEY, Role.ADMIN)
    except InputError:
        if not _has_admin(gallery.api_keys.by_hash().values()):
            raise
        tell("Another server has just made the admin key, and says where it is.")
        return
    file = gallery.home / f"admin-key-{gallery.checkpoint.origin[-8:]}.txt"
    replace_file(file, f"{key}\n".encode(), mode=0o600)
    # Shown to a person, but kept out of a log.
    tell(f"The admin key is in {file}" + (f": {key}" if sys.stderr.isatty() else ""))
