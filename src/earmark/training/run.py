"""One training run, from a folder of photos to a model bundle."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from earmark.evaluation.datasets import Dataset, read_dataset
from earmark.evaluation.evaluate import evaluate
from earmark.files import replace_file
from earmark.networks.blended import Blended
from earmark.progress import SILENT, Progress
from earmark.recognition.bundle import Bundle, DetectorPart
from earmark.recognition.detector import Detector
from earmark.recognition.model import Model
from earmark.training import team
from earmark.training.card import model_card
from earmark.training.data import load_crops, split_for_training
from earmark.training.export import export_templates
from earmark.training.learning import learn
from earmark.training.recipe import Recipe
from earmark.training.reloading import PARTNER, partner_config
from earmark.training.run_folder import RunFolder


def train(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    recipe: Recipe,
    *,
    start: Model | None = None,
    device: str | None = None,
    report_on: Sequence[Path] = (),
    detector: DetectorPart | None = None,
    progress: Progress = SILENT,
) -> Path:
    """Train in the folder `out`, resuming what is there, and return the bundle's path.

    A `detector` from another model crops the photos, and lets the new one take any photo.
    The model `start` gives its weights in place of the backbone's base weights.
    The data sets in `report_on` are measured once, for the card, after every choice is made.
    """
    dataset, *_ = (read_dataset(Path(folder)) for folder in (data, *report_on))  # fail early
    split = split_for_training(dataset, recipe)
    prints, config = dataset.fingerprints, run_config(dataset, recipe, start)
    base = start.bundle if start else None
    trained_on = {prints[photo] for photo in split.training} | set(base.trained_on if base else ())
    validated_on = {prints[photo] for photo in split.validation}
    validated_on |= set(base.validated_on if base else ())
    with team.join(device) as processor, RunFolder.claim(Path(out), config) as folder:
        progress = SILENT if team.rank() else progress
        detect = Detector(detector) if detector and not dataset.cropped else None
        read = partial(load_crops, progress=progress, detect=detect)
        learned = learn(split, recipe, folder, processor, base, read, progress)
        if team.rank():
            return folder.bundle

        progress.note("Exporting.")
        network, choice = learned.best_templates(progress)
        if base and isinstance(network, Blended):
            config[PARTNER] = partner_config(base)
        bundle = Bundle(
            embedder=export_templates(network.cpu(), learned.validation.probes.crops),
            height=recipe.crop_size[0],
            width=recipe.crop_size[1],
            dimensions=recipe.dimensions,
            calibration=learned.validation.calibrate(network),
            card="",
            config=config,
            trained_on=sorted(trained_on),
            validated_on=sorted(validated_on),
            detector=detector,
        )
        model = Model(bundle.pack())
        evaluations = [evaluate(test, model, progress=progress) for test in report_on]
        card = model_card(recipe, dataset, split, base, choice, evaluations)
        replace_file(folder.bundle, replace(bundle, card=card).pack())
    return folder.bundle


def run_config(dataset: Dataset, recipe: Recipe, start: Model | None) -> dict[str, Any]:
    """All that decides a run's result."""
    contents = json.dumps([[photo.subject, own] for photo, own in dataset.fingerprints.items()])
    return asdict(recipe) | {
        "dataset": dataset.name,
        "dataset_sha256": hashlib.sha256(contents.encode()).hexdigest(),
        "start_sha256": start and start.sha256,
    }
