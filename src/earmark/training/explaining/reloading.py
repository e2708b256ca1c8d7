"""A trained model as PyTorch modules again, from its run's folder or from its bundle alone."""

from dataclasses import dataclass, fields
from pathlib import Path

import safetensors.torch
from torch import nn

from earmark.errors import InputError
from earmark.networks import Embedder
from earmark.networks.whitened import Whitened
from earmark.recognition.bundle import Bundle
from earmark.training.embedding.building import build_embedder
from earmark.training.export.graphs import stored_weights
from earmark.training.heads import build_head
from earmark.training.loop.run_folder import RunFolder
from earmark.training.loop.trainer import section
from earmark.training.recipes.classification import Recipe, is_own


@dataclass(frozen=True)
class Classifier:
    embedder: Embedder
    embedding: Embedder | Whitened  # what the bundle takes from that embedder
    head: nn.Module | None  # only a run's folder has it


def reload_classifier(bundle: Bundle, run: Path | None = None) -> Classifier:
    weights = stored_weights(bundle.weights, "embedder.")
    settings = bundle.config.keys() & {field.name for field in fields(Recipe)}
    recipe = Recipe(**{name: bundle.config[name] for name in settings})
    if is_own(recipe.backbone):
        raise InputError(
            f"the backbone {recipe.backbone} is code, which a model's file may not run"
        )
    embedder, head = build_embedder(recipe, download=False), None
    embedding: Embedder | Whitened = embedder
    if "projection" in weights:
        embedding = Whitened(embedder)
        embedding.centre, embedding.projection = (
            weights[name].float() for name in ("centre", "projection")
        )
    embedding.eval().load_state_dict(weights)
    if run:
        checkpoint = safetensors.torch.load(RunFolder(run).checkpoint.read_bytes())
        task = section(checkpoint, "best" if embedding is embedder else "network")
        weights = section(task, "head", ".")
        head = build_head(recipe, len(next(iter(weights.values()))))
        head.load_state_dict(weights)
    return Classifier(embedder, embedding, head)
