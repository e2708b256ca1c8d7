"""Finds which way an ear faces and how it lies in its crop, so that all ears are seen alike."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

THUMBNAIL = (48, 32)
VIEW = (0.85, 1.0)  # the part of an average crop that the ear fills: across, and down


def grid_of(size: tuple[int, int], device: torch.device) -> Tensor:
    """(1, height, width, 2): each pixel's x and y, from −1 to 1."""
    down, across = (torch.linspace(-1, 1, length, device=device) for length in size)
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), -1)[None]


def placed(points: Tensor, frames: Tensor) -> Tensor:
    """Points (batch or 1, rows, columns, 2) through affine frames (batch, 2, 3)."""
    return points @ frames[:, None, :, :2].mT + frames[:, None, None, :, 2]


def sample(images: Tensor, points: Tensor) -> Tensor:
    return F.grid_sample(images, points, padding_mode="border", align_corners=True)


def _block(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class Aligner(nn.Module):
    """Maps RGB crops in [0, 1] to frames: affine maps from a standard view into each crop."""

    def __init__(self) -> None:
        super().__init__()
        shapes = [(3, 24, 2), (24, 48, 2), (48, 48, 1), (48, 96, 2), (96, 96, 1)]
        self.layers = nn.Sequential(
            *(_block(*shape) for shape in shapes),
            nn.Conv2d(96, 192, (THUMBNAIL[0] // 8, THUMBNAIL[1] // 8)),
            nn.ReLU(),
            nn.Conv2d(192, 7, 1),
        )

    def guess(self, thumbnails: Tensor) -> tuple[Tensor, Tensor]:
        """The logit that each ear faces the standard way, and its frame if it does."""
        centred = thumbnails - thumbnails.mean((2, 3), keepdim=True)
        contrast = centred.square().mean((1, 2, 3), keepdim=True).sqrt()
        output = self.layers(centred / (contrast + 0.02)).flatten(1)
        unmoved = torch.eye(2, 3, device=output.device)
        return output[:, 0], unmoved + 0.3 * output[:, 1:].reshape(-1, 2, 3)

    def either_way(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The frames for the side that each ear likelier faces, and those for the other."""
        thumbnails = F.interpolate(F.avg_pool2d(images, 2), THUMBNAIL, mode="bilinear")
        logits, frames = self.guess(torch.cat([thumbnails, thumbnails.flip(3)]))
        logits, frames = logits.view(2, -1, 1, 1), frames.view(2, -1, 2, 3)
        frames = frames * frames.new_tensor([*VIEW, 1])
        own, mirrored = frames[0], frames[1] * frames.new_tensor([[-1], [1]])
        facing = logits[0] >= logits[1]
        return torch.where(facing, own, mirrored), torch.where(facing, mirrored, own)

    def forward(self, images: Tensor) -> Tensor:
        return self.either_way(images)[0]
