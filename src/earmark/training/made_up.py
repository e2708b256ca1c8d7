"""More people to train on: each real ear, reshaped in several fixed ways."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks.aligner import grid_of, sample

_CONTROL_POINTS = (6, 4)
_DEVIATION = 0.07  # of each control point, where the view runs from −1 to 1
_REAL_SHARE = 0.25


class MadeUpPeople(nn.Module):
    """Person p has the labels p, p + people, p + 2·people and so on. The first is unchanged."""

    shapes: Tensor

    def __init__(self, people: int, each: int) -> None:
        super().__init__()
        self.people, self.each = people, each
        points = F.pad(grid_of(_CONTROL_POINTS, torch.device("cpu")).view(-1, 2), (0, 1), value=1)
        shapes = torch.randn(people * (each + 1), 2, len(points)) * _DEVIATION
        # An aligner would undo the affine part, and a turned head would imitate it.
        shapes -= shapes @ points @ points.pinverse()
        shapes[:people] = 0
        self.register_buffer("shapes", shapes.view(-1, 2, *_CONTROL_POINTS))

    def forward(self, points: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Draw someone for each real label. Returns where to look in the real ear, and who."""
        made_up = torch.rand(len(labels), device=labels.device) > _REAL_SHARE
        labels = labels + self.people * made_up * torch.randint_like(labels, 1, self.each + 1)
        smooth = F.interpolate(
            self.shapes[labels], scale_factor=6.0, mode="bicubic", align_corners=True
        )
        return points + sample(smooth, points).permute(0, 2, 3, 1), labels
