"""Limits on a photo's size and shape, and the memory that a process's decoders share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from PIL import ExifTags, Image, PngImagePlugin

from earmark.errors import InputError
from earmark.forks import PerProcess

MAX_BYTES = 500_000_000
MAX_PIXELS = 80_000_000
MAX_JPEG_PIXELS = 210_000_000  # a JPEG can be decoded at a fraction of its size
MAX_ASPECT = 50
KEPT_PIXELS = 27_000_000  # a larger photo is reduced
DECODING_BYTES = 660_000_000
MAX_READS = 1_000_000

# A decoder's peak bytes a pixel at the deepest colour, Pillow's own 4 included.
_PEAK_BYTES = {
    "JPEG": 4,
    "PNG": 4,
    "TIFF": 4,
    "BMP": 8,
    "GIF": 8,
    "WEBP": 13,
    "JPEG2000": 32,
    "JXL": 32,
}
_OTHER_PEAK_BYTES = 16
_READ_WHOLE = ("AVIF", "HEIF", "JXL", "WEBP")


def check_shape(size: tuple[int, int], most: int = MAX_PIXELS) -> None:
    width, height = size
    if width * height > most:
        limit = f"{most // 10**6} megapixels"
        raise InputError(f"the photo is over the limit of {limit} ({width}×{height})")
    if max(size) > MAX_ASPECT * min(size):
        raise InputError(f"one side is over {MAX_ASPECT} times the other ({width}×{height})")


def decoding_bytes(image: Image.Image, file_length: int) -> int:
    """The most memory that loading an opened image takes."""
    pixels, kind = image.width * image.height, image.format or ""
    if kind == "HEIF" and image.mode == "RGB" and image.info.get("bit_depth") == 8:
        return (8 if image.info.get("chroma") == 420 else 10) * pixels + 2 * file_length
    if kind == "JXL" and image.mode == "RGB":
        return 16 * pixels + 2 * file_length
    needed = _PEAK_BYTES.get(kind, _OTHER_PEAK_BYTES) * pixels
    if kind in _READ_WHOLE:
        return needed + 2 * file_length
    if kind == "PNG":  # its notes are compressed, by a thousand times at most
        return needed + min(1000 * file_length, PngImagePlugin.MAX_TEXT_MEMORY)
    if kind == "TIFF":
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1  # by a copy, as it loads
        packed = image.info.get("compression") != "raw"
        return (2 * needed if turned else needed) + (_tiff_block_bytes(image) if packed else 0)
    return needed


def _tiff_block_bytes(image: Image.Image) -> int:
    """A strip or tile is unpacked whole, and a tile may claim to be larger than its image."""
    tags, tag = image.getexif(), ExifTags.Base
    rows = tags.get(tag.TileLength) or min(tags.get(tag.RowsPerStrip, image.height), image.height)
    return int(8 * rows * tags.get(tag.TileWidth, image.width))


class CountedFile:
    """Pillow keeps an object for each segment of a JPEG or PNG, and a file can hold millions."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._reads = file, 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        self._reads += 1
        if self._reads > MAX_READS:
            raise InputError("the file is made of too many small parts to be a photo")
        return self._file.read(size)


class Budget(PerProcess):
    """Memory that threads take turns with, so that many photos at once need no more than one."""

    def __init__(self, total: int) -> None:
        self._total = total
        super().__init__()

    def _start_process(self) -> None:
        # Held while a header is read and its share awaited. So only one header at a time is
        # outside the budget, and small photos cannot keep a large one waiting for ever.
        self.queue = threading.Lock()
        self._free, self._freed = self._total, threading.Condition()

    @contextmanager
    def share(self, size: int) -> Iterator[None]:
        with self._freed:
            self._freed.wait_for(lambda: size <= self._free)
            self._free -= size
        try:
            yield
        finally:
            with self._freed:
                self._free += size
                self._freed.notify_all()
