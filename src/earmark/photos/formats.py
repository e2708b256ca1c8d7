"""Which files are photos, and the decoder for each."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, cast

from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

from earmark.errors import InputError
from earmark.photos.jpeg import open_jpeg
from earmark.photos.limits import CountedFile
from earmark.photos.sources import open_source

# Pillow hands EPS to Ghostscript, which runs it as a program. The next five it names but cannot
# decode. Icons and the last two wrap another picture, whose size no header shows.
_NOT_PHOTOS = {"EPS", "BUFR", "GRIB", "HDF5", "MPEG", "WMF", "ICO", "ICNS", "BLP", "IPTC"}
_RAW_SUFFIX = re.compile(
    r"\.(3fr|arw|cr[23w]|dng|erf|iiq|mrw|nef|nrw|orf|pef|raf|rw[2l]|sr[2fw]|x3f)"
)
_RAW_START = re.compile(
    rb"II\*\0.{4}CR|.{4}ftypcrx |II.{4}HEAPCCDR|FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb", re.DOTALL
)
_SENSOR_DATA = (32803, 34892)  # TIFF's photometric interpretations for a mosaic and linear raw
_RAW = "this is a camera's raw file; export a JPEG from it"


class RawFileError(InputError):
    """Pillow would read a raw file's thumbnail and say nothing."""


def open_image(file: IO[bytes]) -> ImageFile.ImageFile:
    """Read the header only."""
    start = file.read(16)
    file.seek(0)
    counted = cast(IO[bytes], CountedFile(file))
    if start.startswith(b"\xff\xd8\xff"):
        return open_jpeg(counted)
    if start.startswith(b"\x89PNG"):  # loading every other decoder takes longer than a photo
        return Image.open(counted, formats=("PNG",))
    if _RAW_START.match(start):
        raise RawFileError(_RAW)
    if start[:4] in (b"II*\0", b"MM\0*"):  # asked first, as Pillow cannot open every raw file
        tags = TiffImagePlugin.ImageFileDirectory_v2(start[:8])
        file.seek(tags.next)
        tags.load(file)
        check_not_raw(tags)
    image = Image.open(file, formats=_formats())
    if image.format == "TIFF" and _is_thumbnail(image):
        with suppress(EOFError):
            image.seek(1)
    return image


def check_not_raw(tags: Mapping[int, object]) -> None:
    """Most raw files are TIFFs, with a preview first and the sensor's data in a subdirectory."""
    tag = ExifTags.Base
    if (
        tag.DNGVersion in tags
        or tags.get(tag.PhotometricInterpretation) in _SENSOR_DATA
        or (tag.SubIFDs in tags and tags.get(tag.NewSubfileType) == 1)
    ):
        raise RawFileError(_RAW)


def is_raw_name(path: Path) -> bool:
    return bool(_RAW_SUFFIX.fullmatch(path.suffix.lower()))


def is_photo_file(path: Path) -> bool:
    """Whether a file is meant as a photo: named as one (so damage gets reported) or holding one."""
    formats = _formats()
    if Image.registered_extensions().get(path.suffix.lower()) in formats or is_raw_name(path):
        return True
    try:
        with open_source(path)[0] as file, open_image(file):
            return True
    except Image.DecompressionBombError, PermissionError, RawFileError:
        return True
    except Exception:
        return False


@cache
def _formats() -> tuple[str, ...]:
    import pylibjxl
    from pi_heif.as_plugin import register_heif_opener

    Image.init()
    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    pylibjxl.register_pillow()
    return tuple(name for name in Image.ID if name not in _NOT_PHOTOS)


def _is_thumbnail(image: Image.Image) -> bool:
    return image.getexif().get(ExifTags.Base.NewSubfileType) == 1
