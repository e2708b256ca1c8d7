"""Grad-CAM: which parts of an ear a network goes by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.errors import InputError
from earmark.networks.blended import Blended
from earmark.networks.templates import to_images
from earmark.recognition.crops import crop_ear
from earmark.training.reloading import Reloaded, reload

_FEWEST_CELLS = 40  # a coarser map says little about where


@dataclass(frozen=True)
class Explanation:
    caption: str
    views: Tensor  # (photos, 3, height, width), as the network sees them
    heat: Tensor  # (photos, height, width), from 0 to 1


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


def explain(network: Reloaded, photos: Sequence[str], *, pair: bool, cropped: bool) -> Explanation:
    """Of a pair's score; or else of each photo's likeliest person or, with no head, template."""
    bundle, embedder = network.model.bundle, network.embedder
    detect = None if cropped else network.model.detector
    crops = [crop_ear(photo, bundle.height, bundle.width, detect).pixels for photo in photos]
    images, graph = to_images(torch.from_numpy(np.stack(crops))), network.templates
    with torch.no_grad():
        views = graph.align(images)[0] if isinstance(graph, Blended) else embedder.view(images)
    if (head := network.head) and not pair:
        heat = grad_cam(
            embedder.backbone, lambda: head(embedder(views)).amax(1).sum(), embedder.size
        )
        return Explanation(network.name, views, _scaled(heat))

    both = torch.cat([views, views.flip(3)])
    with torch.no_grad():
        templates = F.normalize(F.normalize(network.embedding(both)).view(2, len(views), -1).sum(0))
    goals = (templates.flip(0) if pair else templates).repeat(2, 1)
    own, mirrored = grad_cam(
        embedder.backbone, lambda: (network.embedding(both) * goals).sum(), embedder.size
    ).chunk(2)
    caption = network.name
    if pair:
        caption += f"\nscore {np.dot(*network.model.embed_crops(np.stack(crops))):.2f}"
    return Explanation(caption, views, _scaled(own + mirrored.flip(2)))


def draw_explanations(
    photos: Sequence[str], models: Sequence[Path | None], file: Path, *, pair: bool, cropped: bool
) -> None:
    """A row for each photo: the ear, and then each network's heat map."""
    if pair and len(photos) != 2:
        raise InputError("--pair takes two photos")
    found = [explain(reload(model), photos, pair=pair, cropped=cropped) for model in models]
    figure = Figure(figsize=(1.8 * len(found) + 1.8, 2.5 * len(photos) + 0.5), layout="constrained")
    for row, panels in enumerate(figure.subplots(len(photos), len(found) + 1, squeeze=False)):
        for column, (axes, own) in enumerate(zip(panels, [found[0], *found], strict=True)):
            axes.imshow(own.views[row].permute(1, 2, 0).clamp(0, 1).numpy(), aspect="auto")
            if column:
                axes.imshow(
                    own.heat[row].numpy(), cmap="turbo", alpha=0.45, vmin=0, vmax=1, aspect="auto"
                )
            title = own.caption if column else Path(photos[row]).name
            axes.set_title(title, fontsize=9, parse_math=False)
            axes.set_axis_off()
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        figure.savefig(file, dpi=150)
    except ValueError as error:
        raise InputError(f"{file}: {error}") from error


def _scaled(heat: Tensor) -> Tensor:
    return heat / heat.amax((1, 2), keepdim=True).clamp(min=1e-12)
