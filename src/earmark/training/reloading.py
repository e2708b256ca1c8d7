"""A trained model as PyTorch modules again, from its run's folder or from its bundle alone."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from earmark.errors import InputError
from earmark.networks import Embedder
from earmark.networks.aligner import THUMBNAIL
from earmark.networks.blended import Blended
from earmark.networks.templates import TemplateNetwork
from earmark.networks.whitened import Whitened
from earmark.recognition.bundle import Bundle
from earmark.recognition.model import Model
from earmark.training.building import build_embedder
from earmark.training.heads import build_head
from earmark.training.inheritance import inherit, stored_weights
from earmark.training.recipe import Recipe
from earmark.training.run_folder import RunFolder
from earmark.training.trainer import section

PARTNER = "partner_config"  # in a bundle's config, if its templates are blended


@dataclass(frozen=True)
class Reloaded:
    name: str
    model: Model
    embedder: Embedder
    embedding: Embedder | Whitened  # what the bundle takes from that embedder
    templates: nn.Module  # the bundle's whole graph
    head: nn.Module | None  # only a run's folder has it


def reload(path: Path | None) -> Reloaded:
    """With no path, the bundled model."""
    run = RunFolder(path) if path and path.is_dir() else None
    model = Model.load(run.bundle if run else path)
    graph, recipe = model.bundle.embedder, _recipe_in(model.bundle.config)
    embedder, head = build_embedder(recipe, download=False), None
    embedding = _as_stored(embedder, graph, "embedder")
    if run:
        checkpoint = safetensors.torch.load(run.checkpoint.read_bytes())
        task = section(checkpoint, "best" if embedding is embedder else "network")
        embedder.load_state_dict(section(task, "embedder", "."))
        weights = section(task, "head", ".")
        head = build_head(recipe, len(next(iter(weights.values()))))
        head.load_state_dict(weights)
    elif embedding is embedder or recipe.backbone in ("cfdcnet", "earnet"):
        raise InputError(f"{path}: this bundle is not enough; give the folder of its run")
    else:
        _fill(embedder, graph, "embedder")
    templates: nn.Module = TemplateNetwork(embedding)
    if model.bundle.config.get(PARTNER) and isinstance(embedding, Whitened):
        templates = Blended(embedding, partner_in(model.bundle), recipe.dimensions)
        for name in ("blend", "side"):
            templates.get_submodule(name).load_state_dict(stored_weights(graph, name))
    name = path.resolve().stem if path else "bundled"
    return Reloaded(name, model, embedder, embedding, templates.eval(), head)


def partner_config(bundle: Bundle) -> dict[str, Any]:
    config: dict[str, Any] = bundle.config.get(PARTNER) or bundle.config
    return config


def partner_in(bundle: Bundle) -> Whitened:
    """A bundle's partner or, if it has none, its own network, to serve as one."""
    name = "partner" if bundle.config.get(PARTNER) else "embedder"
    embedder = build_embedder(_recipe_in(partner_config(bundle)), download=False)
    partner = _as_stored(embedder, bundle.embedder, name)
    if embedder.aligner or not isinstance(partner, Whitened):
        raise InputError("partner needs a starting model with whitened features and no aligner")
    _fill(embedder, bundle.embedder, name)
    return partner


def _recipe_in(config: dict[str, Any]) -> Recipe:
    known = {field.name for field in fields(Recipe)}
    return Recipe(**{name: value for name, value in config.items() if name in known})


def _as_stored(embedder: Embedder, graph: bytes, name: str) -> Embedder | Whitened:
    if "projection" not in (stored := stored_weights(graph, name)):
        return embedder
    whitened = Whitened(embedder)
    whitened.centre, whitened.projection = stored["centre"], stored["projection"]
    return whitened


def _fill(embedder: Embedder, graph: bytes, name: str) -> None:
    inherit(
        embedder.backbone,
        stored_weights(graph, name, "backbone"),
        torch.randn(2, 3, *embedder.size),
    )
    if embedder.aligner:
        inherit(
            embedder.aligner, stored_weights(graph, name, "aligner"), torch.rand(2, 3, *THUMBNAIL)
        )
