"""The one way that a photo becomes a network's input, in training and in recognition."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from earmark.errors import NoEarError
from earmark.photos import PhotoSource, load_photo
from earmark.recognition.detector import CROP_MARGIN, Box, Detector, main_ear
from earmark.recognition.quality import sharpness

# A large JPEG is decoded at a reduced scale, with this many times a crop's length of pixels.
SPARE = 3
_LEAST_SPARE = 1.25  # along the ear; its template is then within cosine 0.999 of a full decode's
_NEARLY_ALL = 0.6


@dataclass(frozen=True)
class Crop:
    photo: str
    pixels: NDArray[np.uint8]  # (height, width, 3)
    box: Box
    alone: bool  # no other person's ear could be meant
    sharpness: float


def crop_ear(
    source: PhotoSource,
    height: int,
    width: int,
    detect: Detector | None = None,
) -> Crop:
    """The ear, squeezed to the network's size. Without `detect`, the whole photo is the ear."""
    photo = load_photo(source, shortest_side=SPARE * max(height, width))
    # Blank frames (a lens cap, a dead camera) would all match each other.
    sample = np.asarray(photo.image.resize((48, 48), Image.Resampling.NEAREST))
    if np.ptp(sample, axis=(0, 1)).max() < 4:
        raise NoEarError(photo.name, "the photo is blank")
    box, alone = Box(0, 0, *photo.size), True
    window = np.array(box.corners, float)
    if detect:
        if not (found := detect(photo)):
            raise NoEarError(
                photo.name, "no ear was found; if the photo is a crop of one, use --cropped"
            )
        box, alone = main_ear(found)
        window = window_around(box, photo.size)
        enough = ceil(min(photo.size) * _LEAST_SPARE * height / (window[3] - window[1]))
        if photo.image.size != photo.size and min(photo.image.size) < enough:
            photo = load_photo(source, shortest_side=enough)
    left, top, right, bottom = window / np.tile(photo.size, 2) * np.tile(photo.image.size, 2)
    ear = photo.image.resize((width, height), Image.Resampling.BILINEAR, (left, top, right, bottom))
    return Crop(photo.name, np.asarray(ear), box, alone, sharpness(ear))


def window_around(box: Box, size: tuple[int, int]) -> NDArray[np.floating]:
    """The box with a training crop's margins. A photo that is a crop already is kept whole."""
    margins = CROP_MARGIN * box[2:]
    window: NDArray[np.floating] = (box.corners + np.append(-margins, margins)).clip(
        0, np.tile(size, 2)
    )
    if (window[2:] - window[:2]).prod() > _NEARLY_ALL * np.prod(size):
        return np.array([0, 0, *size], float)
    return window
