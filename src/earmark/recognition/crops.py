"""The one way that a photo becomes a network's input, in training and in recognition."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageStat

from earmark.anatomy import compose, length_of, window
from earmark.errors import NoEarError
from earmark.photos import PhotoSource
from earmark.recognition.aligning import REACH, align, cut, upright
from earmark.recognition.detections import Box, Detection, main_ear
from earmark.recognition.quality import DARKEST, LEAST_SHOWN, Quality, sharpness
from earmark.recognition.scaling import ScaledPhoto

Finder = Callable[[ScaledPhoto], list[Detection]]

# Classifiers train on crops that show this much more than the ear, on each side: across, and down.
_MARGIN = np.array([0.13, 0.08])
_SPARE = 3  # a large JPEG is first decoded with this many times a crop's length of pixels
_LEAST_SPARE = 1.25  # along the ear; its template is then within cosine 0.999 of a full decode's
_NEARLY_ALL = 0.6
_MOST_ROLL = 45  # degrees, beyond which a box is cut upright
_KEPT_REACH, _KEPT_LENGTH = (0.9, 1.3), 192  # of the picture that a gallery keeps


@dataclass(frozen=True)
class Crop:
    photo: str
    pixels: NDArray[np.uint8]  # as the network takes them
    ear: Detection
    alone: bool  # no other person's ear could be meant
    sharpness: float
    kept: Callable[[], Image.Image]  # cuts the ear alone, for a later model

    @cached_property
    def quality(self) -> Quality:
        return Quality(self.ear, self.pixels, self.sharpness)

    def jpeg(self) -> bytes:
        file = io.BytesIO()
        self.kept().save(file, "JPEG", quality=90)
        return file.getvalue()


def crop_ear(source: PhotoSource, height: int, width: int, find: Finder | None = None) -> Crop:
    """The ear's box, squeezed to the network's size. Without `find`, the whole photo is the ear."""
    scaled = ScaledPhoto(source, _SPARE * max(height, width))
    scaled.refuse_blank()
    size = scaled.photo.size
    ear, alone = _main_ear(scaled, find) if find else (Detection(Box(0, 0, *size), 1), True)
    if abs(ear.roll) > _MOST_ROLL:
        frame = np.array(ear.frame)
        photo = scaled.at(_LEAST_SPARE * height / length_of(frame))
        view = cut(photo, compose(upright(frame), window((width, height), REACH)), (width, height))
        kept = partial(_kept, scaled, ear)
        return Crop(photo.name, np.asarray(view), ear, alone, sharpness(view), kept)

    edges = _with_margins(ear.box, size)
    photo = scaled.at(_LEAST_SPARE * height / (edges[3] - edges[1]))
    left, top, right, bottom = edges / np.tile(size, 2) * np.tile(photo.image.size, 2)

    def resized(columns: int, rows: int) -> Image.Image:
        return photo.image.resize(
            (columns, rows), Image.Resampling.BILINEAR, (left, top, right, bottom)
        )

    shape = np.array([right - left, bottom - top])
    kept = partial(
        resized, *np.ceil(shape * min(1, _KEPT_REACH[1] * _KEPT_LENGTH / shape.max())).astype(int)
    )
    view = resized(width, height)
    return Crop(photo.name, np.asarray(view), ear, alone, sharpness(view), kept)


def align_ear(
    source: PhotoSource, height: int, width: int, find: Finder, reach: tuple[float, float] = REACH
) -> Crop:
    """The ear in grey, upright and facing right. `find` must give frames."""
    scaled = ScaledPhoto(source)
    scaled.refuse_blank()
    ear, alone = _main_ear(scaled, find)
    frame = np.array(ear.frame)
    photo = scaled.at(0.8 * height / reach[1] / length_of(frame))
    view = align(photo, frame, (width, height), reach)
    kept = partial(_kept, scaled, ear)
    return Crop(photo.name, view, ear, alone, sharpness(Image.fromarray(view)), kept)


def _main_ear(scaled: ScaledPhoto, find: Finder) -> tuple[Detection, bool]:
    name = scaled.photo.name
    if not (found := find(scaled)):
        if max(ImageStat.Stat(scaled.photo.image).mean) < DARKEST:
            raise NoEarError(name, "no ear was found; add light", "dark")
        raise NoEarError(name, "no ear was found; take it from the side, with the ear uncovered")
    ear, alone = main_ear(found)
    if ear.shown < LEAST_SHOWN:
        cause = "too little of the ear shows; uncover it, and keep it in view"
        raise NoEarError(name, cause, "covered")
    return ear, alone


def _with_margins(box: Box, size: tuple[int, int]) -> NDArray[np.floating]:
    """A photo that is a crop already is kept whole."""
    margins = _MARGIN * box[2:]
    edges: NDArray[np.floating] = (box.corners + np.append(-margins, margins)).clip(
        0, np.tile(size, 2)
    )
    if (edges[2:] - edges[:2]).prod() > _NEARLY_ALL * np.prod(size):
        return np.array([0, 0, *size], float)
    return edges


def _kept(scaled: ScaledPhoto, ear: Detection) -> Image.Image:
    frame = np.array(ear.frame)
    length = min(_KEPT_LENGTH, length_of(frame))
    size = ceil(_KEPT_REACH[0] * length), ceil(_KEPT_REACH[1] * length)
    return cut(scaled.photo, compose(upright(frame), window(size, _KEPT_REACH)), size)
