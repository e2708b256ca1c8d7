"""Fitting the projection of a `Whitened` network."""

import torch

from earmark.networks.whitened import Whitened
from earmark.progress import Progress
from earmark.training.discriminant import discriminant
from earmark.training.embedding.classification import Classification

_MOST_PHOTOS, _MOST_TIMES = 12_000, 3


@torch.no_grad()
def whiten(task: Classification, progress: Progress) -> Whitened:
    """Damp what varies among one person's photos, then keep the directions that vary most."""
    data, recipe = task.data, task.recipe
    network, device = Whitened(task.embedder).eval(), task.embedder.mean.device
    torch.manual_seed(recipe.seed)
    # A small set is seen a few times over, in other lights and poses.
    chosen = torch.randperm(len(data.labels)).repeat(_MOST_TIMES)[:_MOST_PHOTOS]
    batches = []
    for rows in progress.track(torch.split(chosen, 32), "Whitening"):
        # Augmented, so that light and framing are among the things that vary.
        images, _ = task.views(rows)
        both = zip(network.features(images), network.features(images.flip(3)), strict=True)
        batches.append([((own + mirrored) / 2).cpu() for own, mirrored in both])
    groups = [torch.cat(group).double() for group in zip(*batches, strict=True)]
    scale = torch.cat([(1 / group.std(0).mean()).expand(group.shape[1]) for group in groups])
    features = torch.cat(groups, 1)
    centre = features.mean(0)
    projection = discriminant((features - centre) * scale, data.labels[chosen], recipe.dimensions)
    network.centre = centre.float().to(device)
    network.projection = (scale[:, None] * projection).float().to(device)
    return network
