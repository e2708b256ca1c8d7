"""A loaded model: photos in, templates out."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from earmark.errors import InputError, ModelError, PhotoError
from earmark.photos import PhotoSource, as_photos, load_photo
from earmark.recognition.bundle import MAX_BUNDLE_BYTES, Bundle
from earmark.recognition.crops import SPARE, crop_ear
from earmark.recognition.detector import Box, Detection, Detector
from earmark.recognition.runtime import Graph

BUNDLED_MODEL = Path(__file__).with_name("bundled.earmark")
_AHEAD = 16
_WORKERS = min(8, os.cpu_count() or 1)  # each may hold a whole 80-megapixel photo


@dataclass(frozen=True)
class Ear:
    photo: str
    box: Box
    alone: bool  # no other person's ear could be meant
    sharpness: float
    template: NDArray[np.float32]


class Model:
    """A model bundle. Its identity is `sha256`, the hash of its file's `content`."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.bundle = Bundle.unpack(content)
        self.embed_crops = Graph(self.bundle.embedder)
        self.detector = Detector(self.bundle.detector) if self.bundle.detector else None

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Read a bundle made by `earmark train`, or by default the one in the package."""
        file = BUNDLED_MODEL if path is None else Path(path)
        try:
            if file.stat().st_size > MAX_BUNDLE_BYTES:
                raise ModelError(f"the file is over the limit of {MAX_BUNDLE_BYTES // 10**6} MB")
            return cls(file.read_bytes())
        except (OSError, ModelError) as error:
            raise ModelError(f"{file}: {getattr(error, 'strerror', error)}") from error

    @cached_property
    def sha256(self) -> str:
        return sha256(self.content).hexdigest()

    @property
    def card(self) -> str:
        detector = self.bundle.detector
        return self.bundle.card + (f"\n{detector.card}" if detector else "")

    @property
    def dimensions(self) -> int:
        return self.bundle.dimensions

    def detect(self, photo: PhotoSource) -> list[Detection]:
        """Every ear in the photo, best first."""
        if self.detector is None:
            raise ModelError("this model has no detector; it takes ear crops only")
        side = SPARE * max(self.bundle.height, self.bundle.width)
        return self.detector(load_photo(photo, shortest_side=side))

    def embed(
        self, photos: PhotoSource | Iterable[PhotoSource], *, cropped: bool = False
    ) -> NDArray[np.float32]:
        """One unit row per photo. A bad photo raises `PhotoError`.

        `cropped` says that the photos are ear crops already, so that no ear is sought in them.
        """
        templates = [ear.template for ear in self.ears(photos, cropped=cropped)]
        return np.array(templates, np.float32).reshape(-1, self.dimensions)

    def ears(
        self, photos: PhotoSource | Iterable[PhotoSource], *, cropped: bool = False
    ) -> Iterator[Ear]:
        for ear in self.try_ears(as_photos(photos), cropped=cropped):
            if isinstance(ear, PhotoError):
                raise ear
            yield ear

    def fused(self, photos: PhotoSource | Iterable[PhotoSource], *, cropped: bool = False) -> Ear:
        """The first photo's ear, with the mean template of them all. They show one person."""
        if not (ears := list(self.ears(photos, cropped=cropped))):
            raise InputError("at least one photo is needed")
        total = np.sum([ear.template for ear in ears], axis=0)
        return replace(ears[0], template=total / np.linalg.norm(total))

    def try_ears(
        self, photos: Iterable[PhotoSource], *, cropped: bool = False
    ) -> Iterator[Ear | PhotoError]:
        """One entry per photo, in order; a bad photo gives its error."""
        self.embed_crops.load()
        ear = partial(self._try_ear, None if cropped else self.detector)
        if isinstance(photos, list) and len(photos) == 1:
            yield ear(photos[0])
            return
        # A photo to a thread, as its maps then stay in one core's cache, which a batch's do not.
        with ThreadPoolExecutor(_WORKERS) as pool:
            ahead: deque[Future[Ear | PhotoError]] = deque()
            for photo in photos:
                ahead.append(pool.submit(ear, photo))
                if len(ahead) > _AHEAD:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    def _try_ear(self, detect: Detector | None, photo: PhotoSource) -> Ear | PhotoError:
        try:
            crop = crop_ear(photo, self.bundle.height, self.bundle.width, detect)
        except PhotoError as error:
            return error
        [template] = self.embed_crops(crop.pixels[None])
        return Ear(crop.photo, crop.box, crop.alone, crop.sharpness, template)
