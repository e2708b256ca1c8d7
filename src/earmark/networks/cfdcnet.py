"""CFDCNet: DenseNet-121 with dynamic convolutions, channel attention and max pooling."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks.dynamic_conv import DynamicConv2d
from earmark.networks.eca import ECA
from earmark.networks.pooling import GradualMaxPool

IMAGENET_WEIGHTS = "densenet121.ra_in1k"
_STEM, _GROWTH, _BOTTLENECK, _DEPTHS = 64, 32, 128, (6, 12, 24, 16)


class GatedNorm(nn.Module):
    """ECA, BatchNorm and ReLU."""

    def __init__(self, channels: int, eca: ECA | None) -> None:
        super().__init__()
        self.eca, self.norm = eca, nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.norm(self.eca(x) if self.eca else x), inplace=True)


class CFDCNet(nn.Module):
    """Maps standardised images to logits or, with `num_classes=0`, to 1,024 features.

    `pooling` is that of the transitions and the end: max, avg, or max+avg for one of each.
    `eca_kernel` fixes ECA's kernel size, which by default follows the number of channels.
    `pretrained` starts from DenseNet-121's ImageNet weights. Those were trained with average
    pooling, so `pooling_ramp` is the share of a run over which it gives way to max.
    """

    def __init__(
        self,
        num_classes: int = 100,
        *,
        dynamic: bool = True,
        eca: bool = True,
        eca_kernel: int | None = None,
        pooling: str = "max",
        pretrained: bool = False,
        pooling_ramp: float = 0,
    ) -> None:
        super().__init__()
        if pooling not in ("max", "max+avg", "avg"):
            raise ValueError("pooling must be max, max+avg or avg")

        def conv(inputs: int, outputs: int, size: int) -> nn.Module:
            kind = DynamicConv2d if dynamic else nn.Conv2d
            return kind(inputs, outputs, size, padding=size // 2, bias=False)

        def gated_norm(channels: int) -> GatedNorm:
            return GatedNorm(channels, ECA(channels, eca_kernel) if eca else None)

        def dense_layer(channels: int) -> nn.Module:
            squeeze = gated_norm(channels), conv(channels, _BOTTLENECK, 1)
            grow = nn.BatchNorm2d(_BOTTLENECK), nn.ReLU(True), conv(_BOTTLENECK, _GROWTH, 3)
            return nn.Sequential(*squeeze, *grow)

        self.stem = nn.Sequential(
            nn.Conv2d(3, _STEM, 7, 2, 3, bias=False),
            nn.BatchNorm2d(_STEM),
            nn.ReLU(True),
            nn.MaxPool2d(3, 2, 1),
            ECA(_STEM, eca_kernel) if eca else nn.Identity(),
        )
        self.blocks, self.transitions, channels = nn.ModuleList(), nn.ModuleList(), _STEM
        for depth in _DEPTHS:
            widths = range(channels, channels := channels + depth * _GROWTH, _GROWTH)
            self.blocks.append(nn.Sequential(*map(dense_layer, widths)))
            if len(self.blocks) < len(_DEPTHS):
                halve = nn.AvgPool2d(2) if pooling == "avg" else GradualMaxPool(2, pooling_ramp)
                narrow = gated_norm(channels), conv(channels, channels := channels // 2, 1)
                self.transitions.append(nn.Sequential(*narrow, halve))
        self.last = GatedNorm(channels, None)
        self.pooling = pooling
        self.pool = (
            GradualMaxPool(None, pooling_ramp) if pooling == "max" else nn.AdaptiveAvgPool2d(1)
        )
        self.classifier = nn.Linear(channels, num_classes) if num_classes else nn.Identity()
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight)
        if pooling == "max":
            # A map's maximum is about five times its mean, and would make the classifier overshoot.
            nn.init.constant_(self.last.norm.weight, 0.25)
        if pretrained:
            self.load_densenet(timm.create_model(IMAGENET_WEIGHTS, pretrained=True))

    @torch.no_grad()
    def load_densenet(self, densenet: nn.Module) -> None:
        """Take a DenseNet-121's weights. Until it trains, this then computes the same maps."""
        kinds = nn.Conv2d, DynamicConv2d, nn.BatchNorm2d
        stages = [self.stem, self.blocks[0]]
        for pair in zip(self.transitions, self.blocks[1:], strict=True):
            stages += pair
        ours = [part for part in nn.Sequential(*stages, self.last).modules() if type(part) in kinds]
        theirs = [part for part in densenet.modules() if isinstance(part, kinds)]
        for own, given in zip(ours, theirs, strict=True):
            if isinstance(own, DynamicConv2d):
                own.weight.copy_(given.weight)
                own.offsets.zero_()
            else:
                own.load_state_dict(given.state_dict())
        self.neutralise_gates()

    @torch.no_grad()
    def neutralise_gates(self) -> None:
        """For weights that were trained without ECA: each gate is ½, which the norms undo."""
        for module in self.modules():
            if isinstance(module, GatedNorm) and module.eca:
                module.eca.conv.weight.zero_()
                module.norm.get_buffer("running_mean").div_(2)
                module.norm.get_buffer("running_var").div_(4)
                module.norm.get_buffer("running_var").sub_(0.75 * module.norm.eps)
        if isinstance(gate := self.stem[-1], ECA):
            gate.conv.weight.zero_()
            for parameter in self.stem[1].parameters():
                parameter.mul_(2)

    def forward_features(self, images: Tensor) -> Tensor:
        x: Tensor = self.stem(images.contiguous(memory_format=torch.channels_last))
        for block, after in zip(self.blocks, [*self.transitions, self.last], strict=True):
            for layer in block.children():
                x = torch.cat([x, layer(x)], 1)
            x = after(x)
        return x

    def forward_head(self, features: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.pool(features).flatten(1))
        return logits

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))
