"""What Pillow does not tell about a JPEG: the memory it needs, and where its picture ends."""

import re
import threading
from typing import IO

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

# With any padding before it. FF 00 is a stuffed byte, and FF D0 to D7 are restarts within a scan.
_MARKER = re.compile(rb"(?<!\xff)\xff++(?:[^\x00\xd0-\xd7]|\Z)")
_BETWEEN_SCANS = (b"\xff\xc4", b"\xff\xda", b"\xff\xdb", b"\xff\xdd")  # tables, and the next scan
_guard_lifted = threading.Lock()


def open_jpeg(file: IO[bytes]) -> JpegImageFile:
    """Pillow's process-wide guard refuses a phone's 200 megapixels, so it is lifted for the header.

    The caller checks the size.
    """
    with _guard_lifted:
        guard, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return JpegImageFile(file)
        finally:
            Image.MAX_IMAGE_PIXELS = guard


def coefficient_bytes(image: JpegImageFile, file: IO[bytes]) -> int:
    """A JPEG of several scans is held whole, at any scale. `file` stands at its first scan."""
    # The scan's header is its marker, 6 bytes, and 2 for each component that it holds.
    file.seek(max(0, file.tell() - 8 - 2 * image.layers))
    if file.read(2) == b"\xff\xda" and not image.info.get("progressive"):
        return 0
    samples = [across * down for _, across, down, _ in image.layer]
    return 2 * image.width * image.height * sum(samples) // max(samples)


def picture_end(content: bytes, scan_start: int, *, one_scan: bool) -> int:
    """The first marker that cannot be part of the picture, or else the end of the file."""
    place = scan_start
    while marker := _MARKER.search(content, place):
        if one_scan or marker[0][-2:] not in _BETWEEN_SCANS:
            return marker.start()
        place = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2])
    return len(content)


def endings(picture: memoryview) -> tuple[bytes, ...]:
    """The picture closed in two ways. They decode alike only if no pixel depends on the filler."""
    return tuple(b"".join((picture, filler * 32, b"\xff\xd9")) for filler in (b"\0\0", b"\xb6\x6d"))
