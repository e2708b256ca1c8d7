"""Telling a clip from a photo."""

import os
from pathlib import Path

_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".3gp"}
_SUFFIXES |= {".ts", ".mts", ".m2ts", ".flv", ".ogv"}


def clip_path(source: object) -> Path | None:
    """The path, if it is that of a video file."""
    if isinstance(source, str | os.PathLike) and os.path.isfile(source):
        return Path(source) if Path(source).suffix.lower() in _SUFFIXES else None
    return None
