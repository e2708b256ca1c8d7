"""CFDCNet written the usual way, over the same weights: the reference for tests and benchmarks."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks import ECA, CFDCNet, DynamicConv2d
from earmark.networks.cfdcnet import GatedNorm


def dynamic_conv(layer: DynamicConv2d, x: Tensor) -> Tensor:
    """One convolution, grouped over the batch."""
    mixture = F.softmax(layer.attention(x.mean((2, 3))) / layer.temperature, 1)
    kernels = (mixture @ layer.kernels.flatten(1)).view(-1, *layer.weight.shape[1:])
    bias = None if layer.bias is None else (mixture @ layer.bias).flatten()
    stacked = x.reshape(1, -1, *x.shape[2:])
    y = F.conv2d(stacked, kernels, bias, layer.stride, layer.padding, groups=len(x))
    return y.view(len(x), -1, *y.shape[2:])


def eca(layer: ECA, x: Tensor) -> Tensor:
    return x * layer.conv(x.mean((2, 3))[:, None]).sigmoid()[:, 0, :, None, None]


def _stage(gated_norm: GatedNorm, *layers: nn.Module, x: Tensor) -> Tensor:
    x = F.relu_(gated_norm.norm(eca(gated_norm.eca, x) if gated_norm.eca else x))
    for layer in layers:
        x = dynamic_conv(layer, x) if isinstance(layer, DynamicConv2d) else layer(x)
    return x


def cfdcnet(network: CFDCNet, images: Tensor) -> Tensor:
    x = network.stem(images)
    for block, transition in zip(
        network.blocks, [*network.transitions, [network.last]], strict=True
    ):
        for layer in block:
            x = torch.cat([x, _stage(*layer, x=x)], 1)
        x = _stage(*transition, x=x)
    pool = F.adaptive_max_pool2d if network.pooling == "max" else F.adaptive_avg_pool2d
    return network.classifier(pool(x, 1).flatten(1))
