"""Labelled scenes, and the random views of them that the locator trains on."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from earmark.recognition.cells import STRIDE
from earmark.training import flaws
from earmark.training.augmentation import grid_of, moved, recolour, sample, spread

SIDE = 128


class Scenes(NamedTuple):
    """As `rendering.examples.scenes` makes them."""

    pixels: Tensor
    labels: Tensor
    frames: Tensor  # (scenes, 2, 2, 3)
    turns: Tensor  # NaN if it is not known
    exact: Tensor  # False if a frame stands only for a box, and there are no labels

    def where(self, rows: Tensor) -> Scenes:
        return Scenes(*(part[rows] for part in self))

    def to(self, device: torch.device) -> Scenes:
        return Scenes(*(part.to(device) for part in self))

    def joined(self, other: Scenes) -> Scenes:
        return Scenes(*map(torch.cat, zip(self, other, strict=True)))


class Views(NamedTuple):
    images: Tensor
    frames: Tensor  # in the views' pixels
    shown: Tensor  # (views, cells down, cells across)
    places: Tensor  # the same, with u and v last


def views_of(scenes: Scenes) -> Views:
    images = scenes.pixels.permute(0, 3, 1, 2).float() / 255
    linear, centres = _placements(scenes, images)
    steps = grid_of((SIDE, SIDE), images.device) * SIDE / 2
    sources = moved(steps, torch.cat([linear, centres[..., None]], 2))
    points = sources / images.shape[2] * 2 - 1
    inside = ((points.abs() < 1).all(3) & _inside_crop(scenes, sources))[:, None].float()
    views, bare = flaws.cover(flaws.uneven_light(recolour(sample(images, points))), 0.15)
    views = flaws.degrade(flaws.cut_out(views, inside), 0.3, 0.2)

    labels = sample(scenes.labels.permute(0, 3, 1, 2).float(), points[:, 1::2, 1::2])
    shown = labels[:, :1] / 255 * (inside * bare)[..., 1::2, 1::2]
    places = F.avg_pool2d(shown * (labels[:, 1:] - 128) / 100, STRIDE // 2)
    shown = F.avg_pool2d(shown, STRIDE // 2)
    frames = scenes.frames - F.pad(centres[:, None, :, None], (2, 0))
    frames = linear.inverse()[:, None] @ frames
    frames[..., 2] += SIDE / 2
    return Views(views, frames, shown[:, 0], (places / (shown + 1e-4)).permute(0, 2, 3, 1))


def _placements(scenes: Scenes, images: Tensor) -> tuple[Tensor, Tensor]:
    """For each view, a 2×2 matrix from its pixels to the scene's, and its centre in the scene."""
    frames = _main_frames(scenes).nan_to_num()
    length, middle = 2 * frames[:, :, 1].norm(dim=1), images.shape[2] / 2

    def draw(limit: float = 1) -> Tensor:
        return spread(images, limit)

    # A close look is upright, with the ear near the middle and 96 pixels long.
    close = (length > 0) & (draw() < torch.where(length > 70, 0.2, -0.7))
    magnified = (
        ~close & (length > 0) & (length < 70) & (draw() > 0.7)
    )  # mostly of things that are no ear
    zoom = (draw(0.45) - 0.12).exp()
    zoom = torch.where(magnified, 3 * draw(0.5).exp(), zoom)
    zoom = torch.where(close, 96 / length.clamp(min=1) * draw(0.3).exp(), zoom)
    angle = torch.where(draw() > 0.3, draw(math.pi), draw(0.5))
    upright = torch.atan2(-frames[:, 0, 1], frames[:, 1, 1])
    angle = torch.where(close, upright + draw(0.45), angle)
    stretch = (draw(0.55) * draw()).exp() * draw().sign()
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    linear = (
        rotation * torch.stack([stretch, torch.ones_like(zoom)], 1)[:, None] / zoom[:, None, None]
    )
    wander = torch.where(close, 14 / zoom, torch.where(magnified, 60, 26))[:, None]
    centres = torch.where(close[:, None], frames[:, :, 2], middle) + wander * spread(images, 1, 2)
    return linear, centres


def _inside_crop(scenes: Scenes, sources: Tensor) -> Tensor:
    """Some scenes are cut down to little more than the ear's box."""
    frames = _main_frames(scenes)
    half = (frames[:, :, :2] * frames.new_tensor([0.52, 1])).norm(dim=2)
    half = half * (1.2 + spread(half, 0.25, 2))
    outside = ((sources - frames[:, None, None, :, 2]).abs() > half[:, None, None]).any(3)
    large = half.amax(1) > 30
    return torch.logical_not(outside & (large & (spread(half, 1) > 0.4))[:, None, None])


def _main_frames(scenes: Scenes) -> Tensor:
    """The frame of each scene's ear that shows the most."""
    areas = scenes.frames[..., :2].nan_to_num().det().abs()
    return scenes.frames[torch.arange(len(areas)), areas.argmax(1)]
