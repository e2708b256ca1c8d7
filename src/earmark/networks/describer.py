"""The network that gives an aligned ear's global vector and its grid of local descriptors."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks.resnet import Trunk, convolution

SIZE = (128, 192)  # width and height
GRID = (24, 16)  # rows and columns
DIMENSIONS, DESCRIPTOR, FINE = 256, 64, 128
STORED_DESCRIPTOR = 40  # with its weight, a grid then takes 15,744 bytes
MODES = 128
SUMMARY = DIMENSIONS + DESCRIPTOR * GRID[0] * GRID[1] // 16


class Features(NamedTuple):
    vector: Tensor  # (batch, DIMENSIONS)
    descriptors: Tensor  # (batch, DESCRIPTOR, 24, 16)
    shown: Tensor  # (batch, 1, 24, 16): the logit that a cell shows bare ear
    clarity: Tensor  # the same shape: the logit of how far its descriptor can be trusted
    fine: Tensor  # the trunk's maps
    coarse: Tensor


class DescriberNetwork(nn.Module):
    """Takes grey views in [0, 1], so that no colour of skin, hair or light can count."""

    def __init__(self, *, pretrained: bool = True, download: bool = True) -> None:
        super().__init__()
        self.trunk = Trunk(1, blocks=2, pretrained=pretrained, download=download)
        self.fine, self.coarse = convolution(FINE, 96, 1), convolution(256, 96, 1)
        self.descriptors = nn.Sequential(
            nn.Conv2d(96, DESCRIPTOR, 3, padding=1, bias=False),
            nn.BatchNorm2d(DESCRIPTOR, affine=False),
        )
        self.weights = nn.Conv2d(96, 2, 1)
        self.vector = nn.Sequential(
            convolution(256, 192, stride=2),
            nn.Flatten(),
            nn.Dropout(0.1),
            nn.Linear(192 * SIZE[0] * SIZE[1] // 32**2, DIMENSIONS, bias=False),
            nn.BatchNorm1d(DIMENSIONS, affine=False),
        )

    def forward(self, views: Tensor) -> Features:
        fine, coarse = self.trunk(views)
        both = self.fine(fine) + F.interpolate(self.coarse(coarse), scale_factor=2.0)
        shown, clarity = self.weights(both).float().chunk(2, 1)
        vector, descriptors = self.vector(coarse).float(), self.descriptors(both).float()
        return Features(vector, descriptors, shown, clarity, fine, coarse)


class DescriberGraph(nn.Module):
    """What a bundle holds: the network, and projections that are fitted after training.

    It maps uint8 (batch, height, width) to unit vectors, and to grids with channels last.
    """

    vector_centre: Tensor
    vector_projection: Tensor
    cell_centres: Tensor  # the average ear's descriptors, which tell nobody apart
    cell_projection: Tensor
    grid_modes: Tensor  # the commonest patterns of whole grids, each scaled by how far to damp it

    def __init__(self, network: DescriberNetwork) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("vector_centre", torch.zeros(SUMMARY))
        self.register_buffer("vector_projection", torch.eye(SUMMARY, DIMENSIONS))
        self.register_buffer("cell_centres", torch.zeros(DESCRIPTOR + FINE, *GRID))
        self.register_buffer("cell_projection", torch.eye(DESCRIPTOR + FINE, STORED_DESCRIPTOR))
        self.register_buffer(
            "grid_modes", torch.zeros(MODES, GRID[0] * GRID[1] * STORED_DESCRIPTOR)
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        features: Features = self.network(pixels[:, None].float() / 255)
        vectors = (summary(features) - self.vector_centre) @ self.vector_projection
        weights = cell_weights(features.shown, features.clarity)
        cells = self.weighted_cells(local_maps(features), weights)
        # Cells see much of the ear, so they repeat each other. Damping that leaves what is local.
        common = F.linear(cells.flatten(1), self.grid_modes) @ self.grid_modes
        descriptors = F.normalize(cells - common.view_as(cells), dim=3)
        return F.normalize(vectors), torch.cat([descriptors, weights], 3)

    def weighted_cells(self, maps: Tensor, weights: Tensor) -> Tensor:
        centred = (maps - self.cell_centres).permute(0, 2, 3, 1)
        return F.normalize(centred @ self.cell_projection, dim=3) * weights


def cell_weights(shown: Tensor, clarity: Tensor) -> Tensor:
    """With channels last."""
    return (shown.sigmoid() * clarity.sigmoid()).permute(0, 2, 3, 1)


def local_maps(features: Features) -> Tensor:
    """What the grid is projected from. The trunk's map keeps detail that the descriptors drop."""
    return torch.cat([features.descriptors, features.fine.float()], 1)


def summary(features: Features) -> Tensor:
    """What the global vector is projected from: the trained one, and a coarse view of the grid."""
    shown = F.normalize(features.descriptors) * features.shown.sigmoid()
    return torch.cat([F.normalize(features.vector), F.avg_pool2d(shown, 4).flatten(1) / 3], 1)
