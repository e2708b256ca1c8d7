"""A backbone with a neck that projects its features to an embedding."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks.dynamic_conv import DynamicConv2d
from earmark.networks.pooling import GradualMaxPool

_IMAGENET = {"mean": timm.data.IMAGENET_DEFAULT_MEAN, "std": timm.data.IMAGENET_DEFAULT_STD}
_FAINTEST = 0.015  # contrast that is raised in full; fainter is mostly noise


def timm_backbone(name: str, size: tuple[int, int], *, pretrained: bool = False) -> nn.Module:
    config = timm.get_pretrained_cfg(name)
    # Transformers size their position tables when they are built.
    sizing: dict[str, Any] = {"img_size": size} if config and config.fixed_input_size else {}
    return timm.create_model(name, pretrained=pretrained, num_classes=0, **sizing)


class Embedder(nn.Module):
    """Maps RGB views in [0, 1], shaped (batch, 3, height, width), to raw embeddings.

    With no `dimensions` it has no neck, and the backbone's features are the embedding.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        backbone: nn.Module,
        size: tuple[int, int],
        dimensions: int | None,
        *,
        local_contrast: bool = False,
    ) -> None:
        super().__init__()
        self.backbone, self.size, self.local_contrast = backbone, size, local_contrast
        statistics = vars(backbone).get("pretrained_cfg", _IMAGENET)
        self.register_buffer("mean", torch.tensor(statistics["mean"]).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(statistics["std"]).view(3, 1, 1))
        with torch.no_grad():
            features = backbone.eval()(torch.zeros(1, 3, *size)).shape[1]
        self.dimensions = dimensions or features
        self.neck = nn.Sequential()
        if dimensions:
            self.neck = nn.Sequential(
                nn.BatchNorm1d(features),
                nn.Linear(features, dimensions, bias=False),
                nn.BatchNorm1d(dimensions),
            )
        self.train()

    def schedule(self, progress: float) -> None:
        """Prepare the layers that change over a training run for the share `progress` of it."""
        for module in self.modules():
            if isinstance(module, DynamicConv2d | GradualMaxPool):
                module.anneal(progress)

    def standardised(self, images: Tensor) -> Tensor:
        if not self.local_contrast:
            return (images - self.mean) / self.std
        reach, grey = self.size[0] // 12, images.float().mean(1, keepdim=True)
        detail = grey - _blurred(grey, reach)
        evened = detail / (_blurred(detail.square(), reach).sqrt() + _FAINTEST)
        return evened.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        embeddings: Tensor = self.neck(self.backbone(self.standardised(images)))
        return embeddings


def _blurred(images: Tensor, reach: int) -> Tensor:
    for x, y in (reach, 0), (0, reach):
        images = F.avg_pool2d(images, (2 * y + 1, 2 * x + 1), 1, (y, x), count_include_pad=False)
    return images
