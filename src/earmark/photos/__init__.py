"""From a path, bytes, open file, PIL image or array to upright 8-bit sRGB."""

from earmark.photos.formats import is_photo_file, is_raw_name
from earmark.photos.limits import MAX_BYTES, MAX_PIXELS
from earmark.photos.loading import Photo, load_photo
from earmark.photos.sources import NamedBytes, PhotoSource, as_photos, describe

__all__ = [
    "MAX_BYTES",
    "MAX_PIXELS",
    "NamedBytes",
    "Photo",
    "PhotoSource",
    "as_photos",
    "describe",
    "is_photo_file",
    "is_raw_name",
    "load_photo",
]
