"""CFDCNet: DenseNet-121 with dynamic convolutions, channel attention and max pooling."""

from typing import NamedTuple, Self

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks.dynamic_conv import DynamicConv2d, channel_means
from earmark.networks.eca import ECA

IMAGENET_WEIGHTS = "densenet121.ra_in1k"
_STEM, _GROWTH, _BOTTLENECK, _DEPTHS = 64, 32, 128, (6, 12, 24, 16)


class Maps(NamedTuple):
    """Feature maps, with each one's mean and variance. Those never change in a dense block."""

    values: Tensor
    means: Tensor  # (batch, channels)
    variances: Tensor

    @classmethod
    def of(cls, values: Tensor) -> Self:
        values = values.contiguous()
        exact = values.to(torch.promote_types(values.dtype, torch.float32))  # under autocast too
        means = channel_means(exact)
        return cls(values, means, channel_means((exact - means[:, :, None, None]).square()))

    def joined(self, other: Self) -> Self:
        return type(self)(*(torch.cat(pair, 1) for pair in zip(self, other, strict=True)))


class GatedNorm(nn.Module):
    """ECA, BatchNorm and ReLU. The first two come to one scale and shift for each map."""

    def __init__(self, channels: int, eca: ECA | None) -> None:
        super().__init__()
        self.eca, self.norm = eca, nn.BatchNorm2d(channels)

    def forward(self, maps: Maps) -> Tensor:
        norm, x = self.norm, maps.values
        gates = self.eca.gate(maps.means) if self.eca else torch.ones_like(maps.means)
        mean, variance = norm.running_mean, norm.running_var
        assert mean is not None and variance is not None and norm.momentum is not None
        if norm.training:
            running_mean, running_variance, count = mean, variance, x.numel() // x.shape[1]
            means = gates * maps.means
            mean = means.mean(0)
            # The variance within each sample, plus that between them.
            variance = (gates.square() * maps.variances + (means - mean).square()).mean(0)
            with torch.no_grad():
                running_mean.lerp_(mean.to(running_mean.dtype), norm.momentum)
                running_variance.lerp_(variance * count / max(count - 1, 1), norm.momentum)
        scale = norm.weight * (variance + norm.eps).rsqrt()
        return _rectified(x, gates * scale, (norm.bias - mean * scale).expand_as(gates))


def _rectified(x: Tensor, scales: Tensor, shifts: Tensor) -> Tensor:
    if torch.compiler.is_exporting():
        return (x * scales[:, :, None, None] + shifts[:, :, None, None]).relu()
    # With every map as a channel, BatchNorm's kernel gives all three gradients in one sweep.
    scales, shifts = scales.flatten(), shifts.flatten()
    unit = torch.zeros_like(scales), torch.full_like(scales, 0.5)
    flat = x.reshape(1, -1, *x.shape[2:])
    return F.batch_norm(flat, *unit, scales, shifts, eps=0.5).relu_().view_as(x)


class CFDCNet(nn.Module):
    """Maps standardised images to logits or, with `num_classes=0`, to 1,024 features.

    `pooling` is that of the transitions and the end: max, avg, or max+avg for one of each.
    `eca_kernel` fixes ECA's kernel size, which by default follows the number of channels.
    `pretrained` starts from DenseNet-121's ImageNet weights.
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
                halve = nn.AvgPool2d(2) if pooling == "avg" else nn.MaxPool2d(2)
                narrow = gated_norm(channels), conv(channels, channels := channels // 2, 1)
                self.transitions.append(nn.Sequential(*narrow, halve))
        self.last = GatedNorm(channels, None)
        self.pooling = pooling
        self.classifier = nn.Linear(channels, num_classes) if num_classes else nn.Identity()
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight)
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
        # Every gate starts at ½, which the norms undo.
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
        maps = Maps.of(self.stem(images.contiguous(memory_format=torch.channels_last)))
        for number, block in enumerate(self.blocks):
            for layer in block.children():
                maps = maps.joined(Maps.of(layer(maps)))
            if number < len(self.transitions):
                maps = Maps.of(self.transitions[number](maps))
        features: Tensor = self.last(maps)
        return features

    def forward_head(self, features: Tensor) -> Tensor:
        pooled = features.amax((2, 3)) if self.pooling == "max" else features.mean((2, 3))
        logits: Tensor = self.classifier(pooled)
        return logits

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))
