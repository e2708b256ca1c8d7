"""The usual research script: a full Pillow decode, then Earmark's pipeline in plain PyTorch.

It has the same networks and weights, and borrows the geometry around them. It checks no photo's
quality or owner, and keeps its templates in memory, unprotected.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from earmark import Model
from earmark.networks.describer import DescriberGraph, DescriberNetwork
from earmark.networks.locator import LocatorGraph, LocatorNetwork
from earmark.recognition.aligning import align
from earmark.recognition.detections import main_ear
from earmark.recognition.locating import Locator
from earmark.recognition.matching import SHORTLIST
from earmark.recognition.scaling import ScaledPhoto
from earmark.training.export.graphs import stored_weights

_BATCH = 32


class Script:
    def __init__(self) -> None:
        self.bundle = bundle = Model.load().bundle
        network = LocatorGraph(LocatorNetwork(download=False)).eval()
        network.load_state_dict(stored_weights(bundle.locator.weights))
        self.locator = Locator(bundle.locator)
        self.locator._graph = lambda pixels: network(torch.tensor(pixels)).numpy()
        self.describer = DescriberGraph(DescriberNetwork(download=False)).eval()
        self.describer.load_state_dict(stored_weights(bundle.weights))
        self.match = GridMatcher(bundle.grid.rows, bundle.grid.columns)

    @torch.inference_mode()
    def enrol(self, pairs: Sequence[tuple[str, Path]], file: Path) -> None:
        views = [(name, view) for name, photo in pairs if (view := self._view(photo)) is not None]
        batches = torch.stack([view for _, view in views]).split(_BATCH)
        vectors, self.grids = map(torch.cat, zip(*map(self.describer, batches), strict=True))
        self.names, owners = np.unique([name for name, _ in views], return_inverse=True)
        self.owners = torch.tensor(owners)
        sums = torch.zeros(len(self.names), vectors.shape[1]).index_add(0, self.owners, vectors)
        self.means = F.normalize(sums)
        torch.save([self.owners, self.means, self.grids], file)

    @torch.inference_mode()
    def identify(self, photo: Path) -> str | None:
        """The best person, however low their score."""
        if (view := self._view(photo)) is None:
            return None
        [vector], [grid] = self.describer(view[None])
        cosines = self.means @ vector
        chosen = torch.isin(self.owners, cosines.topk(min(SHORTLIST, len(cosines))).indices)
        owners, share = self.owners[chosen], self.bundle.grid.vector_share
        scores = torch.lerp(self.match(grid, self.grids[chosen]), cosines[owners], share)
        return str(self.names[owners[scores.argmax()]])

    def _view(self, photo: Path) -> Tensor | None:
        image = ScaledPhoto(ImageOps.exif_transpose(Image.open(photo)).convert("RGB"))
        if not (ears := self.locator.nearest(image)):
            return None
        frame, size = np.array(main_ear(ears)[0].frame), (self.bundle.width, self.bundle.height)
        return torch.tensor(align(image.photo, frame, size))


class GridMatcher:
    """Anchors find their twins nearby. A warp is fitted, and every other cell is compared."""

    def __init__(self, rows: int, columns: int) -> None:
        self.size = torch.tensor([columns, rows])
        self.places = (
            torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1).float()
        )
        x, y = ((self.places + 0.5) / self.size * 2 - 1).T
        self.terms = torch.stack([x**0, x, y, x * x, x * y, y * y], 1)
        self.anchors, self.used = self.places.prod(1) % 2 == 1, self.places.sum(1) % 2 == 0
        self.too_far = torch.cdist(self.places[self.anchors], self.places) > 3.2

    def __call__(self, probe: Tensor, others: Tensor) -> Tensor:
        """Grids are (rows, columns, descriptor and weight), and `others` is a batch of them."""
        cells, anchors = probe.flatten(0, 1), self.anchors
        cosines = cells[anchors, :-1] @ others.flatten(1, 2)[..., :-1].mT
        best, twins = cosines.masked_fill_(self.too_far, -1).max(2)
        steps, terms = self.places[twins] - self.places[anchors], self.terms[anchors]
        sure, warps = best.clamp(min=0) ** 2 * cells[anchors, -1], torch.zeros(len(others), 6, 2)
        for tolerance in (2.0, 1.2, 0.8):
            misses = (terms @ warps - steps).square().sum(2)
            weighted = terms.T * (sure / (1 + misses / tolerance**2) ** 2)[:, None]
            warps = torch.linalg.solve(weighted @ terms + 0.1 * torch.eye(6), weighted @ steps)
        cells, used = cells[self.used], self.used
        warped = (self.places[used] + self.terms[used] @ warps) / (self.size - 1) * 2 - 1
        sampled = F.grid_sample(
            others.permute(0, 3, 1, 2), warped[:, None], padding_mode="border", align_corners=True
        )[:, :, 0].mT
        weights = sampled[..., -1] * cells[:, -1]
        cosines = (F.normalize(sampled[..., :-1], dim=2) * cells[:, :-1]).sum(2)
        return (cosines * weights).sum(1) / weights.sum(1).clamp(min=0.12 * len(cells))
