"""What poor photos do to a picture. Each takes and returns float images in [0, 1]."""

import torch
from torch import Tensor
from torch.nn import functional as F

from earmark.training.augmentation import chosen, grid_of, spread


def uneven_light(images: Tensor) -> Tensor:
    """Shadows that fall across the picture, and another tone curve."""
    blotches = torch.randn(len(images), 1, 4, 3, device=images.device) * spread(
        images, 0.3, 1, 1, 1
    )
    light = F.interpolate(blotches, images.shape[2:], mode="bilinear", align_corners=True)
    exposure = (light + spread(images, 0.3, 1, 1, 1) - 0.15).exp()
    return (images * exposure).clamp(1e-3, 1) ** spread(images, 0.35, 1, 1, 1).exp()


def cover(images: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Hide an oval or a bar in some images. Also returns 1 where they are still bare."""
    x, y = grid_of(images.shape[2:], images.device).unbind(3)
    # Half of them are hidden in the same place, so that a shared cover is no likeness.
    shapes = torch.where(
        chosen(images, 0.5)[:, 0], spread(images, 1, 6, 1), spread(images, 1, 6, 1)[:1]
    )
    across, down, width, height, slant, shade = shapes[..., None].unbind(1)
    x, y = x - 0.5 * across, y - 0.7 * down
    inside = ((x + slant * y) / (0.35 * width.exp())) ** 2 + (y / (0.22 * height.exp())) ** 2 < 1
    hidden = inside[:, None] & chosen(images, share)
    fill = (0.5 + 0.6 * shade[:, None] + 0.1 * images.flip(2)).clamp(0, 1)
    return torch.where(hidden, fill, images), (~hidden).float()


def cut_out(images: Tensor, inside: Tensor) -> Tensor:
    """What lies outside a photo takes its mean colour, as in `aligning.cut`."""
    mean = (images * inside).sum((2, 3), keepdim=True) / (inside.sum((2, 3), keepdim=True) + 1)
    return torch.lerp(mean, images, inside)


def degrade(images: Tensor, blurred: float, lowest: float) -> Tensor:
    """Lower the resolution of some images, to as little as `lowest`, and add noise to some."""
    images = images.clone()
    groups = (torch.rand(len(images), device=images.device) / blurred * 3).long()
    for group in range(3):
        if len(some := images[groups == group]):
            scale = lowest ** (0.3 + 0.7 * (group + torch.rand(()).item()) / 3)
            small = F.interpolate(some, scale_factor=scale, mode="bilinear", antialias=True)
            small = small + torch.randn_like(small[:, :1]) * spread(small, 0.17, 1, 1, 1) ** 2
            mode = "bicubic" if torch.rand(()) < 0.5 else "bilinear"
            images[groups == group] = F.interpolate(small, images.shape[2:], mode=mode)
    noise = 0.06 * spread(images, 1, 1, 1, 1) ** 6 * torch.randn_like(images[:, :1])
    return (images + noise).clamp(0, 1).contiguous(memory_format=torch.channels_last)
