"""The papers' augmentations. They name the changes but not their sizes, which are ours."""

import torch
from torch import Tensor
from torchvision.transforms import v2


def augment(images: Tensor, size: tuple[int, int], paper: str) -> Tensor:
    """Takes and returns float images in [0, 1]. `paper` is cfdcnet, earnet or none."""
    crop = v2.RandomResizedCrop(size, scale=(0.7, 1), ratio=_near(size[1] / size[0]))
    steps = {
        "cfdcnet": [
            v2.RandomAffine(15, scale=(0.9, 1.1), interpolation=v2.InterpolationMode.BILINEAR),
            crop,
            v2.ColorJitter(brightness=0.3, contrast=0.3),
        ],
        "earnet": [v2.RandomEqualize(0.5), crop, v2.ColorJitter(brightness=(1, 1.4))],
        "none": [v2.Resize(size)],
    }
    change = v2.Compose(steps[paper])
    # One at a time, as torchvision gives a whole batch the same change.
    changed = torch.stack([change(image) for image in images]).clamp(0, 1)
    return changed.contiguous(memory_format=torch.channels_last)


def _near(aspect: float) -> tuple[float, float]:
    return aspect / 1.15, aspect * 1.15
