"""Pairs of views of one ear, rendered or real, as the describer trains on them."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from earmark.networks.describer import SIZE
from earmark.recognition.aligning import REACH
from earmark.rendering.examples import VIEW_REACH, VIEW_SIDES
from earmark.training import flaws
from earmark.training.augmentation import chosen, grid_of, moved, sample, spread
from earmark.training.describing.made_up import MadeUpPeople


class RenderedEars(NamedTuple):
    """As `rendering.examples.aligned_views` makes them, shaped (people, views, …)."""

    pixels: Tensor
    frame: Tensor
    mask: Tensor
    points: Tensor


class RealEars(NamedTuple):
    pixels: Tensor  # uint8 (photos, height, width), aligned, showing ±VIEW_REACH
    labels: Tensor  # people, numbered from 0
    right: Tensor  # whether it is a right ear


class Oddities(NamedTuple):
    """Shares of the views."""

    other_side: float = 0.02  # second views that show the person's other ear
    cut_out: float = 0  # rendered ears on a flat ground
    marred: float = 0  # see `flaws.mar`


_NONE = Oddities()


class RenderedViews(NamedTuple):
    """Views 2i and 2i + 1 show one ear."""

    images: Tensor
    labels: Tensor
    shown: Tensor  # (views, 1, 24, 16)
    points: Tensor  # (views, points, 2), from −1 to 1
    visible: Tensor  # (views, points)


def rendered_pairs(ears: RenderedEars, people: Tensor, odd: Oddities) -> RenderedViews:
    sides = torch.tensor(VIEW_SIDES, device=people.device)
    views = _two_of(torch.ones(len(people), len(sides), device=people.device), sides, odd)
    people = people.repeat_interleave(2)
    return rendered_views(RenderedEars(*(part[people, views] for part in ears)), people, odd)


def rendered_views(ears: RenderedEars, labels: Tensor, odd: Oddities = _NONE) -> RenderedViews:
    """Takes arrays with one row a view."""
    lights = (ears.pixels.permute(0, 3, 1, 2).float() / 255).square()
    mix = (0.5 + spread(lights, 1.2, 1, 1, 1)).clamp(0, 1)
    images = torch.lerp(lights[:, :1], lights[:, 1:], mix).sqrt()
    masks = ears.mask[:, None].float() / 255
    if odd.cut_out:
        ear = (3 * F.interpolate(masks, images.shape[2:], mode="bilinear") - 0.5).clamp(0, 1)
        ground = (0.5 + spread(images, 0.8, 1, 1, 1)).clamp(0, 1)
        images = torch.where(chosen(images, odd.cut_out), torch.lerp(ground, images, ear), images)
    size = images.new_tensor([images.shape[3], images.shape[2]])
    to_pixels = ears.frame @ F.pad(_misalignment(images), (0, 0, 0, 1))
    to_pixels[..., 2] += ears.frame[..., 2]
    grid = moved(_view_grid(images), to_pixels * (2 / size[:, None])) - 1
    views, bare = _spoilt(sample(images, grid), 0.4, odd.marred)
    shown = sample(masks, grid[:, 2::4, 2::4]) * bare[..., 2::4, 2::4]
    points = (ears.points[..., :2] - to_pixels[:, None, :, 2]) @ to_pixels[..., :2].inverse().mT
    visible = ears.points[..., 2] * sample(bare, points[:, None], "zeros")[:, 0, 0]
    return RenderedViews(views, labels, F.avg_pool2d(shown, 2), points, visible)


def real_pairs(
    ears: RealEars, count: int, made_up: MadeUpPeople, odd: Oddities
) -> tuple[Tensor, Tensor]:
    """Views and their labels. Each pair is of another person."""
    people = torch.randperm(made_up.people, device=ears.labels.device)[:count]
    rows = _two_of((ears.labels == people[:, None]).float(), ears.right, odd)
    labels = made_up.draw(people).repeat_interleave(2)
    return real_views(ears.pixels[rows], made_up.warps(labels), odd), labels


def real_views(pixels: Tensor, warps: Tensor | None = None, odd: Oddities = _NONE) -> Tensor:
    images = pixels[:, None].float() / 255
    places = moved(_view_grid(images), _misalignment(images))
    if warps is not None:
        places = places + sample(warps, places / places.new_tensor(REACH)).permute(0, 2, 3, 1)
    return _spoilt(sample(images, places / places.new_tensor(VIEW_REACH)), 0.15, odd.marred / 2)[0]


def _view_grid(images: Tensor) -> Tensor:
    return grid_of(SIZE[::-1], images.device)


def _two_of(own: Tensor, sides: Tensor, odd: Oddities) -> Tensor:
    """Two views for each row of `own`, which has 1 for each of a person's views."""
    first = own.multinomial(1)
    odds = torch.where(sides == sides[first], 1 - odd.other_side, odd.other_side + 1e-3)
    return torch.cat([first, (own * odds.scatter(1, first, 1e-6)).multinomial(1)], 1).flatten()


def _misalignment(images: Tensor) -> Tensor:
    """Maps from a view's grid to ear coordinates, each a little off, as the locator's are."""
    errors = torch.randn(len(images), 2, 3, device=images.device)
    errors = errors * images.new_tensor([[0.055, 0.04, 0.022], [0.06, 0.035, 0.027]])
    return (torch.eye(2, 3, device=images.device) + errors) * images.new_tensor([*REACH, 1])


def _spoilt(images: Tensor, blurred: float, marred: float) -> tuple[Tensor, Tensor]:
    """Flawed views, and 1 where they are still bare."""
    images, bare = flaws.cover(flaws.uneven_light(images), 0.15)
    if marred:
        images = flaws.mar(images, marred)
    # A tight crop ends just outside the ear, along edges that lean in the aligned view.
    x, y = _view_grid(images).unbind(3)
    slant, margins = spread(images, 0.45, 1, 1), spread(images, 0.14, 2, 1, 1)
    outside = ((x + slant * y).abs() > 0.88 + margins[:, 0] + 0.3 * slant.abs()) | (
        (y - 0.4 * slant * x).abs() > 0.95 + margins[:, 1] / 2
    )
    inside = (~(outside[:, None] & chosen(images, 0.25))).float()
    return flaws.degrade(flaws.cut_out(images, inside), blurred, 0.14), bare * inside
