"""Regularised discriminant analysis."""

import torch
from torch import Tensor


def discriminant(
    centred: Tensor, labels: Tensor, dimensions: int, shrinkage: float = 8, evenness: float = 0
) -> Tensor:
    """Damp what varies within a label, then keep the directions that vary most.

    Shaped (features, dimensions), with zero columns if there are too few features. `shrinkage` is
    in mean eigenvalues; without it, directions of mere noise are blown up. Each direction is then
    divided by its variance to the power `evenness`, which at 0.5 makes them all equal.
    """
    counts = labels.bincount().clamp(min=1)[:, None]
    means = centred.new_zeros(len(counts), centred.shape[1]).index_add(0, labels, centred) / counts
    variances, axes = torch.linalg.eigh((centred - means[labels]).T.cov())
    damping = axes / (variances + shrinkage * variances.mean() + 1e-9).sqrt()
    spreads, directions = torch.linalg.eigh((centred @ damping).T.cov())
    directions = directions / spreads.clamp(min=0.01 * float(spreads.mean())) ** evenness
    projection = (damping @ directions[:, -dimensions:]).flip(1)
    return torch.nn.functional.pad(projection, (0, dimensions - projection.shape[1]))
