"""More people to train on: each real ear, reshaped in several fixed ways."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.training.augmentation import grid_of

_CONTROL_POINTS = (6, 4)
_DEVIATION = 0.05  # of each control point, in half lengths of the ear
_REAL_SHARE = 0.35


class MadeUpPeople(nn.Module):
    """Person p has the labels p, p + people, p + 2·people and so on. The first is unchanged."""

    shapes: Tensor

    def __init__(self, people: int, each: int) -> None:
        super().__init__()
        self.people, self.each = people, each
        points = F.pad(grid_of(_CONTROL_POINTS, torch.device("cpu")).view(-1, 2), (0, 1), value=1)
        shapes = torch.randn(people * (each + 1), 2, len(points)) * _DEVIATION
        shapes -= shapes @ points @ points.pinverse()  # alignment would undo the affine part
        shapes[:people] = 0
        self.register_buffer("shapes", shapes.view(-1, 2, *_CONTROL_POINTS))

    def draw(self, people: Tensor) -> Tensor:
        """For each real person, the label of them or of someone made from them."""
        made_up = torch.rand(len(people), device=people.device) > _REAL_SHARE
        return people + self.people * made_up * torch.randint_like(people, 1, self.each + 1)

    def warps(self, labels: Tensor) -> Tensor:
        """Images of how far to look aside in the real ear."""
        shapes = self.shapes[labels]
        return F.interpolate(shapes, scale_factor=6.0, mode="bicubic", align_corners=True)
