"""A trained backbone with a fitted projection in place of its neck."""

from typing import Any

import torch
from torch import Tensor, nn

from earmark.networks.embedder import Embedder


class Whitened(nn.Module):
    """A neck keeps only what tells the training people apart. Earlier features keep more."""

    centre: Tensor
    projection: Tensor

    def __init__(self, embedder: Embedder) -> None:
        super().__init__()
        self.embedder = embedder
        self.register_buffer("centre", torch.empty(0))
        self.register_buffer("projection", torch.empty(0))

    def features(self, images: Tensor) -> list[Tensor]:
        """The pooled output and, if timm offers them, the halves of the last two stages' maps."""
        backbone: Any = self.embedder.backbone
        images = self.embedder.standardised(images)
        if not hasattr(backbone, "forward_intermediates"):
            return [backbone(images)]
        last, stages = backbone.forward_intermediates(images, indices=2)
        halves = [
            half.mean((2, 3))
            for stage in stages
            for half in (
                stage[:, :, : (stage.shape[2] + 1) // 2],
                stage[:, :, stage.shape[2] // 2 :],
            )
        ]
        return [backbone.forward_head(last), torch.cat(halves, 1)]

    def forward(self, images: Tensor) -> Tensor:
        return (torch.cat(self.features(images), 1) - self.centre) @ self.projection
