"""The first three stages of ResNet-18, which the locator and the describer build on."""

from typing import Any

import timm
from torch import Tensor, nn

BASE_WEIGHTS = "resnet18.tv_in1k"
_KERNEL_STEPS = 64  # on each side of zero, in an exported graph


class Trunk(nn.Module):
    """Maps images in [0, 1] to 128 channels at stride 8, and 256 at stride 16.

    Without `download`, the base weights are left out, for others to take their place.
    """

    def __init__(self, channels: int, blocks: int, *, pretrained: bool, download: bool) -> None:
        super().__init__()
        whole: Any = timm.create_model(BASE_WEIGHTS, pretrained and download, in_chans=channels)
        self.stem = nn.Sequential(
            whole.conv1, whole.bn1, whole.act1, whole.maxpool, *whole.layer1[:blocks]
        )
        # Edges and textures are left as photos taught them, since rendered ones differ.
        self.stem.requires_grad_(not pretrained)
        self.round_stem()
        self.fine = nn.Sequential(*whole.layer2[:blocks])
        self.coarse = nn.Sequential(*whole.layer3[:blocks])

    def round_stem(self) -> None:
        """As the export will round it, so that later layers learn to suit."""
        for kernel in (own.data for own in self.stem.parameters() if own.ndim == 4):
            step = kernel.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / _KERNEL_STEPS
            kernel.copy_((kernel / step).round() * step)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        centred = images - images.mean((1, 2, 3), keepdim=True)
        spread = centred.square().mean((1, 2, 3), keepdim=True).sqrt()
        fine = self.fine(self.stem(centred / (spread + 0.02)))
        return fine, self.coarse(fine)


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
