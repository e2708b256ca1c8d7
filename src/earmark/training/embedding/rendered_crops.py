"""Rendered people as more classes for a classifier."""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from earmark.progress import Progress
from earmark.recognition.aligning import REACH
from earmark.rendering.examples import VIEW_REACH, aligned_views
from earmark.training.data import LabelledCrops
from earmark.training.rendered import TRAINING, rendered


def with_rendered(
    real: LabelledCrops, people: int, cache: Path, progress: Progress
) -> LabelledCrops:
    """They are numbered after the real people, and their subjects are empty."""
    views = rendered(aligned_views, TRAINING, people, cache, progress)["pixels"]
    margins = np.subtract(1, np.divide(REACH, VIEW_REACH))[::-1] * views.shape[2:4] / 2
    top, left = margins.round().astype(int).tolist()
    tight = views[:, :, top:-top, left:-left].flatten(0, 1).permute(0, 3, 1, 2)
    # Each view has a channel for each of two lights, and each of those becomes a grey crop.
    grey = F.interpolate(tight, real.crops.shape[1:3], mode="bilinear", antialias=True)
    crops = grey.flatten(0, 1)[..., None].expand(-1, -1, -1, 3)
    labels = real.people + torch.arange(people).repeat_interleave(len(crops) // people)
    return LabelledCrops(
        np.append(real.subjects, [""] * len(crops)),
        torch.cat([real.crops, crops]),
        torch.cat([real.labels, labels]),
    )
