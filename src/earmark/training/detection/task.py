"""The detector's loss."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import generalized_box_iou_loss

from earmark.networks.detector import EarDetector, cell_centres
from earmark.networks.templates import to_images
from earmark.training.augment import relight
from earmark.training.detection.scenes import Scenes
from earmark.training.trainer import Task

SCENES_AN_EPOCH = 4800
_CORE = 0.2  # cells within this share of an ear's sides from its centre answer for it


class Detection(Task):
    def __init__(
        self, detector: EarDetector, scenes: Scenes, examples: int = SCENES_AN_EPOCH
    ) -> None:
        super().__init__()
        self.detector, self.scenes, self.examples = detector, scenes, examples

    def forward(self, rows: Tensor, progress: float, device: torch.device) -> Tensor:
        rng = np.random.default_rng(torch.initial_seed())
        scenes = [self.scenes.draw(rng) for _ in rows]
        pixels = torch.from_numpy(np.stack([np.asarray(scene.image) for scene in scenes])).to(
            device
        )
        logits, corners = self.detector(relight(to_images(pixels)))
        centres = cell_centres(self.scenes.size // 8, device)
        ears = [corners.new_tensor(scene.ears / self.scenes.size) for scene in scenes]
        weights, background, targets = map(
            torch.stack, zip(*(_assign(own, centres) for own in ears), strict=True)
        )
        core = weights > 0
        # Focal loss: the many easy background cells count for little.
        scores = logits.sigmoid()
        missed = -(weights * (1 - scores) ** 2 * F.logsigmoid(logits)).sum()
        false = -(background * scores**2 * F.logsigmoid(-logits)).sum()
        misplaced = (weights[core] * generalized_box_iou_loss(corners[core], targets[core])).sum()
        loss: Tensor = (missed + 0.5 * false + misplaced) / weights.sum().clamp(min=1)
        return loss


def _assign(ears: Tensor, centres: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each cell: its weight as an ear's core, whether it is background, and its ear's box."""
    weights, targets = centres.new_zeros(len(centres)), centres.new_zeros(len(centres), 4)
    background = torch.ones_like(weights, dtype=torch.bool)
    for ear in ears:
        distances = ((centres - (ear[:2] + ear[2:]) / 2) / (ear[2:] - ear[:2])).abs().amax(1)
        core = distances <= distances.min().clamp(min=_CORE)
        # A large ear has many cells, but must not drown the small ones.
        weights[core], targets[core] = core.sum().float().rsqrt(), ear
        background &= ~core & (distances > 0.4)  # the ring between is neither
    return weights, background, targets
