"""Random changes of pose, light and quality, applied to a whole batch at once."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from earmark.networks.aligner import grid_of

_LUMA = (0.299, 0.587, 0.114)


def spoil(images: Tensor) -> Tensor:
    """Takes and returns float images in [0, 1]."""
    return relight(_occlude(images))


def relight(images: Tensor) -> Tensor:
    """The changes that leave everything where it is."""
    return _degrade(recolour(images)).contiguous(memory_format=torch.channels_last)


def _spread(images: Tensor, limit: float, *shape: int) -> Tensor:
    """Uniform in ±limit, drawn anew for each image."""
    return (torch.rand(len(images), *shape, device=images.device) * 2 - 1) * limit


def _chosen(images: Tensor, share: float) -> Tensor:
    return torch.rand(len(images), 1, 1, 1, device=images.device) < share


def poses(images: Tensor, size: tuple[int, int], *, aligned: bool) -> Tensor:
    """Where to sample each image so as to mirror, rotate, zoom, shear, shift and tilt it."""
    x, y = grid_of(size, images.device).unbind(3)

    def draw(limit: float) -> Tensor:
        return _spread(images, limit, 1, 1)

    def slip(limit: float) -> Tensor:
        """Of a kind that an aligner mostly undoes."""
        return draw(0.45 * limit if aligned else limit)

    depth = 1 + draw(0.15) * x + draw(0.1) * y  # a turned head's near side looks larger
    if aligned:  # and its ear's hollow slides past the rim, which no frame can undo
        x = x + draw(0.14) * (1 - x**2) * (1 - y**2 / 2)
    zoom = (slip(0.22) - 0.03).exp() / depth
    x = (x + slip(0.1) * y) * zoom * slip(0.15).exp() * draw(1).sign()
    y = y * zoom
    angle, aspect = slip(math.radians(22)), size[0] / size[1]
    across = x * angle.cos() - y * angle.sin() * aspect + slip(0.12)
    down = x * angle.sin() / aspect + y * angle.cos() + slip(0.1)
    return torch.stack([across, down], dim=-1)


def _occlude(images: Tensor) -> Tensor:
    """Cover a patch with one colour, as hair, an earring or an earbud would."""

    def band(length: int) -> Tensor:
        places = torch.linspace(-1, 1, length, device=images.device)
        return (places - _spread(images, 1, 1)).abs() < 0.3 + _spread(images, 0.15, 1)

    patch = band(images.shape[2])[:, None, :, None] & band(images.shape[3])[:, None, None, :]
    colour = 0.4 + _spread(images, 0.3, 1, 1, 1) + _spread(images, 0.1, 3, 1, 1)
    return torch.where(patch & _chosen(images, 0.25), colour, images)


def recolour(images: Tensor) -> Tensor:
    grey = (images * images.new_tensor(_LUMA).view(3, 1, 1)).sum(1, keepdim=True)
    saturation = (1 + _spread(images, 0.4, 1, 1, 1)) * ~_chosen(images, 0.2)
    images = grey + (images - grey) * saturation
    mean = grey.mean((2, 3), keepdim=True)
    images = mean + (images - mean) * (1 + _spread(images, 0.3, 1, 1, 1))
    white_balance = 1 + _spread(images, 0.08, 3, 1, 1) * (saturation > 0)
    return (images * white_balance * (_spread(images, 0.4, 1, 1, 1) - 0.1).exp()).clamp(0, 1)


def _degrade(images: Tensor) -> Tensor:
    """Lower the resolution of some images, and add sensor noise to some."""
    scale = 0.25 + 0.35 * torch.rand(()).item()
    small = F.interpolate(images, scale_factor=scale, mode="bilinear", antialias=True)
    blurred = F.interpolate(small, size=images.shape[2:], mode="bilinear")
    images = torch.where(_chosen(images, 0.2), blurred, images)
    noise = torch.randn_like(images[:, :1]) * _spread(images, 0.04, 1, 1, 1)
    return (images + noise * _chosen(images, 0.3)).clamp(0, 1)
