"""The usual research script: a full Pillow decode, the same networks in PyTorch, NumPy search."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from earmark.networks.detector import BoxNetwork, EarDetector
from earmark.recognition.detector import CROP_MARGIN
from earmark.training.inheritance import inherit, stored_weights
from earmark.training.reloading import reload


class Script:
    def __init__(self) -> None:
        bundled, detector = reload(None), EarDetector()
        self.bundle = bundled.model.bundle
        weights = stored_weights(self.bundle.detector.graph, "detector")
        inherit(detector, weights, torch.rand(2, 3, 256, 256))
        self.detector = BoxNetwork(detector).eval()
        self.embedder = bundled.templates

    @torch.inference_mode()
    def embed(self, photos: Sequence[Path]) -> np.ndarray:
        images = [ImageOps.exif_transpose(Image.open(photo)).convert("RGB") for photo in photos]
        squares = [image.resize((256, 256), Image.Resampling.BILINEAR) for image in images]
        crops, size = [], (self.bundle.width, self.bundle.height)
        for image, cells in zip(
            images, self.detector(torch.tensor(np.stack(squares))), strict=True
        ):
            corners = cells[cells[:, 0].argmax(), 1:].numpy().reshape(2, 2)
            window = corners + [[-1], [1]] * CROP_MARGIN * (corners[1] - corners[0])
            box = tuple((window.clip(0, 1) * image.size).ravel())
            crops.append(image.resize(size, Image.Resampling.BILINEAR, box))
        return self.embedder(torch.tensor(np.stack(crops))).numpy()

    def identify(self, photo: Path, templates: np.ndarray) -> np.ndarray:
        return np.argsort(-templates @ self.embed([photo])[0])[:5]

    def enrol(self, photos: Sequence[Path], file: Path) -> None:
        batches = [self.embed(photos[start : start + 32]) for start in range(0, len(photos), 32)]
        np.save(file, np.concatenate(batches))
