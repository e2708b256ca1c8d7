"""A loaded model: photos in, templates out."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from earmark.errors import ModelError, PhotoError
from earmark.photos import PhotoSource, as_photos
from earmark.recognition.bundle import MAX_BUNDLE_BYTES, Bundle
from earmark.recognition.crops import Box, Crop, crop_ear

if TYPE_CHECKING:
    import onnxruntime

# ONNX Runtime reports to its maker unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

BUNDLED_MODEL = Path(__file__).with_name("bundled.earmark")
_BATCH = 8
_DECODERS = min(4, os.cpu_count() or 1)  # each may hold a whole 80-megapixel photo


@dataclass(frozen=True)
class Ear:
    photo: str
    box: Box
    template: NDArray[np.float32]


class Model:
    """A model bundle. Its identity is `sha256`, the hash of its file's `content`."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.bundle = Bundle.unpack(content)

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
        return self.bundle.card

    @property
    def dimensions(self) -> int:
        return self.bundle.dimensions

    def embed(self, photos: PhotoSource | Iterable[PhotoSource]) -> NDArray[np.float32]:
        """One unit row per photo. A bad photo raises `PhotoError`."""
        templates = [ear.template for ear in self.ears(photos)]
        return np.array(templates, np.float32).reshape(-1, self.dimensions)

    def ears(self, photos: PhotoSource | Iterable[PhotoSource]) -> Iterator[Ear]:
        for ear in self.try_ears(as_photos(photos)):
            if isinstance(ear, PhotoError):
                raise ear
            yield ear

    def try_ears(self, photos: Iterable[PhotoSource]) -> Iterator[Ear | PhotoError]:
        """One entry per photo, in order; a bad photo gives its error."""
        waiting = iter(photos)
        with ThreadPoolExecutor(_DECODERS) as pool:
            # The next batch decodes while the network runs on this one.
            decoding = pool.map(self._try_crop, islice(waiting, _BATCH))
            while batch := list(decoding):
                decoding = pool.map(self._try_crop, islice(waiting, _BATCH))
                pixels = [crop.pixels for crop in batch if isinstance(crop, Crop)]
                templates = iter(self.embed_crops(np.stack(pixels)) if pixels else ())
                for crop in batch:
                    if isinstance(crop, Crop):
                        yield Ear(crop.photo, crop.box, next(templates))
                    else:
                        yield crop

    def embed_crops(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Run the network on crops shaped (batch, height, width, 3)."""
        try:
            templates: NDArray[np.float32] = self._session.run(None, {"crops": pixels})[0]
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ModelError(f"the model's network does not run ({error})") from error
        return templates

    def _try_crop(self, photo: PhotoSource) -> Crop | PhotoError:
        try:
            return crop_ear(photo, self.bundle.height, self.bundle.width)
        except PhotoError as error:
            return error

    @cached_property
    def _session(self) -> "onnxruntime.InferenceSession":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Spinning threads would take the cores that decode the next photos.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = ["CPUExecutionProvider"]
        return onnxruntime.InferenceSession(self.bundle.embedder, options, providers=providers)
