"""From the detector's grid of guesses to ears, and which of them a photo is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from earmark.photos import Photo
from earmark.recognition.bundle import DetectorPart
from earmark.recognition.runtime import Graph

# Embedders train on crops that show this much more than the ear, on each side: across, and down.
CROP_MARGIN = np.array([0.13, 0.08])
_MOST_EARS = 20


class Box(NamedTuple):
    """Where the ear is, in pixels of the upright photo."""

    x: int
    y: int
    width: int
    height: int

    @property
    def corners(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.width, self.y + self.height


@dataclass(frozen=True)
class Detection:
    box: Box
    score: float


class Detector:
    def __init__(self, part: DetectorPart, *, wide: bool = False) -> None:
        self._part, self._graph = part, Graph(part.graph, wide=wide)

    def __call__(self, photo: Photo) -> list[Detection]:
        [cells] = self._graph(square(photo.image, self._part.size)[None])
        return detections(cells, photo.size, self._part.threshold)


def square(image: Image.Image, size: int) -> NDArray[np.uint8]:
    """Squeezed rather than padded, so that a tight crop fills the detector's view."""
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR, reducing_gap=1.5))


def detections(
    cells: NDArray[np.float32], size: tuple[int, int], threshold: float
) -> list[Detection]:
    """Best first. `cells` holds a score and corners, as shares of a photo of this size."""
    cells = cells[np.argsort(-cells[:, 0], stable=True)]
    cells = cells[cells[:, 0] >= threshold / 2]  # the weaker ones only help to place a box
    cells[:, 1:] = cells[:, 1:].clip(0, 1)
    cells = cells[(cells[:, 3:] > cells[:, 1:3]).all(axis=1)]
    found: list[Detection] = []
    while len(cells) and cells[0, 0] >= threshold and len(found) < _MOST_EARS:
        corners = cells[:, 1:]
        areas = (corners[:, 2:] - corners[:, :2]).prod(axis=1)
        shared = np.minimum(corners[:, 2:], corners[0, 2:]) - np.maximum(
            corners[:, :2], corners[0, :2]
        )
        overlaps = shared.clip(0).prod(axis=1)
        # Averaging the guesses that agree keeps the box from jumping between similar photos.
        agreeing = overlaps >= 0.5 * (areas + areas[0] - overlaps)
        merged = np.average(corners[agreeing], axis=0, weights=cells[agreeing, 0] ** 2)
        left, top, right, bottom = np.rint(merged * np.tile(size, 2)).astype(int).tolist()
        if right > left and bottom > top:
            found.append(Detection(Box(left, top, right - left, bottom - top), float(cells[0, 0])))
        cells = cells[overlaps < 0.3 * np.minimum(areas, areas[0])]  # ears do not lie in ears
    return found


def main_ear(found: Sequence[Detection]) -> tuple[Box, bool]:
    """The nearest of the clear ears, and whether it is plain that no other person is meant."""
    clear = [ear.box for ear in found if ear.score >= 0.75 * found[0].score]
    main = max(clear, key=lambda box: box.height * box.width**0.5)
    rivals = [box for box in clear if box is not main and box.height > 0.6 * main.height]
    # Seen from the front, one head shows two ears: level, and under three ear lengths apart.
    one_head = all(
        abs(box.y - main.y) < 0.6 * main.height and abs(box.x - main.x) < 3 * main.height
        for box in rivals
    )
    return main, len(rivals) < 2 and one_head
