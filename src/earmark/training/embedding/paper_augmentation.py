"""The papers' augmentations. They name the changes but not their sizes, which are ours."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2.functional import equalize

from earmark.training.augmentation import chosen, grid_of, sample, spread


def augment(images: Tensor, size: tuple[int, int], paper: str) -> Tensor:
    """Takes and returns float images in [0, 1]. `paper` is cfdcnet, earnet or none."""
    if paper == "cfdcnet":
        images = sample(images, _turned(_crops(images, size), images), "zeros")
        images = images * (1 + spread(images, 0.3, 1, 1, 1))  # brightness
        mean = images.mean((1, 2, 3), keepdim=True)
        images = mean + (images - mean) * (1 + spread(images, 0.3, 1, 1, 1))  # contrast
    elif paper == "earnet":
        images = sample(images, _crops(images, size))
        images = torch.where(chosen(images, 0.5), equalize(images), images)
        images = images * (1.2 + spread(images, 0.2, 1, 1, 1))
    else:
        images = F.interpolate(images, size, mode="bilinear", antialias=True)
    return images.clamp(0, 1).contiguous(memory_format=torch.channels_last)


def _crops(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Where to sample 70 to 100% of each image's area, in nearly its own shape."""
    area, stretch = 0.85 + spread(images, 0.15, 1, 1, 1), spread(images, 0.14, 1, 1, 1).exp()
    sides = torch.cat([area * stretch, area / stretch], 3).sqrt().clamp(max=1)
    return grid_of(size, images.device) * sides + (1 - sides) * spread(images, 1, 1, 1, 2)


def _turned(points: Tensor, images: Tensor) -> Tensor:
    """Rotated by up to 15°, and scaled by up to a tenth."""
    x, y = (points * (1 + spread(images, 0.1, 1, 1, 1))).unbind(3)
    angle, aspect = spread(images, math.radians(15), 1, 1), points.shape[1] / points.shape[2]
    across = x * angle.cos() - y * angle.sin() * aspect
    return torch.stack([across, x * angle.sin() / aspect + y * angle.cos()], dim=-1)
