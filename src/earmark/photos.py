"""From a path, bytes, PIL image or array to upright 8-bit sRGB."""

import io
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from earmark.errors import PhotoError

PhotoSource = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | NDArray[Any]

MAX_PIXELS = 80_000_000
MAX_BYTES = 500_000_000
_TOO_MANY_PIXELS = f"the photo is over the limit of {MAX_PIXELS // 10**6} megapixels"
# Pillow hands EPS to Ghostscript, which runs it as a program. The rest it names but cannot decode.
_NOT_PHOTOS = {"EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"}


class NamedBytes(bytes):
    """A file's content, with what to call it in results and messages. The name is only a label."""

    name: str

    def __new__(cls, content: bytes, name: str) -> Self:
        named = super().__new__(cls, content)
        named.name = name
        return named


@dataclass(frozen=True)
class Photo:
    """`image` may be decoded at a reduced scale; `size` is the full upright width and height."""

    name: str
    image: Image.Image
    size: tuple[int, int]


def load_photo(source: PhotoSource, *, shortest_side: int | None = None) -> Photo:
    """Decode a photo. With `shortest_side`, a large JPEG is reduced, but never below that."""
    name = describe(source)
    try:
        if isinstance(source, Image.Image):
            return _decode(name, source, None)
        if isinstance(source, np.ndarray):
            return _decode(name, _from_array(name, source), None)
        with _open(name, source) as image:
            return _decode(name, image, shortest_side)
    except (PhotoError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise PhotoError(name, _TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        raise PhotoError(name, "not a photo in a known format, or its start is damaged") from error
    except Exception as error:  # Pillow's decoders signal damage with many exception types.
        detail = " ".join(str(error).split())
        cause = getattr(error, "strerror", None) or f"the photo is truncated or damaged ({detail})"
        raise PhotoError(name, cause) from error


def describe(source: PhotoSource) -> str:
    """What to call a photo in a message."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return source.name if isinstance(source, NamedBytes) else f"<{type(source).__name__}>"


def as_photos(photos: PhotoSource | Iterable[PhotoSource]) -> Iterable[PhotoSource]:
    """Take one photo as a list of one, not as a list of its letters, bytes or rows."""
    if isinstance(photos, np.ndarray):
        return photos if photos.ndim == 4 else [photos]
    if isinstance(photos, str | bytes | bytearray | memoryview) or not isinstance(photos, Iterable):
        return [photos]
    return photos


def is_photo_file(path: Path) -> bool:
    """Whether a file is meant as a photo: named as one (so damage gets reported) or holding one."""
    formats = _formats()
    if Image.registered_extensions().get(path.suffix.lower()) in formats:
        return True
    try:
        with _open(str(path), path):
            return True
    except (Image.DecompressionBombError, PermissionError):
        return True
    except Exception:
        return False


@cache
def _formats() -> tuple[str, ...]:
    import pi_heif

    Image.init()
    pi_heif.register_heif_opener()
    return tuple(name for name in Image.ID if name not in _NOT_PHOTOS)


def _open(name: str, source: PhotoSource) -> Image.Image:
    if isinstance(source, bytes | bytearray | memoryview):
        length = len(source)
        file: io.BytesIO | str = io.BytesIO(source)
    elif isinstance(source, str | os.PathLike):
        status = os.stat(source)
        if not stat.S_ISREG(status.st_mode):
            raise PhotoError(name, "this is a folder or device, not a file")
        length, file = status.st_size, name
    else:
        raise PhotoError(name, "a photo is a path, bytes, a PIL image or an RGB array")
    if length == 0:
        raise PhotoError(name, "the file is empty")
    if length > MAX_BYTES:
        raise PhotoError(name, f"the file is over the limit of {MAX_BYTES // 10**6} MB")
    with suppress(UnidentifiedImageError):  # loading every other decoder takes longer than a photo
        return Image.open(file, formats=("JPEG", "PNG"))
    return Image.open(file, formats=_formats())


def _from_array(name: str, array: NDArray[Any]) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if not shaped or array.size == 0 or array.dtype.kind not in "uif":
        found = f"{array.dtype} of shape {array.shape}"
        raise PhotoError(name, f"an RGB array has the shape (height, width, 3); this is {found}")
    return Image.fromarray(_to_8_bits(name, array))


def _to_8_bits(name: str, array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype == np.uint8:
        return array
    # Files rarely state their white level, and sensors put 12-bit values in 16-bit samples.
    peak = array.max()
    white = next((level for level in (1, 255, 4095, 65535) if peak <= level), None)
    if white is None or array.min() < 0:
        raise PhotoError(name, "pixel values must be numbers from 0 to 1, 255 or 65535")
    levels: NDArray[np.uint8] = np.rint(array * np.float32(255 / white)).astype(np.uint8)
    return levels


def _decode(name: str, image: Image.Image, shortest_side: int | None) -> Photo:
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise PhotoError(name, f"{_TOO_MANY_PIXELS} ({width}×{height})")
    if shortest_side:
        image.draft(None, (shortest_side, shortest_side))
    image.load()
    # Asked after loading, as the TIFF and HEIF decoders turn the pixels and drop the tag.
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if orientation in (5, 6, 7, 8):
        width, height = height, width
    upright = image if orientation == 1 else ImageOps.exif_transpose(image)
    return Photo(name, _to_srgb(name, upright), (width, height))


def _to_srgb(name: str, image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):  # convert() would clip these to white
        image = Image.fromarray(_to_8_bits(name, np.asarray(image)))
    if image.has_transparency_data:
        page = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(page, image.convert("RGBA")).convert("RGB")
    if profile and image.mode in ("RGB", "CMYK"):
        with suppress(ImageCms.PyCMSError):  # viewers also pass over a broken profile
            srgb = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
                or image
            )
    return image.convert("RGB")
