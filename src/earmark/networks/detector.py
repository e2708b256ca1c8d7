"""A small anchor-free ear detector: a score and a box for each cell of an 8-pixel grid."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks.templates import to_images

BACKBONE = "mobilenetv3_large_100.ra_in1k"
_WIDTH = 64


def _separable(channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, channels, 5, padding=2, groups=channels, bias=False),
        nn.Conv2d(channels, channels, 1, bias=False),
        nn.BatchNorm2d(channels),
        nn.ReLU(),
    )


def cell_centres(cells: int, device: torch.device) -> Tensor:
    """(cells², 2): x and y as shares of the image, row by row."""
    steps = (torch.arange(cells, device=device) + 0.5) / cells
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).flatten(0, 1)


class EarDetector(nn.Module):
    """Maps square RGB images in [0, 1] to logits (batch, cells) and corners (batch, cells, 4)."""

    def __init__(self, *, pretrained: bool = False) -> None:
        super().__init__()
        base: Any = timm.create_model(BACKBONE, pretrained=pretrained)
        # The last blocks hold over half the weights, and add little to finding one kind of thing.
        self.stages = nn.ModuleList(
            [
                nn.Sequential(base.conv_stem, base.bn1, *base.blocks[:3]),  # stride 8
                nn.Sequential(*base.blocks[3:5]),  # 16
                base.blocks[5][0],  # 32
            ]
        )
        self.lateral = nn.ModuleList(nn.Conv2d(width, _WIDTH, 1) for width in (40, 112, 160))
        self.blend = nn.ModuleList(
            nn.Sequential(*(_separable(_WIDTH) for _ in range(depth))) for depth in (2, 1, 2)
        )
        self.head = nn.Conv2d(_WIDTH, 5, 1)
        with torch.no_grad():
            self.head.weight.mul_(0.1)
            # Ears are rare, and their sides start a tenth of the image from the cell.
            self.get_parameter("head.bias").copy_(torch.tensor([-4.6, -2.3, -2.3, -2.3, -2.3]))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps = [(images - 0.45) / 0.225]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        merged = self.blend[2](self.lateral[2](maps[3]))
        for level in (1, 0):
            coarse = F.interpolate(merged, scale_factor=2.0)
            merged = self.blend[level](self.lateral[level](maps[level + 1]) + coarse)
        cells = self.head(merged).flatten(2).transpose(1, 2)
        reach, centres = (
            cells[..., 1:].clamp(max=1).exp(),
            cell_centres(merged.shape[2], cells.device),
        )
        return cells[..., 0], torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)


class BoxNetwork(nn.Module):
    """The graph that a bundle holds: uint8 pixels to scores in [0, 1] and corners."""

    def __init__(self, detector: EarDetector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, pixels: Tensor) -> Tensor:
        logits, corners = self.detector(to_images(pixels))
        return torch.cat([logits.sigmoid()[..., None], corners], -1)
