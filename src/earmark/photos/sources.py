"""The forms in which a photo is given, and what to call each in a message."""

import base64
import io
import os
import re
import stat
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import IO, Any
from urllib.parse import unquote_to_bytes
from weakref import WeakKeyDictionary

from numpy import ndarray
from numpy.typing import NDArray
from PIL import Image

from earmark.errors import InputError
from earmark.photos.limits import MAX_BYTES

Content = bytes | bytearray | memoryview
PhotoSource = str | os.PathLike[str] | Content | IO[bytes] | Image.Image | NDArray[Any]

_DATA_URI = re.compile(r"\s*data:[^,]{0,200},", re.IGNORECASE)
# The scheme and host of an address, without a password or a signed query.
_ADDRESS = re.compile(r"((?:https?|ftp|rtsp|s3)://?)(?:[^/]*@)?([^/?#]{0,100})", re.IGNORECASE)
_LONGEST_NAME = 255


class NamedBytes(io.BytesIO):
    """A file's content, with what to call it in results and messages. The name is only a label."""

    def __init__(self, content: bytes, name: str) -> None:
        super().__init__(content)
        self.name = name


def describe(source: PhotoSource) -> str:
    """What to call a photo in a message: never its content."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not isinstance(name, str | os.PathLike):
        return f"<{type(source).__name__}>"
    name = os.fspath(name)
    if _DATA_URI.match(name):
        return "<data URI>"
    if address := _ADDRESS.match(name):
        return f"{address[1]}{address[2]}/…"
    is_path = not isinstance(source, NamedBytes)
    if len(name) <= _LONGEST_NAME or (is_path and os.path.exists(name)):
        return name
    return f"{name[:40]}…"


def as_photos(photos: PhotoSource | Iterable[PhotoSource]) -> Iterable[PhotoSource]:
    """Take one photo as a list of one, not as a list of its letters, bytes, lines or rows."""
    given: Any = photos
    if isinstance(given, ndarray):
        return given if given.ndim == 4 else [given]
    if isinstance(given, str | Content) or hasattr(given, "read"):
        return [given]
    return given if isinstance(given, Iterable) else [given]


def open_source(source: PhotoSource) -> tuple[IO[bytes], int]:
    """A file of this call's own, and its length. The same source can be opened again."""
    if isinstance(source, str) and (uri := _DATA_URI.match(source)):
        source = unquote_to_bytes(source[uri.end() :])
        if uri[0].lower().endswith("base64,"):  # with or without padding, in either alphabet
            source = base64.urlsafe_b64decode(source + b"==")
    elif hasattr(source, "read"):
        source = _read_whole(source)
    if isinstance(source, Content):
        length = _checked(memoryview(source).nbytes)
        return io.BytesIO(source), length
    if not isinstance(source, str | os.PathLike):
        raise InputError("a photo is a path, bytes, an open file, a PIL image or an RGB array")
    if _ADDRESS.match(os.fspath(source)):
        raise InputError("Earmark fetches nothing from an address; download the photo first")
    status = os.stat(source)
    if not stat.S_ISREG(status.st_mode):
        raise InputError("this is a folder or device, not a file")
    length = _checked(status.st_size)
    return open(source, "rb"), length


def _checked(length: int) -> int:
    if length == 0:
        raise InputError("the file is empty")
    if length > MAX_BYTES:
        raise InputError(f"the file is over the limit of {MAX_BYTES // 10**6} MB")
    return length


@dataclass
class _Reading:
    turn: threading.Lock = field(default_factory=threading.Lock)
    content: bytes = b""  # of a stream that cannot be rewound


_readings: WeakKeyDictionary[Any, _Reading] = WeakKeyDictionary()


def _read_whole(file: Any) -> bytes:
    """All of a caller's file, wherever it stands. It is left open, and where it stood."""
    if getattr(file, "closed", False):
        raise InputError("the file is closed")
    if isinstance(file, io.TextIOBase):
        raise InputError('the file is open as text; open it with the mode "rb"')
    reading = _readings.setdefault(file, _Reading())
    with reading.turn:
        if not (hasattr(file, "seekable") and file.seekable()):
            reading.content = _read_stream(file) or reading.content
            return reading.content
        place = file.tell()
        file.seek(0, os.SEEK_END)
        try:
            _checked(file.tell())
            file.seek(0)
            content: bytes = file.read()
            return content
        finally:
            file.seek(place)


def _read_stream(stream: Any) -> bytes:
    content = io.BytesIO()
    while content.tell() <= MAX_BYTES and (block := stream.read(2**20)):
        content.write(block)
    return content.getvalue()
