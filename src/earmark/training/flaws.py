"""What poor photos do to a picture. Each takes and returns float images in [0, 1]."""

import torch
from torch import Tensor
from torch.nn import functional as F

from earmark.training.augmentation import chosen, grid_of, sample, spread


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


def mar(images: Tensor, share: float) -> Tensor:
    """Give some images one rarer flaw. It is drawn once a batch, so that strangers share it."""
    if not len(rows := chosen(images, share).flatten().nonzero()[:, 0]):
        return images
    kinds = (_striped, _blotched, _shaken, _dark, _washed_out)
    marred = kinds[int(torch.randint(len(kinds), ()))](images[rows])
    return images.index_copy(0, rows, marred.clamp(0, 1))


def _striped(images: Tensor) -> Tensor:
    """The shadow of a blind, a screen's lines, or strands across the ear."""
    waves = torch.randn(2, 2, device=images.device) * 6 * 8 ** torch.rand(()).item()
    phases = grid_of(images.shape[2:], images.device) @ waves
    lines = (phases[..., 0] + phases[..., 1].div(4).sin()).sin() > 1.8 * torch.rand(()) - 0.85
    return torch.lerp(images, torch.rand(()).to(images) ** 3, lines * (0.2 + 0.5 * torch.rand(())))


def _blotched(images: Tensor) -> Tensor:
    """Dirt or drops on the lens."""
    count = int(6 * 6 ** torch.rand(()).item())
    noise = torch.randn(1, 1, count, count, device=images.device)
    spots = F.interpolate(noise, images.shape[2:], mode="bicubic")
    return torch.lerp(images, torch.rand(()).to(images), (4 * spots - 4).clamp(0, 0.9))


def _shaken(images: Tensor) -> Tensor:
    grid, shake = grid_of(images.shape[2:], images.device), 0.04 * torch.randn(2).to(images)
    steps = [grid + step * shake for step in torch.linspace(-1, 1, 7).tolist()]
    return torch.stack([sample(images, own.expand(len(images), -1, -1, -1)) for own in steps]).mean(
        0
    )


def _dark(images: Tensor) -> Tensor:
    grain = F.interpolate(torch.randn_like(images[:, :1, ::2, ::2]), images.shape[2:])
    return 0.35 * images + 0.03 * torch.rand(()) * grain


def _washed_out(images: Tensor) -> Tensor:
    return (
        images / images.mean((1, 2, 3), keepdim=True).clamp(min=0.01) * (0.7 + 0.4 * torch.rand(()))
    )


def cut_out(images: Tensor, inside: Tensor) -> Tensor:
    """What lies outside a photo takes its mean colour, as in `aligning.cut`."""
    mean = (images * inside).sum((2, 3), keepdim=True) / (inside.sum((2, 3), keepdim=True) + 1)
    return torch.lerp(mean, images, inside)


def degrade(images: Tensor, blurred: float, lowest: float) -> Tensor:
    """Lower the resolution of some images, to as little as `lowest`, and add noise to some."""
    images = images.clone()
    groups = (torch.rand(len(images), device=images.device) / blurred * 3).long()
    for group in range(3):
        if len(rows := (groups == group).nonzero()[:, 0]):
            scale = lowest ** (0.3 + 0.7 * (group + torch.rand(()).item()) / 3)
            small = F.interpolate(images[rows], scale_factor=scale, mode="bilinear", antialias=True)
            small = small + torch.randn_like(small[:, :1]) * spread(small, 0.17, 1, 1, 1) ** 2
            small = torch.where(chosen(small, 0.4), _compressed(small), small)
            mode = "bicubic" if torch.rand(()) < 0.5 else "bilinear"
            images[rows] = F.interpolate(small, images.shape[2:], mode=mode)
    noise = 0.06 * spread(images, 1, 1, 1, 1) ** 6 * torch.randn_like(images[:, :1])
    return _sharpened(images + noise).clamp(0, 1).contiguous(memory_format=torch.channels_last)


def _compressed(images: Tensor) -> Tensor:
    """As JPEG does: each block of 8×8 pixels has its cosine transform rounded."""
    height, width = images.shape[2:]
    blocks = F.pixel_unshuffle(F.pad(images, (0, -width % 8, 0, -height % 8), "replicate"), 8)
    order = torch.arange(8, device=images.device)
    waves = F.normalize((order[:, None] * (order + 0.5) * torch.pi / 8).cos())
    basis, frequencies = torch.kron(waves, waves), (order[:, None] + order).flatten()
    steps = (0.018 + spread(images, 0.014, 1, 1, 1)) * (1 + frequencies / 1.5)
    spectra = (
        blocks.reshape(*images.shape[:2], 64, -1).mT @ basis.T
    )  # (images, channels, blocks, 64)
    rounded = ((spectra / steps).round() * steps @ basis).mT.reshape(blocks.shape)
    return F.pixel_shuffle(rounded, 8)[..., :height, :width]


def _sharpened(images: Tensor) -> Tensor:
    """Phones raise the contrast of edges, or of larger details."""
    width = int(torch.randint(2, 9, ()))
    soft = F.interpolate(F.avg_pool2d(images, width), images.shape[2:], mode="bilinear")
    return images + (images - soft) * chosen(images, 0.2) * (0.7 + spread(images, 0.7, 1, 1, 1))
