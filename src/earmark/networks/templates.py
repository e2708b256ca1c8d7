"""The graph that a model bundle holds."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks.embedder import Embedder
from earmark.networks.whitened import Whitened


def to_images(crops: Tensor) -> Tensor:
    """uint8 (batch, height, width, 3) to float (batch, 3, height, width) in [0, 1]."""
    return crops.permute(0, 3, 1, 2).float() / 255


class TemplateNetwork(nn.Module):
    """Maps uint8 crops to unit templates that are the same for a left and a right ear."""

    def __init__(self, embedder: Embedder | Whitened) -> None:
        super().__init__()
        self.embedder = embedder

    def forward(self, crops: Tensor) -> Tensor:
        images = to_images(crops)
        embeddings = F.normalize(self.embedder(torch.cat([images, images.flip(3)])))
        return F.normalize(embeddings.view(2, -1, embeddings.shape[1]).sum(0))
