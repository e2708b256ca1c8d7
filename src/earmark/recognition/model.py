"""A loaded model: photos in, templates out."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from earmark.anatomy import Side
from earmark.errors import ModelError, PhotoError
from earmark.photos import PhotoSource, as_photos
from earmark.recognition.bundle import MAX_BUNDLE_BYTES, SHIPPED, Bundle
from earmark.recognition.cores import cores
from earmark.recognition.describing import Describer
from earmark.recognition.detections import Box, Detection
from earmark.recognition.matching import Matcher
from earmark.recognition.quality import (
    SHAKEN_FLAW,
    certainty,
    is_shaken,
    soft_flaw,
    steadiness,
    without_blur,
)
from earmark.recognition.scaling import ScaledPhoto
from earmark.recognition.templates import Template, quantise

_AHEAD = 16
_MOST_WORKERS = 8  # each may hold a whole large photo


@dataclass(frozen=True)
class Ear:
    photo: str
    box: Box
    alone: bool  # no other person's ear could be meant
    sharpness: float
    vector: NDArray[np.float32] = field(repr=False)
    jpeg: bytes = field(repr=False)
    grid: bytes = field(default=b"", repr=False)
    side: Side | None = None
    flaw: float = 0  # see `Quality.flaw`
    turn: float | None = None  # as a `Detection`'s
    brightness: float = 128  # the mean level of its view
    certainty: float = 1  # that it is an ear
    steadiness: float = 1  # with a grid, judged only with `keep`, as only enrolment asks
    shading: float = 1  # see `Quality.shading`; judged only with `keep`

    @property
    def shaken(self) -> bool:
        return is_shaken(self.steadiness)

    @property
    def obscured(self) -> float:
        """The part of its flaw that comes from cover and exposure, and not from blur."""
        return without_blur(self.flaw, self.sharpness)

    @property
    def template(self) -> Template:
        flaw = max(self.flaw, SHAKEN_FLAW * self.shaken)
        soft = 0 if self.grid else soft_flaw(self.sharpness, self.steadiness)
        return Template(quantise(self.vector[None])[0], self.grid, self.side, flaw, soft)

    def crop(self) -> bytes:
        """The ear alone, as a small JPEG that any model takes with `cropped=True`."""
        return self.jpeg


class Model:
    """A model bundle. Its identity is `sha256`, the hash of its file's `content`."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.bundle = Bundle.unpack(content)
        self.matcher = Matcher(self.bundle.calibration, self.bundle.grid)
        self.describer, self._wide = (Describer(self.bundle, wide=wide) for wide in (False, True))
        self._in_hand: set[object] = set()

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Read a file made by `earmark train`, or one in the package: `bundled` or `open`."""
        file = SHIPPED.get(os.fspath(path or "bundled")) or Path(path or "")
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
        finder = self.bundle.locator or self.bundle.detector
        return self.bundle.card + (f"\n{finder.card}" if finder else "")

    @property
    def dimensions(self) -> int:
        return self.bundle.dimensions

    def detect(self, photo: PhotoSource) -> list[Detection]:
        """Every ear in the photo, best first."""
        with self._describer(lone=True) as describer:
            if describer.find is None:
                raise ModelError("this model has no locator; it takes ear crops only")
            return describer.find(ScaledPhoto(photo))

    def embed(
        self, photos: PhotoSource | Iterable[PhotoSource], *, cropped: bool = False
    ) -> NDArray[np.float32]:
        """The global vectors: one unit row per photo. A bad photo raises `PhotoError`.

        `cropped` says that the photos are ear crops already, so that no ear is sought in them.
        """
        vectors = [ear.vector for ear in self.ears(photos, cropped=cropped)]
        return np.array(vectors, np.float32).reshape(-1, self.dimensions)

    def ears(
        self, photos: PhotoSource | Iterable[PhotoSource], *, cropped: bool = False
    ) -> Iterator[Ear]:
        for ear in self.try_ears(as_photos(photos), cropped=cropped):
            if isinstance(ear, PhotoError):
                raise ear
            yield ear

    def try_ears(
        self, photos: Iterable[PhotoSource], *, cropped: bool = False, keep: bool = True
    ) -> Iterator[Ear | PhotoError]:
        """One entry per photo, in order; a bad photo gives its error.

        Without `keep`, which saves time in a search, the ears' `crop()` is empty.
        """
        rest = iter(photos)
        if len(first := list(islice(rest, 2))) == 1:
            yield self._try_ear(first[0], cropped, keep, lone=True)
            return
        # A photo to a thread, as its maps then stay in one core's cache, which a batch's do not.
        with ThreadPoolExecutor(min(cores(), _MOST_WORKERS)) as pool:
            ahead: deque[Future[Ear | PhotoError]] = deque()
            for photo in chain(first, rest):
                ahead.append(pool.submit(self._try_ear, photo, cropped, keep, lone=False))
                if len(ahead) > _AHEAD:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    def ear_at(self, photo: PhotoSource, at: Detection) -> Ear | PhotoError:
        """Describe an ear that was found already, on the caller's thread."""
        return self._try_ear(photo, False, True, lone=False, at=at)

    def _try_ear(
        self,
        photo: PhotoSource,
        cropped: bool,
        keep: bool,
        *,
        lone: bool,
        at: Detection | None = None,
    ) -> Ear | PhotoError:
        with self._describer(lone=lone) as describer:
            try:
                crop = describer.crop(photo, cropped=cropped, at=at)
            except PhotoError as error:
                return error.with_traceback(None)  # whose frames hold the decoded photo
            vector, grid = describer.describe(crop)
        facts = crop.photo, crop.ear.box, crop.alone, crop.sharpness
        # With no grid, a person's two ears share one row of the index, as in release 0.2.
        side = crop.ear.side if grid else None
        brightness = float(crop.pixels[::4, ::4].mean())
        return Ear(
            *facts,
            vector,
            crop.jpeg() if keep else b"",
            grid,
            side,
            crop.quality.flaw,
            crop.ear.turn,
            brightness,
            certainty(crop.ear),
            steadiness(crop.pixels) if keep or not grid else 1,
            crop.quality.shading if keep else 1,
        )

    @contextmanager
    def _describer(self, *, lone: bool) -> Iterator[Describer]:
        """A lone photo gets every core, unless other threads have photos in hand."""
        self._in_hand.add(ticket := object())
        try:
            yield self._wide if lone and len(self._in_hand) == 1 else self.describer
        finally:
            self._in_hand.remove(ticket)
