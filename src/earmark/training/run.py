"""One training run, from a folder of photos to a model bundle."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from earmark.errors import InputError
from earmark.evaluation.datasets import read_dataset
from earmark.evaluation.evaluate import evaluate
from earmark.files import replace_file
from earmark.progress import SILENT, Progress
from earmark.recognition.bundle import Bundle, LocatorPart
from earmark.recognition.model import Model
from earmark.training.data import Split, split_for_training
from earmark.training.describing.run import train_describer
from earmark.training.embedding.run import train_classifier
from earmark.training.export.card import data_facts, model_card
from earmark.training.loop import distributed
from earmark.training.loop.run_folder import RunFolder
from earmark.training.plan import Plan, Trained
from earmark.training.recipes.classification import Recipe
from earmark.training.recipes.describing import DescriberRecipe


def train(
    data: str | os.PathLike[str] | None,
    out: str | os.PathLike[str],
    recipe: Recipe | DescriberRecipe,
    *,
    start: Model | None = None,
    device: str | None = None,
    calibrate_on: Sequence[Path] = (),
    report_on: Sequence[Path] = (),
    locator: LocatorPart | None = None,
    cache: Path | None = None,
    progress: Progress = SILENT,
) -> Path:
    """Train in the folder `out`, resuming what is there, and return the bundle's path.

    A `locator` from another model finds the ears, and lets the new one take any photo.
    The model `start` gives its weights in place of the base weights.
    The data sets in `report_on` are measured once, for the card, after every choice is made.
    """
    if isinstance(recipe, Recipe) and (data is None or calibrate_on):
        raise InputError("a classifier needs a folder of photos, and calibrates on those alone")
    dataset = None if data is None else read_dataset(Path(data))
    for tested in report_on:  # fail early
        read_dataset(Path(tested))
    plan = Plan(
        dataset,
        split_for_training(dataset, recipe) if dataset else Split([], [], []),
        start.bundle if start else None,
        locator,
        cache or Path(out, "rendered"),
        [read_dataset(Path(folder)) for folder in calibrate_on],
    )
    with (
        distributed.join(device) as processor,
        RunFolder.claim(Path(out), plan.config(recipe)) as folder,
    ):
        progress = SILENT if distributed.rank() else progress
        if isinstance(recipe, Recipe):
            trained = train_classifier(plan, recipe, folder, processor, progress)
        else:
            trained = train_describer(plan, recipe, folder, processor, progress)
        if trained:
            bundle = completed(trained, plan, recipe)
            model = Model(bundle.pack())
            evaluations = [evaluate(test, model, progress=progress) for test in report_on]
            facts = data_facts(dataset, plan.split, recipe.protocol) if dataset else []
            title = f"{trained.network} on {dataset.name if dataset else 'rendered people'}"
            card = model_card(title, facts + trained.facts, dataset, plan.start, evaluations)
            replace_file(folder.bundle, replace(bundle, card=card).pack())
    return folder.bundle


def completed(trained: Trained, plan: Plan, recipe: Recipe | DescriberRecipe) -> Bundle:
    """With its locator, and a record of the photos that it and its starting model have seen."""
    prints, start = plan.dataset.fingerprints if plan.dataset else {}, plan.start
    trained_on = {prints[photo] for photo in plan.split.training}
    validated_on = {prints[photo] for photo in plan.split.validation}
    calibrated_on = [dataset.sha256 for dataset in plan.calibration_sets]
    return replace(
        trained.bundle,
        config=trained.bundle.config | plan.config(recipe) | {"calibrated_on": calibrated_on},
        trained_on=sorted(trained_on.union(start.trained_on if start else ())),
        validated_on=sorted(validated_on.union(start.validated_on if start else ())),
        locator=plan.locator,
    )
