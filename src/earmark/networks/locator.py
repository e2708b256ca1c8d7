"""The network that finds ears, and tells for each cell which part of an ear it shows."""

from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks.resnet import Trunk, convolution
from earmark.networks.templates import to_images

CHANNELS = 12  # `earmark.recognition.cells` names them


class LocatorNetwork(nn.Module):
    """Maps RGB images in [0, 1], with sides divisible by 32, to a cell for each 8×8 pixels."""

    def __init__(self, *, pretrained: bool = True, download: bool = True) -> None:
        super().__init__()
        self.trunk = Trunk(3, blocks=1, pretrained=pretrained, download=download)
        self.context = nn.Sequential(
            convolution(256, 128, stride=2), convolution(128, 128), convolution(128, 96, 1)
        )
        self.coarse, self.fine = convolution(256, 96, 1), convolution(128, 64, 1)
        self.middle, self.last = convolution(96, 64), convolution(64, 64)
        self.head = nn.Conv2d(64, CHANNELS, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        assert self.head.bias is not None
        nn.init.zeros_(self.head.bias)
        nn.init.constant_(self.head.bias[:1], -4)  # few cells are an ear's centre

    def forward(self, images: Tensor) -> Tensor:
        fine, coarse = self.trunk(images)
        coarse = self.middle(self.coarse(coarse) + _doubled(self.context(coarse)))
        cells: Tensor = self.head(self.last(self.fine(fine) + _doubled(coarse)))
        return cells


def _doubled(maps: Tensor) -> Tensor:
    return F.interpolate(maps, scale_factor=2.0)


class LocatorGraph(nn.Module):
    """What a bundle holds: from uint8 (batch, height, width, 3) to cells, with channels last."""

    def __init__(self, network: LocatorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        cells: Tensor = self.network(to_images(pixels))
        return cells.permute(0, 2, 3, 1)
