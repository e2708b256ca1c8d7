"""Fitting the two linear layers of a `Blended` network. Neither needs labels."""

import torch
from torch import Tensor

from earmark.networks.aligner import sample
from earmark.networks.blended import Blended
from earmark.networks.templates import to_images
from earmark.networks.whitened import Whitened
from earmark.training.augment import poses, recolour
from earmark.training.classification import Classification

_MOST_PHOTOS = 4000
_DAMPED = 10  # directions
_ROUNDS = 8


@torch.no_grad()
def blend(task: Classification, network: Whitened, partner: Whitened) -> Blended:
    """Keep the directions in which the two networks' embeddings, side by side, vary most."""
    dimensions, device = task.recipe.dimensions, task.embedder.mean.device
    blended = Blended(network, partner, dimensions).to(device).eval()
    every = len(task.data.crops) // _MOST_PHOTOS + 1
    batches = torch.split(task.data.crops[::every].to(device), 32)
    assert task.frames is not None
    _fit_side(blended, batches, task.frames[::every, 0, 0].sign())
    both = torch.cat([blended.both(batch) for batch in batches])
    variances, axes = torch.linalg.eigh(both.T.cov())
    # The widest few mostly tell men from women, and would make strangers of one sex look alike.
    damping = (variances[-_DAMPED - 1] / variances.clamp(min=variances[-_DAMPED - 1])).sqrt()
    directions = (axes * damping.nan_to_num(1))[:, -dimensions:].T
    blended.blend.load_state_dict({"weight": directions, "bias": -directions @ both.mean(0)})
    return blended


def _fit_side(blended: Blended, batches: tuple[Tensor, ...], guesses: Tensor) -> None:
    """Ridge regression on the aligner's guesses, and then again and again on its own."""
    layouts, turns = [], []
    for images in map(to_images, batches):
        # Rotated at random, so that an ear's lean is no clue.
        points = poses(images, blended.partner.embedder.size, aligned=False)
        turns.append((points[:, :, -1, 0] - points[:, :, 0, 0]).mean(1).sign())
        layouts.append(blended.look(recolour(sample(images, points)))[1])
    sides, layout = guesses * torch.cat(turns), torch.cat(layouts)
    deviation, mean = torch.std_mean(layout, 0)
    scaled = (layout - mean) / (deviation := deviation + 1e-6)
    ridge = len(scaled) * torch.eye(len(mean), device=mean.device)
    regression = torch.linalg.solve(scaled.T @ scaled + ridge, scaled.T)
    for _ in range(_ROUNDS):
        sides = (scaled @ (regression @ sides)).sign()
    weights = (regression @ sides / deviation)[None]
    blended.side.load_state_dict({"weight": weights, "bias": -weights @ mean})
