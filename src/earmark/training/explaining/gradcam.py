"""Grad-CAM: which parts of an ear a network goes by."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.training.explaining.reloading import Classifier

_FEWEST_CELLS = 40  # a coarser map says little about where


def grad_cam(backbone: nn.Module, target: Callable[[], Tensor], size: tuple[int, int]) -> Tensor:
    """ReLU(Σ mean(∂target/∂A) · A), for the backbone's last maps A that are fine enough."""
    maps: list[Tensor] = []

    def keep(module: nn.Module, inputs: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.ndim == 4:
            fine = output.shape[2] * output.shape[3] >= _FEWEST_CELLS
            maps[:] = [output] if fine or not maps else maps

    hooks = [module.register_forward_hook(keep) for module in backbone.modules()]
    try:
        [gradients] = torch.autograd.grad(target(), maps)
    finally:
        for hook in hooks:
            hook.remove()
    heat = (gradients.mean((2, 3), keepdim=True) * maps[0].detach()).sum(1, keepdim=True).relu()
    return F.interpolate(heat, size, mode="bilinear")[:, 0]


def classifier_heat(network: Classifier, views: Tensor, *, pair: bool) -> Tensor:
    """Of a pair's score; or else of each photo's likeliest person or, with no head, template."""
    embedder = network.embedder
    if (head := network.head) and not pair:
        return grad_cam(
            embedder.backbone, lambda: head(embedder(views)).amax(1).sum(), embedder.size
        )
    both = torch.cat([views, views.flip(3)])
    with torch.no_grad():
        templates = F.normalize(F.normalize(network.embedding(both)).view(2, len(views), -1).sum(0))
    goals = (templates.flip(0) if pair else templates).repeat(2, 1)
    own, mirrored = grad_cam(
        embedder.backbone, lambda: (network.embedding(both) * goals).sum(), embedder.size
    ).chunk(2)
    return own + mirrored.flip(2)
