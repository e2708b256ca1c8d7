"""Decoding a photo within the shared budget, and turning it upright."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np
from PIL import ExifTags, Image, ImageChops, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from earmark.errors import InputError, PhotoError
from earmark.photos import jpeg, limits
from earmark.photos.formats import check_not_raw, open_image
from earmark.photos.pixels import from_array, to_srgb
from earmark.photos.sources import PhotoSource, describe, open_source

_BUDGET = limits.Budget(limits.DECODING_BYTES)
_AMPLE_PIXELS = 4_000_000  # kept whatever is asked for, so that a second call is rare
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Photo:
    """`image` may be decoded at a reduced scale; `size` is the full upright width and height."""

    name: str
    image: Image.Image
    size: tuple[int, int]


def load_photo(source: PhotoSource, *, shortest_side: int | None = None) -> Photo:
    """Decode a photo. One over 27 megapixels is reduced to fit.

    With `shortest_side`, a large photo may be reduced further, but never below that.
    """
    name = describe(source)
    try:
        if isinstance(source, np.ndarray):
            source = from_array(source)
        if isinstance(source, Image.Image):
            most = limits.MAX_JPEG_PIXELS if source.format == "JPEG" else limits.MAX_PIXELS
            limits.check_shape(source.size, most)
            check_not_raw(getattr(source, "tag_v2", {}))
            return _upright(name, source, shortest_side, source.size)
        return _decode(name, source, shortest_side, mend=True)
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders signal damage with many exception types.
        cause = _cause(error)
    # Raised out here, as a chained traceback would keep the decoder's memory with the error.
    raise PhotoError(name, cause)


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, Image.DecompressionBombError):
        return f"the photo is over the limit of {limits.MAX_PIXELS // 10**6} megapixels"
    if isinstance(error, UnidentifiedImageError):
        return "not a photo in a known format, or its start is damaged; save it as a JPEG or PNG"
    damaged = "the photo is truncated or damaged; copy it again, or take another"
    return getattr(error, "strerror", None) or damaged


def _decode(name: str, source: PhotoSource, shortest_side: int | None, *, mend: bool) -> Photo:
    file, length = open_source(source)
    with file, ExitStack() as held:
        with _BUDGET.queue:
            image = open_image(file)
            size, header_end, coefficients = image.size, file.tell(), 0
            if isinstance(image, JpegImageFile):
                limits.check_shape(size, limits.MAX_JPEG_PIXELS)
                coefficients = jpeg.coefficient_bytes(image, file)
                _draft(image, shortest_side)
            limits.check_shape(image.size)
            needed = coefficients + _bytes_needed(image, length, shortest_side)
            if needed > limits.DECODING_BYTES:
                kind = f"{'progressive ' * bool(coefficients)}{image.format} of {size[0]}×{size[1]}"
                raise InputError(f"this {kind} is too large to decode; save it as a plain JPEG")
            held.enter_context(_BUDGET.share(needed))
        try:
            return _upright(name, image, shortest_side, size)
        except OSError:
            if not (mend and image.format == "JPEG"):
                raise
            file.seek(0)
            content = file.read()
        finally:
            image.close()
    end = jpeg.picture_end(content, header_end, one_scan=not coefficients)
    return _unended(name, memoryview(content)[:end], shortest_side)


def _unended(name: str, picture: memoryview, shortest_side: int | None) -> Photo:
    """Some phones write every pixel of a JPEG but no end marker, and then append a video."""
    one, other = (_decode(name, each, shortest_side, mend=False) for each in jpeg.endings(picture))
    if ImageChops.difference(one.image, other.image).getbbox():
        raise OSError("pixels are missing")
    return one


def _draft(image: JpegImageFile, shortest_side: int | None) -> None:
    """Have the decoder itself reduce the photo, by a half, a quarter or an eighth."""
    side = min(image.size)
    least = next(scale for scale in (1, 2, 4, 8) if scale >= _factor(image.size, None))
    wanted = min(shortest_side or side, side // least)
    image.draft(None, (wanted, wanted))


def _factor(size: tuple[int, int], shortest_side: int | None) -> int:
    pixels = size[0] * size[1]
    allowed = min(size) // shortest_side if shortest_side else 1
    return max(
        ceil(sqrt(pixels / limits.KEPT_PIXELS)), min(allowed, ceil(sqrt(pixels / _AMPLE_PIXELS)))
    )


def _bytes_needed(image: Image.Image, file_length: int, shortest_side: int | None) -> int:
    """Decoding comes first. Then the whole image is held with up to three reduced copies."""
    pixels = image.width * image.height
    converting = 4 * pixels + 12 * pixels // _factor(image.size, shortest_side) ** 2
    return max(limits.decoding_bytes(image, file_length), converting)


def _upright(
    name: str, image: Image.Image, shortest_side: int | None, size: tuple[int, int]
) -> Photo:
    """`size` is the image's own, from before any reduction by its decoder."""
    image.load()
    # Asked after loading, as the TIFF and HEIF decoders turn the pixels and drop the tag.
    orientation = _orientation(image)
    plain = to_srgb(image, _factor(image.size, shortest_side))
    if orientation in _TURNS:
        plain = plain.transpose(_TURNS[orientation])
    elif plain is image:
        plain = image.copy()
    plain.info = {}  # or loading it again would turn it again
    return Photo(name, plain, size[::-1] if orientation in (5, 6, 7, 8) else size)


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation, whatever type it was written as. Unreadable EXIF spoils no pixel."""
    if image.format != "JXL":  # its decoder has turned it, whatever its EXIF says
        with suppress(Exception):
            value = image.getexif()[ExifTags.Base.Orientation]
            return int(value[0] if isinstance(value, tuple | bytes) else value)
    return 1
