"""The network that a recipe names."""

import sys
from pathlib import Path
from pkgutil import resolve_name

import torch
from torch import nn

from earmark.errors import InputError
from earmark.networks import CFDCNet, EARNet
from earmark.networks.embedder import Embedder, timm_backbone
from earmark.training.recipes.classification import Recipe, is_own


def build_embedder(recipe: Recipe, *, download: bool = True) -> Embedder:
    """Without `download`, base weights are left out, for others to take their place."""
    torch.manual_seed(recipe.seed)
    try:
        embedder = Embedder(
            _backbone(recipe, recipe.pretrained and download),
            (recipe.height, recipe.width),
            recipe.dimensions if recipe.neck else None,
            local_contrast=recipe.local_contrast,
        )
    except Exception as error:  # timm and its download client share no error type
        raise InputError(f"cannot build the backbone {recipe.backbone}: {error}") from error
    if embedder.dimensions != recipe.dimensions:
        raise InputError(f"with no neck, dimensions must be {embedder.dimensions}")
    return embedder


def _backbone(recipe: Recipe, pretrained: bool) -> nn.Module:
    size = recipe.height, recipe.width
    if recipe.backbone == "cfdcnet":
        return CFDCNet(
            0,
            dynamic=recipe.dynamic,
            eca=recipe.eca,
            eca_kernel=recipe.eca_kernel or None,
            pooling=recipe.pooling,
            pretrained=pretrained,
            pooling_ramp=recipe.pooling_ramp if recipe.pretrained else 0,
        )
    if recipe.backbone == "earnet":
        return EARNet(
            0,
            simam=recipe.simam,
            e_lambda=recipe.e_lambda,
            regulariser=recipe.regulariser,
            block_size=recipe.block_size,
            keep_prob=recipe.keep_prob,
            z=recipe.z,
            size=size,
        )
    if is_own(recipe.backbone):
        return _own_backbone(recipe.backbone)
    return timm_backbone(recipe.backbone, size, pretrained=pretrained)


def _own_backbone(name: str) -> nn.Module:
    sys.path.append(str(Path.cwd()))  # as `python` would find it, but last
    backbone = resolve_name(name)()
    if not isinstance(backbone, nn.Module):
        raise TypeError("it is not a PyTorch module")
    return backbone
