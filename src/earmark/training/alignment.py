"""The aligner's task. It needs no labels.

Two random views of a crop must lead to one frame, in which the ear looks like other framed ears.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from earmark.networks.aligner import THUMBNAIL, VIEW, Aligner, grid_of, placed, sample
from earmark.networks.templates import to_images
from earmark.training.augment import recolour
from earmark.training.trainer import Task

_SKETCH, _MEMORY = (30, 20), 1536
_NEIGHBOURHOOD = 0.15  # a softmax's temperature: an ear is compared with those of its kind


class Alignment(Task):
    sides: Tensor  # above 0 where a photo's ear faces the standard way
    memory: Tensor  # the sketches of recent ears

    def __init__(self, aligner: Aligner, crops: Tensor, examples: int) -> None:
        super().__init__()
        self.aligner, self.crops, self.examples = aligner, crops, examples
        tilts = torch.cat([_tilt(_halved(batch)) for batch in torch.split(crops, 256)])
        self.register_buffer("sides", 0.5 * tilts.sign())
        self.register_buffer("memory", torch.zeros(_MEMORY, _SKETCH[0] * _SKETCH[1]))

    def forward(self, rows: Tensor, progress: float, device: torch.device) -> Tensor:
        rows = rows % len(self.crops)
        images, facing = _halved(self.crops[rows].to(device)), self.sides[rows] >= 0
        images = torch.where(facing[:, None, None, None], images, images.flip(3))
        moves, views = _two_views(images)
        logits, frames = self.aligner.guess(torch.cat([views, views[: len(rows)].flip(3)]))
        first, second, mirrored = logits.view(3, -1)
        wrong_side = F.softplus(-(first + second) / 2).mean() + F.softplus(mirrored).mean()
        if progress > 0.1:  # by now the network knows the sides better than the tilts did
            evidence = (first - mirrored).detach() * (facing.float() - 0.5)
            self.sides[rows] = (self.sides[rows] + evidence) / 2

        frames = frames[: len(views)]
        shifts = _corner_shifts(moves, frames)
        # Most crops are about right, which holds the frames in place until likeness can.
        straying = shifts.square().mean() * max(0.25, 4 * (1 - 2.5 * progress))
        drift = shifts.mean((0, 1)).square().mean()
        grid = grid_of(_SKETCH, device) * frames.new_tensor(VIEW)
        points = placed(placed(grid, frames[: len(rows)]), moves[: len(rows)])
        sketches = _sketch(images, points)
        likeness = _NEIGHBOURHOOD * (sketches @ self.memory.T / _NEIGHBOURHOOD).logsumexp(1).mean()
        self.memory = torch.cat([sketches.detach(), self.memory])[:_MEMORY]
        disagreement = F.smooth_l1_loss(shifts[0], shifts[1], beta=0.05)
        return 0.3 * wrong_side + disagreement + straying + 10 * drift - likeness

    @torch.no_grad()
    def error(self, crops: Tensor) -> float:
        """How far apart two views place an ear's corners, as a share of the crop."""
        images = _halved(crops.to(self.memory.device))
        facing = self.aligner.eval()(images)[:, 0, 0] > 0
        moves, views = _two_views(torch.where(facing[:, None, None, None], images, images.flip(3)))
        shifts = _corner_shifts(moves, self.aligner.guess(views)[1])
        return (shifts[0] - shifts[1]).abs().mean().item() / 2


def _halved(crops: Tensor) -> Tensor:
    return F.avg_pool2d(to_images(crops), 2)


def _tilt(images: Tensor) -> Tensor:
    """An ear's ridges lean back, so the slant of its edges mostly tells its side."""
    down, across = torch.gradient(F.avg_pool2d(images.mean(1), 2), dim=(1, 2))
    return (down * across).mean((1, 2))


def _two_views(images: Tensor) -> tuple[Tensor, Tensor]:
    """Random affine moves from each view into its crop, and the views."""
    images = images.repeat(2, 1, 1, 1)
    angle, zoom, stretch, right, down = torch.rand(5, len(images), device=images.device) * 2 - 1
    cos, sin, aspect = (0.5 * angle).cos(), (0.5 * angle).sin(), 1.5
    tall = (0.22 * zoom + 0.05).exp()
    wide = tall * (0.2 * stretch).exp()
    entries = [wide * cos, -tall * sin * aspect, 0.2 * right]
    entries += [wide * sin / aspect, tall * cos, 0.15 * down]
    moves = torch.stack(entries, 1).view(-1, 2, 3)
    return moves, recolour(sample(images, placed(grid_of(THUMBNAIL, images.device), moves)))


def _corner_shifts(moves: Tensor, frames: Tensor) -> Tensor:
    """(2 views, crops, 4 corners × 2): how far each view's frame moves the corners in the crop."""
    corners = 0.7 * grid_of((2, 2), frames.device)
    return (placed(placed(corners, frames), moves) - corners).reshape(2, -1, 8)


def _sketch(images: Tensor, points: Tensor) -> Tensor:
    """Unit vectors of local contrast, in which ridges count and light does not."""

    def around(maps: Tensor, size: int) -> Tensor:
        return F.avg_pool2d(maps, size, 1, size // 2, count_include_pad=False)

    grey = sample(around(images.mean(1, keepdim=True), 3), points)
    ridges = grey - around(grey, 7)
    ridges = ridges / (around(ridges.square(), 7) + 1e-4).sqrt()
    oval = (1.3 - grid_of(_SKETCH, images.device).square().sum(3)).clamp(0, 1)
    return F.normalize((ridges * oval).flatten(1))
