"""Writes that a crash cannot leave half done."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LEAST_ROOM = 2_000_000  # bytes; about what one change to a gallery needs


def replace_file(path: Path, content: bytes, *, mode: int = 0o666) -> None:
    with drafting(path, mode=mode) as draft:
        draft.write_bytes(content)


@contextmanager
def drafting(path: Path, *, mode: int) -> Iterator[Path]:
    """An empty file to fill, which then durably replaces `path`. Its writers must take turns."""
    draft = partial_path(path)
    draft.unlink(missing_ok=True)
    # O_EXCL on a fresh name: a link left in an untrusted folder is never followed.
    os.close(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode))
    try:
        yield draft
        _sync(draft, os.O_RDWR)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def partial_path(path: Path) -> Path:
    return path.with_name(path.name + ".partial")


def sync_folder(path: Path) -> None:
    """Make a new or renamed entry survive a power cut."""
    if os.name == "posix":
        _sync(path, os.O_RDONLY)


def write_fault(file: Path) -> str | None:
    """Why `file` could not be written now, as far as can be told without writing."""
    folder = Path(os.path.realpath(file.parent))
    folder = next(filter(os.path.lexists, (folder, *folder.parents)))
    places = [folder, file] if os.path.exists(file) else [folder]
    if not os.path.isdir(folder) or not all(os.access(place, os.W_OK) for place in places):
        return f"{file.parent} cannot be written to"
    if shutil.disk_usage(folder).free < _LEAST_ROOM:
        return f"the disk that holds {file.parent} is full"
    return None


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        if sys.platform == "darwin":
            import fcntl

            # There, fsync leaves the data in the drive's cache. Network shares refuse this call.
            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
                return
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
