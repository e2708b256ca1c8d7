"""Writes that a crash cannot leave half done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
