"""A bundle's networks at work: from a photo to its ear, and from that to a vector and a grid."""

from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import NDArray

from earmark.errors import NoEarError
from earmark.photos import PhotoSource
from earmark.recognition import screening
from earmark.recognition.box_detector import BoxDetector
from earmark.recognition.bundle import SHIPPED, Bundle, LocatorPart
from earmark.recognition.crops import Crop, Finder, align_ear, crop_ear
from earmark.recognition.detections import Detection
from earmark.recognition.grids import pack_grid
from earmark.recognition.locating import Locator
from earmark.recognition.quality import MOST_FLAW
from earmark.recognition.runtime import Graph


class Describer:
    def __init__(self, bundle: Bundle, *, wide: bool = False) -> None:
        self._bundle, self._graph = bundle, Graph(bundle.embedder, bundle.weights, wide=wide)
        self._wide = wide

    @cached_property
    def locator(self) -> Locator:
        """A model with none borrows one. Format 1's detectors were for research use already."""
        shipped = "bundled" if self._bundle.detector else "open"
        return Locator(self._bundle.locator or _shipped_locator(shipped), wide=self._wide)

    @cached_property
    def find(self) -> Finder | None:
        """None if the model takes ear crops only."""
        if detector := self._bundle.detector:
            return partial(screening.in_photo, self.locator, BoxDetector(detector, wide=self._wide))
        return self.locator if self._bundle.locator else None

    def crop(
        self, photo: PhotoSource, *, cropped: bool = False, at: Detection | None = None
    ) -> Crop:
        """`at` is an ear that was found already."""
        self._graph.load()
        size = self._bundle.height, self._bundle.width
        nearest = self.locator.nearest if self._bundle.locator else self.find
        find: Finder | None = (lambda _: [at]) if at else None if cropped else nearest
        if self._bundle.grid:
            return align_ear(photo, *size, find or self.locator.in_crop)
        crop = crop_ear(photo, *size, find or partial(screening.in_crop, self.locator))
        if crop.quality.flaw > MOST_FLAW:
            cause = "the ear is not clear enough for this model; uncover it, and light it evenly"
            raise NoEarError(crop.photo, cause, "covered")
        return crop

    def describe(self, crop: Crop) -> tuple[NDArray[np.float32], bytes]:
        """The global vector, and the grid if the model makes one."""
        [vector], *cells = self._graph.outputs(crop.pixels[None])
        if not self._bundle.grid:
            return vector, b""
        cells[0][..., -1] *= crop.quality.clearness
        return vector, pack_grid(cells[0])


@cache
def _shipped_locator(name: str) -> LocatorPart:
    part = Bundle.unpack(SHIPPED[name].read_bytes()).locator
    assert part
    return part
