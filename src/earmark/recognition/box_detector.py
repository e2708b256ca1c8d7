"""Runs the detector that models of format 1 carry, on whose boxes their templates depend."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from earmark.anatomy import Floats
from earmark.recognition.bundle import DetectorPart
from earmark.recognition.detections import Box, Detection
from earmark.recognition.runtime import Graph
from earmark.recognition.scaling import ScaledPhoto

_MOST_EARS = 20


class BoxDetector:
    def __init__(self, part: DetectorPart, *, wide: bool = False) -> None:
        self._part, self._graph = part, Graph(part.graph, wide=wide)

    def __call__(self, source: ScaledPhoto) -> list[Detection]:
        [cells] = self._graph(square(source.photo.image, self._part.size)[None])
        return detections(cells, source.photo.size, self._part.threshold)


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
        starts: Floats = np.maximum(corners[:, :2], corners[0, :2])
        ends: Floats = np.minimum(corners[:, 2:], corners[0, 2:])
        overlaps = (ends - starts).clip(0).prod(axis=1)
        # Averaging the guesses that agree keeps the box from jumping between similar photos.
        agreeing = overlaps >= 0.5 * (areas + areas[0] - overlaps)
        merged = np.average(corners[agreeing], axis=0, weights=cells[agreeing, 0] ** 2)
        left, top, right, bottom = np.rint(merged * np.tile(size, 2)).astype(int).tolist()
        if right > left and bottom > top:
            found.append(Detection(Box(left, top, right - left, bottom - top), float(cells[0, 0])))
        cells = cells[overlaps < 0.3 * np.minimum(areas, areas[0])]  # ears do not lie in ears
    return found
