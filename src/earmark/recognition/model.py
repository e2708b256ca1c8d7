"""A loaded model: photos in, templates out."""

import io
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from earmark.errors import InputError, ModelError, PhotoError
from earmark.photos import PhotoSource, as_photos, load_photo
from earmark.recognition.bundle import MAX_BUNDLE_BYTES, Bundle
from earmark.recognition.crops import SPARE, crop_ear
from earmark.recognition.detector import Box, Detection, Detector
from earmark.recognition.matching import Matcher
from earmark.recognition.runtime import Graph
from earmark.recognition.templates import Side, Template, quantise

BUNDLED_MODEL = Path(__file__).with_name("bundled.earmark")
_AHEAD = 16
_WORKERS = min(8, os.cpu_count() or 1)  # each may hold a whole 80-megapixel photo


@dataclass(frozen=True)
class Ear:
    photo: str
    box: Box
    alone: bool  # no other person's ear could be meant
    sharpness: float
    vector: NDArray[np.float32]
    pixels: NDArray[np.uint8]  # the ear and its margins
    grid: bytes = b""
    side: Side | None = None

    @property
    def template(self) -> Template:
        return Template(quantise(self.vector[None])[0], self.grid, self.side)

    def crop(self) -> bytes:
        """The ear alone, as a small JPEG that any model takes with `cropped=True`."""
        file = io.BytesIO()
        Image.fromarray(self.pixels).save(file, "JPEG", quality=88)
        return file.getvalue()


class _Networks(NamedTuple):
    embed: Graph
    detect: Detector | None

    @classmethod
    def of(cls, bundle: Bundle, wide: bool) -> Self:
        detector = Detector(bundle.detector, wide=wide) if bundle.detector else None
        return cls(Graph(bundle.embedder, wide=wide), detector)


class Model:
    """A model bundle. Its identity is `sha256`, the hash of its file's `content`."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.bundle = Bundle.unpack(content)
        self._narrow, self._wide = (_Networks.of(self.bundle, wide) for wide in (False, True))
        self.embed_crops, self.detector = self._narrow
        self._in_hand: set[object] = set()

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

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.bundle.calibration)

    def detect(self, photo: PhotoSource) -> list[Detection]:
        """Every ear in the photo, best first."""
        side = SPARE * max(self.bundle.height, self.bundle.width)
        with self._networks(lone=True) as (_, detect):
            if detect is None:
                raise ModelError("this model has no detector; it takes ear crops only")
            return detect(load_photo(photo, shortest_side=side))

    def embed(
        self, photos: PhotoSource | Iterable[PhotoSource], *, cropped: bool = False
    ) -> NDArray[np.float32]:
        """One unit row per photo. A bad photo raises `PhotoError`.

        `cropped` says that the photos are ear crops already, so that no ear is sought in them.
        """
        templates = [ear.vector for ear in self.ears(photos, cropped=cropped)]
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
        total = np.sum([ear.vector for ear in ears], axis=0)
        return replace(ears[0], vector=total / np.linalg.norm(total))

    def try_ears(
        self, photos: Iterable[PhotoSource], *, cropped: bool = False
    ) -> Iterator[Ear | PhotoError]:
        """One entry per photo, in order; a bad photo gives its error."""
        if isinstance(photos, list) and len(photos) == 1:
            yield self._try_ear(photos[0], cropped, lone=True)
            return
        # A photo to a thread, as its maps then stay in one core's cache, which a batch's do not.
        with ThreadPoolExecutor(_WORKERS) as pool:
            ahead: deque[Future[Ear | PhotoError]] = deque()
            for photo in photos:
                ahead.append(pool.submit(self._try_ear, photo, cropped, lone=False))
                if len(ahead) > _AHEAD:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    def _try_ear(self, photo: PhotoSource, cropped: bool, *, lone: bool) -> Ear | PhotoError:
        size = self.bundle.height, self.bundle.width
        with self._networks(lone=lone) as (embed, detect):
            embed.load()
            try:
                crop = crop_ear(photo, *size, None if cropped else detect)
            except PhotoError as error:
                return error
            [template] = embed(crop.pixels[None])
        return Ear(crop.photo, crop.box, crop.alone, crop.sharpness, template, crop.pixels)

    @contextmanager
    def _networks(self, *, lone: bool) -> Iterator[_Networks]:
        """A lone photo gets every core, unless other threads have photos in hand."""
        self._in_hand.add(ticket := object())
        try:
            yield self._wide if lone and len(self._in_hand) == 1 else self._narrow
        finally:
            self._in_hand.remove(ticket)
