"""Fitting the projection of a `Whitened` network: regularised discriminant analysis."""

import torch
from torch import Tensor

from earmark.networks.whitened import Whitened
from earmark.progress import Progress
from earmark.training.classification import Classification

_MOST_PHOTOS, _MOST_TIMES = 12_000, 3
_SHRINKAGE = 8.0  # in mean eigenvalues; without it, directions of mere noise are blown up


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
        images, _ = task.views(rows, real=True)
        both = zip(network.features(images)[0], network.features(images.flip(3))[0], strict=True)
        batches.append([((own + mirrored) / 2).cpu() for own, mirrored in both])
    groups = [torch.cat(group).double() for group in zip(*batches, strict=True)]
    scale = torch.cat([(1 / group.std(0).mean()).expand(group.shape[1]) for group in groups])
    features = torch.cat(groups, 1)
    centre = features.mean(0)
    projection = discriminant((features - centre) * scale, data.labels[chosen], recipe.dimensions)
    network.centre = centre.float().to(device)
    network.projection = (scale[:, None] * projection).float().to(device)
    return network


def discriminant(centred: Tensor, labels: Tensor, dimensions: int) -> Tensor:
    """Shaped (features, dimensions), with zero columns if there are too few features."""
    counts = labels.bincount().clamp(min=1)[:, None]
    means = centred.new_zeros(len(counts), centred.shape[1]).index_add(0, labels, centred) / counts
    variances, axes = torch.linalg.eigh((centred - means[labels]).T.cov())
    damping = axes / (variances + _SHRINKAGE * variances.mean() + 1e-9).sqrt()
    _, directions = torch.linalg.eigh((centred @ damping).T.cov())
    projection = (damping @ directions[:, -dimensions:]).flip(1)
    return torch.nn.functional.pad(projection, (0, dimensions - projection.shape[1]))
