"""One training run, from a folder of photos to a model bundle."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch
from torch import nn

from earmark.errors import InputError
from earmark.evaluation.datasets import fingerprint, read_dataset
from earmark.evaluation.evaluate import evaluate
from earmark.files import replace_file
from earmark.networks import Embedder
from earmark.networks.templates import TemplateNetwork
from earmark.progress import SILENT, Progress
from earmark.recognition.bundle import Bundle, DetectorPart
from earmark.recognition.model import Model
from earmark.training.card import model_card
from earmark.training.classification import Classification
from earmark.training.data import load_crops, split_for_training
from earmark.training.export import check_agreement, to_onnx
from earmark.training.fitting import fit, pick_device
from earmark.training.recipe import Recipe
from earmark.training.run_folder import RunFolder
from earmark.training.trainer import Trainer
from earmark.training.validation import Validation
from earmark.training.whitening import whiten


def train(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    recipe: Recipe,
    *,
    device: str | None = None,
    report_on: Sequence[Path] = (),
    detector: DetectorPart | None = None,
    progress: Progress = SILENT,
) -> Path:
    """Train in the folder `out`, resuming what is there, and return the bundle's path.

    The photos are ear crops; a `detector` from another model lets the new one take any photo.
    The data sets in `report_on` are measured once, for the card, after every choice is made.
    """
    processor = pick_device(device)
    dataset, *_ = (read_dataset(Path(folder)) for folder in (data, *report_on))  # fail early
    split = split_for_training(dataset, recipe)
    prints = {photo: fingerprint(photo.path) for photo in dataset.photos}
    contents = json.dumps([[photo.subject, prints[photo]] for photo in dataset.photos])
    config = asdict(recipe) | {
        "dataset": dataset.name,
        "dataset_sha256": hashlib.sha256(contents.encode()).hexdigest(),
    }
    with RunFolder.claim(Path(out), config) as folder:
        embedder = _build_embedder(recipe, fresh=not folder.checkpoint.exists())
        validation = Validation.load(split, recipe, progress)
        # A quarter larger than the network's input, so that zooming in loses no detail.
        size = recipe.height * 5 // 4, recipe.width * 5 // 4
        training = load_crops(split.training, size, progress)
        trainer = Trainer(Classification(embedder, training, recipe), recipe, processor)
        history = fit(
            trainer, embedder, partial(validation.error, embedder), "EER", folder, progress
        )

        progress.note("Exporting.")
        network: nn.Module = whiten(embedder, training, recipe, progress)
        whitened_error = validation.error(network)
        if whitened_error > min(history.errors):
            network = embedder
            embedder.load_state_dict(history.best_weights)
        network.cpu()
        bundle = Bundle(
            embedder=to_onnx(TemplateNetwork(network), validation.probes.crops),
            height=recipe.height,
            width=recipe.width,
            dimensions=recipe.dimensions,
            calibration=validation.calibrate(network),
            card="",
            config=config,
            trained_on=sorted({prints[photo] for photo in split.training}),
            validated_on=sorted({prints[photo] for photo in split.validation}),
            detector=detector,
        )
        model = Model(bundle.pack())
        check_agreement(model, network, validation.probes.crops)
        evaluations = [evaluate(test, model, progress=progress) for test in report_on]
        card = model_card(recipe, dataset, split, history.errors, whitened_error, evaluations)
        replace_file(folder.bundle, replace(bundle, card=card).pack())
    return folder.bundle


def _build_embedder(recipe: Recipe, *, fresh: bool) -> Embedder:
    torch.manual_seed(recipe.seed)
    size, pretrained = (recipe.height, recipe.width), recipe.pretrained and fresh
    try:
        return Embedder(recipe.backbone, size, recipe.dimensions, pretrained=pretrained)
    except Exception as error:  # timm and its download client share no error type
        raise InputError(f"cannot build the timm backbone {recipe.backbone}: {error}") from error
