"""A timm backbone with a neck that projects its features to an embedding."""

from typing import Any

import timm
import torch
from torch import Tensor, nn


class Embedder(nn.Module):
    """Maps RGB images in [0, 1], shaped (batch, 3, height, width), to raw embeddings."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, backbone: str, size: tuple[int, int], dimensions: int, *, pretrained: bool = False
    ) -> None:
        super().__init__()
        config = timm.get_pretrained_cfg(backbone)
        # Transformers size their position tables when they are built.
        sizing: dict[str, Any] = {"img_size": size} if config and config.fixed_input_size else {}
        self.backbone = timm.create_model(backbone, pretrained=pretrained, num_classes=0, **sizing)
        statistics = vars(self.backbone)["pretrained_cfg"]
        self.register_buffer("mean", torch.tensor(statistics["mean"]).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(statistics["std"]).view(3, 1, 1))
        with torch.no_grad():
            features = self.backbone.eval()(torch.zeros(1, 3, *size)).shape[1]
        self.neck = nn.Sequential(
            nn.BatchNorm1d(features),
            nn.Linear(features, dimensions, bias=False),
            nn.BatchNorm1d(dimensions),
        )
        self.train()

    def standardised(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std

    def forward(self, images: Tensor) -> Tensor:
        embeddings: Tensor = self.neck(self.backbone(self.standardised(images)))
        return embeddings
