"""The one way that a photo becomes a network's input, in training and in recognition."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from earmark.errors import PhotoError
from earmark.photos import PhotoSource, load_photo


class Box(NamedTuple):
    """Where the ear is, in pixels of the upright photo."""

    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Crop:
    photo: str
    pixels: NDArray[np.uint8]  # (height, width, 3)
    box: Box


def crop_ear(source: PhotoSource, height: int, width: int) -> Crop:
    """Take the whole photo as the ear, and squeeze it to the network's size."""
    # With three times the pixels to spare, a reduced decode gives the same template as a full one.
    photo = load_photo(source, shortest_side=3 * max(height, width))
    pixels = np.asarray(photo.image.resize((width, height), Image.Resampling.BILINEAR))
    # Blank frames (a lens cap, a dead camera) would all match each other.
    if all(high - low < 4 for low, high in ((band.min(), band.max()) for band in pixels.T)):
        raise PhotoError(photo.name, "the photo is blank")
    return Crop(photo.name, pixels, Box(0, 0, *photo.size))
