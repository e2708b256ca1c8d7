"""The locator's loss."""

import torch
from torch import Tensor
from torch.nn import functional as F

from earmark.networks.locator import LocatorNetwork
from earmark.recognition import cells
from earmark.training.augmentation import grid_of
from earmark.training.locating.scenes import SIDE, Scenes, Views, views_of
from earmark.training.loop.trainer import Task, mixed_precision
from earmark.training.recipes.locating import LocatorRecipe

_bce = F.binary_cross_entropy_with_logits


class Locating(Task):
    """The scenes must be on the device that trains."""

    def __init__(
        self, locator: LocatorNetwork, rendered: Scenes, real: Scenes | None, recipe: LocatorRecipe
    ) -> None:
        super().__init__()
        self.locator, self.rendered, self.real = locator, rendered, real
        self.examples, self.real_share = recipe.examples, recipe.real_share if real else 0

    def forward(self, rows: Tensor, progress: float, device: torch.device) -> Tensor:
        scenes = self.drawn(len(rows))
        views = views_of(scenes)
        with mixed_precision(device):
            output = self.locator(views.images)
        output = output.float().permute(0, 2, 3, 1)
        return _ear_loss(output, views, scenes) + _cell_loss(output, views, scenes.exact)

    def drawn(self, count: int) -> Scenes:
        real = round(count * self.real_share)
        scenes = _drawn(self.rendered, count - real)
        return scenes.joined(_drawn(self.real, real)) if self.real else scenes


def _drawn(scenes: Scenes, count: int) -> Scenes:
    return scenes.where(torch.randint(len(scenes.pixels), (count,), device=scenes.pixels.device))


def _ear_loss(output: Tensor, views: Views, scenes: Scenes) -> Tensor:
    """Each cell answers for the ear whose centre is nearest."""
    pixels = (grid_of(output.shape[1:3], output.device) + 1) * SIDE / 2
    frames = views.frames[:, :, None, None]  # (views, ears, 1, 1, 2, 3)
    lengths, offsets = 2 * frames[..., 1].norm(dim=-1), frames[..., 2] - pixels[:, None]
    heats = (-0.5 * (offsets.norm(dim=-1) / (0.1 * lengths + 3)) ** 2).exp().nan_to_num()
    # A small ear's centre can fall between cells, and its nearest one must still be sure.
    heat, nearest = (heats / heats.amax((2, 3), keepdim=True).clamp(min=0.5)).max(1)
    logits = output[..., cells.CENTRE]
    focal = _bce(logits, heat, reduction="none") * (logits.sigmoid() - heat).square()

    view, row, column = torch.nonzero(heat > 0.25, as_tuple=True)
    ear, said = nearest[view, row, column], output[view, row, column]
    frame, turn = views.frames[view, ear], scenes.turns[view, ear] / 90
    length, exact = 2 * frame[..., 1].norm(dim=-1, keepdim=True), scenes.exact[view]
    offset = 4 * offsets[view, ear, row, column] / length
    right = (frame[..., :2].det() > 0).float()
    errors = (
        (said[:, cells.OFFSET] - offset).abs().sum(1)
        + 2 * (said[:, cells.LENGTH] - (length[:, 0] / cells.TYPICAL_LENGTH).log()).abs()
        + exact * (said[:, cells.DOWN] - 2 * frame[..., 1] / length).abs().sum(1)
        + exact * _bce(said[:, cells.RIGHT], right, reduction="none")
        + turn.isfinite() * (said[:, cells.TURN] - turn.nan_to_num()).abs()
    )
    totals = heat.sum((1, 2))
    weights = heat[view, row, column] / totals[view]  # so that large ears count no more
    finding = focal.sum((1, 2)) / (totals + 3).sqrt()
    total: Tensor = 2 * finding.sum() + (weights * errors).sum()
    return total / len(output)


def _cell_loss(output: Tensor, views: Views, exact: Tensor) -> Tensor:
    shown = _bce(output[..., cells.SHOWN], views.shown, reduction="none").mean((1, 2))
    weights = views.shown * (views.shown.sum((1, 2), keepdim=True) > 8) * exact[:, None, None]
    gaps, doubt = (output[..., cells.PLACE] - views.places).abs(), output[..., cells.DOUBT] - 2
    error = gaps[..., 0] * 1.3 + gaps[..., 1]
    # The second term is a Laplace likelihood, which teaches the doubt and not the place.
    placing = 12 * error + 0.3 * (error.detach() / doubt.exp() + doubt + 3)
    return 5 * (shown * exact).mean() + (weights * placing).sum() / (weights.sum() + 1)
