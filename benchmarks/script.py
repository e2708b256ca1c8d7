"""The usual research script: a full Pillow decode, the same networks in PyTorch, NumPy search.

It borrows Earmark's geometry and grid matching, so that only the rest differs.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from earmark import Model
from earmark.networks.describer import DescriberGraph, DescriberNetwork
from earmark.networks.locator import LocatorGraph, LocatorNetwork
from earmark.recognition.crops import align_ear
from earmark.recognition.grids import pack_grid
from earmark.recognition.locating import Locator
from earmark.training.export.graphs import stored_weights


class Script:
    def __init__(self) -> None:
        self.model = Model.load()
        bundle, network = self.model.bundle, LocatorGraph(LocatorNetwork(download=False)).eval()
        network.load_state_dict(stored_weights(bundle.locator.weights))
        self.locator = Locator(bundle.locator)
        self.locator._graph = lambda pixels: network(torch.tensor(pixels)).numpy()
        self.describer = DescriberGraph(DescriberNetwork(download=False)).eval()
        self.describer.load_state_dict(stored_weights(bundle.weights))

    @torch.inference_mode()
    def describe(self, photos: Sequence[Path]) -> tuple[np.ndarray, list[bytes]]:
        images = [ImageOps.exif_transpose(Image.open(photo)).convert("RGB") for photo in photos]
        size = self.model.bundle.height, self.model.bundle.width
        views = [align_ear(image, *size, self.locator).pixels for image in images]
        vectors, grids = self.describer(torch.tensor(np.stack(views)))
        return vectors.numpy(), list(map(pack_grid, grids.numpy()))

    def identify(self, photo: Path, vectors: np.ndarray, grids: list[bytes]) -> int:
        [vector], [grid] = self.describe([photo])
        shortlist = np.argsort(-vectors @ vector)[:21]
        return shortlist[self.model.matcher.likeness(grid, [grids[n] for n in shortlist]).argmax()]

    def enrol(self, photos: Sequence[Path], file: Path) -> None:
        batches = [self.describe(photos[start : start + 32]) for start in range(0, len(photos), 32)]
        grids = b"".join(grid for _, own in batches for grid in own)
        np.savez(file, np.concatenate([own for own, _ in batches]), np.frombuffer(grids, np.int8))
