"""The small files of the trust directory, and the locks beside them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from earmark.errors import GalleryError, IntegrityError
from earmark.files import replace_file

_LOCK_SECONDS = 300


def write_record(path: Path, value: Any) -> None:
    """A line of JSON, then its SHA-256, so that a decayed key is not taken for a damaged log."""
    line = json.dumps(value).encode()
    replace_file(path, b"%b\n%b\n" % (line, sha256(line).hexdigest().encode()), mode=0o600)


def read_record(path: Path) -> Any:
    line, _, checksum = (path.read_bytes() if path.is_file() else b"").partition(b"\n")
    if checksum != sha256(line).hexdigest().encode() + b"\n":
        raise IntegrityError(f"{path} is missing or damaged. Run `earmark restore` on a backup")
    return json.loads(line)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Excludes other threads and processes. The system releases it if the holder dies."""
    try:
        lock = FileLock(path, timeout=_LOCK_SECONDS).acquire(poll_interval=0.002)
    except Timeout as error:
        raise GalleryError("another process has held the gallery for too long") from error
    with lock:
        yield
