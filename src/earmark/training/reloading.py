"""A trained model as PyTorch modules again, from its run's folder or from its bundle alone."""

from dataclasses import dataclass, fields
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from earmark.errors import InputError
from earmark.networks import Embedder
from earmark.networks.aligner import THUMBNAIL
from earmark.networks.whitened import Whitened
from earmark.recognition.model import Model
from earmark.training.building import build_embedder
from earmark.training.heads import build_head
from earmark.training.inheritance import inherit, stored_weights
from earmark.training.recipe import Recipe
from earmark.training.run_folder import RunFolder
from earmark.training.trainer import section


@dataclass(frozen=True)
class Reloaded:
    name: str
    model: Model
    embedder: Embedder
    templates: Embedder | Whitened  # what the bundle's graph runs
    head: nn.Module | None  # only a run's folder has it


def reload(path: Path | None) -> Reloaded:
    """With no path, the bundled model."""
    run = RunFolder(path) if path and path.is_dir() else None
    model = Model.load(run.bundle if run else path)
    config, known = model.bundle.config, {field.name for field in fields(Recipe)}
    recipe = Recipe(**{name: value for name, value in config.items() if name in known})
    embedder, head = build_embedder(recipe, download=False), None
    stored = stored_weights(model.bundle.embedder, "embedder")
    templates: Embedder | Whitened = embedder
    if "projection" in stored:
        templates = Whitened(embedder)
        templates.centre, templates.projection = stored["centre"], stored["projection"]
    if run:
        checkpoint = safetensors.torch.load(run.checkpoint.read_bytes())
        task = section(checkpoint, "best" if templates is embedder else "network")
        embedder.load_state_dict(section(task, "embedder", "."))
        weights = section(task, "head", ".")
        head = build_head(recipe, len(next(iter(weights.values()))))
        head.load_state_dict(weights)
    elif templates is embedder or recipe.backbone in ("cfdcnet", "earnet"):
        raise InputError(f"{path}: this bundle is not enough; give the folder of its run")
    else:
        examples = torch.randn(2, 3, *embedder.size)
        inherit(embedder.backbone, stored_weights(model.bundle.embedder, "backbone"), examples)
        if embedder.aligner:
            examples = torch.rand(2, 3, *THUMBNAIL)
            inherit(embedder.aligner, stored_weights(model.bundle.embedder, "aligner"), examples)
    name = path.resolve().stem if path else "bundled"
    return Reloaded(name, model, embedder, templates.eval(), head)
