"""Random changes of pose, light and quality, applied to a whole batch at once."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

_LUMA = (0.299, 0.587, 0.114)
_ALIGNED_SHARE = 0.4  # of each change of pose


def spoil(images: Tensor) -> Tensor:
    """Takes and returns float images in [0, 1]."""
    return _degrade(recolour(_occlude(images))).contiguous(memory_format=torch.channels_last)


def grid_of(size: Sequence[int], device: torch.device) -> Tensor:
    """The centres of an image's pixels, from −1 to 1, shaped (1, height, width, 2)."""
    return F.affine_grid(torch.eye(2, 3, device=device)[None], [1, 1, *size], align_corners=False)


def moved(grid: Tensor, maps: Tensor) -> Tensor:
    """One grid under each of several 2×3 affine maps. A product of so thin matrices is slower."""
    across, down, shift = maps[:, None, None].unbind(4)
    return shift + grid[..., :1] * across + grid[..., 1:] * down


def sample(images: Tensor, points: Tensor, padding: str = "border") -> Tensor:
    return F.grid_sample(images, points, padding_mode=padding, align_corners=False)


def spread(images: Tensor, limit: float, *shape: int) -> Tensor:
    """Uniform in ±limit, drawn anew for each image."""
    return (torch.rand(len(images), *shape, device=images.device) * 2 - 1) * limit


def chosen(images: Tensor, share: float) -> Tensor:
    return torch.rand(len(images), 1, 1, 1, device=images.device) < share


def poses(images: Tensor, size: tuple[int, int], *, aligned: bool = False) -> Tensor:
    """Where to sample each image so as to mirror, rotate, zoom, shear, shift and tilt it.

    Ears that are `aligned` are never mirrored, and move less.
    """
    x, y = grid_of(size, images.device).unbind(3)

    def draw(limit: float) -> Tensor:
        return spread(images, limit * (_ALIGNED_SHARE if aligned else 1), 1, 1)

    depth = 1 + draw(0.15) * x + draw(0.1) * y  # a turned head's near side looks larger
    zoom = (draw(0.22) - 0.03).exp() / depth
    x = (x + draw(0.1) * y) * zoom * draw(0.15).exp() * (1 if aligned else draw(1).sign())
    y = y * zoom
    angle, aspect = draw(math.radians(22)), size[0] / size[1]
    across = x * angle.cos() - y * angle.sin() * aspect + draw(0.12)
    down = x * angle.sin() / aspect + y * angle.cos() + draw(0.1)
    return torch.stack([across, down], dim=-1)


def _occlude(images: Tensor) -> Tensor:
    """Cover a patch with one colour, as hair, an earring or an earbud would."""

    def band(length: int) -> Tensor:
        places = torch.linspace(-1, 1, length, device=images.device)
        return (places - spread(images, 1, 1)).abs() < 0.3 + spread(images, 0.15, 1)

    patch = band(images.shape[2])[:, None, :, None] & band(images.shape[3])[:, None, None, :]
    colour = 0.4 + spread(images, 0.3, 1, 1, 1) + spread(images, 0.1, 3, 1, 1)
    return torch.where(patch & chosen(images, 0.25), colour, images)


def recolour(images: Tensor) -> Tensor:
    grey = (images * images.new_tensor(_LUMA).view(3, 1, 1)).sum(1, keepdim=True)
    saturation = (1 + spread(images, 0.4, 1, 1, 1)) * ~chosen(images, 0.2)
    images = grey + (images - grey) * saturation
    mean = grey.mean((2, 3), keepdim=True)
    images = mean + (images - mean) * (1 + spread(images, 0.3, 1, 1, 1))
    white_balance = 1 + spread(images, 0.08, 3, 1, 1) * (saturation > 0)
    return (images * white_balance * (spread(images, 0.4, 1, 1, 1) - 0.1).exp()).clamp(0, 1)


def _degrade(images: Tensor) -> Tensor:
    """Lower the resolution of some images, and add sensor noise to some."""
    scale = 0.25 + 0.35 * torch.rand(()).item()
    small = F.interpolate(images, scale_factor=scale, mode="bilinear", antialias=True)
    blurred = F.interpolate(small, size=images.shape[2:], mode="bilinear")
    images = torch.where(chosen(images, 0.2), blurred, images)
    noise = torch.randn_like(images[:, :1]) * spread(images, 0.04, 1, 1, 1)
    return (images + noise * chosen(images, 0.3)).clamp(0, 1)
