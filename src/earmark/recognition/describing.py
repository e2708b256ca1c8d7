"""A bundle's networks at work: from a photo to its ear, and from that to a vector and a grid."""

import numpy as np
from numpy.typing import NDArray

from earmark.photos import PhotoSource
from earmark.recognition.box_detector import BoxDetector
from earmark.recognition.bundle import Bundle
from earmark.recognition.crops import Crop, Finder, align_ear, crop_ear
from earmark.recognition.detections import Detection
from earmark.recognition.grids import pack_grid
from earmark.recognition.locating import Locator
from earmark.recognition.runtime import Graph


class Describer:
    def __init__(self, bundle: Bundle, *, wide: bool = False) -> None:
        self._bundle, self._graph = bundle, Graph(bundle.embedder, bundle.weights, wide=wide)
        self.locator = Locator(bundle.locator, wide=wide) if bundle.locator else None
        detector = BoxDetector(bundle.detector, wide=wide) if bundle.detector else None
        self.find: Finder | None = self.locator or detector

    def crop(
        self, photo: PhotoSource, *, cropped: bool = False, at: Detection | None = None
    ) -> Crop:
        """`at` is an ear that was found already."""
        self._graph.load()
        size = self._bundle.height, self._bundle.width
        given: Finder | None = (lambda _: [at]) if at else None
        if self._bundle.grid and self.locator:
            find = self.locator.in_crop if cropped else self.locator
            return align_ear(photo, *size, given or find)
        return crop_ear(photo, *size, given or (None if cropped else self.find))

    def describe(self, pixels: NDArray[np.uint8]) -> tuple[NDArray[np.float32], bytes]:
        """The global vector, and the grid if the model makes one."""
        [vector], *cells = self._graph.outputs(pixels[None])
        return vector, pack_grid(cells[0]) if self._bundle.grid else b""
