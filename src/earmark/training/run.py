"""One training run, from a folder of photos to a model bundle."""

import ctypes
import hashlib
import json
import os
import platform
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from earmark.errors import InputError
from earmark.evaluation.datasets import fingerprint, read_dataset
from earmark.evaluation.evaluate import evaluate
from earmark.files import replace_file
from earmark.networks import Embedder
from earmark.progress import SILENT, Progress
from earmark.recognition.bundle import Bundle
from earmark.recognition.model import Model
from earmark.training.card import model_card
from earmark.training.data import load_crops, split_for_training
from earmark.training.export import check_agreement, to_onnx
from earmark.training.recipe import Recipe
from earmark.training.run_folder import History, RunFolder
from earmark.training.trainer import Trainer
from earmark.training.validation import Validation

_CHECKPOINT_SECONDS = 60


def train(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    recipe: Recipe,
    *,
    device: str | None = None,
    report_on: Sequence[Path] = (),
    progress: Progress = SILENT,
) -> Path:
    """Train in the folder `out`, resuming what is there, and return the bundle's path.

    The data sets in `report_on` are measured once, for the card, after every choice is made.
    """
    processor = _pick_device(device)
    dataset, *_ = (read_dataset(Path(folder)) for folder in (data, *report_on))  # fail early
    split = split_for_training(dataset, recipe)
    prints = {photo: fingerprint(photo.path) for photo in dataset.photos}
    contents = json.dumps([[photo.subject, prints[photo]] for photo in dataset.photos])
    config = asdict(recipe) | {
        "dataset": dataset.name,
        "dataset_sha256": hashlib.sha256(contents.encode()).hexdigest(),
    }
    with RunFolder.claim(Path(out), config) as folder:
        _keep_freed_memory()
        embedder = _build_embedder(recipe, fresh=not folder.checkpoint.exists())
        validation = Validation.load(split, recipe, progress)
        # A quarter larger than the network's input, so that zooming in loses no detail.
        size = recipe.height * 5 // 4, recipe.width * 5 // 4
        training = load_crops(split.training, size, progress)
        history = _fit(Trainer(embedder, training, recipe, processor), validation, folder, progress)

        progress.note("Exporting.")
        embedder.cpu().load_state_dict(history.best_weights)
        bundle = Bundle(
            embedder=to_onnx(embedder, validation.probes.crops),
            height=recipe.height,
            width=recipe.width,
            dimensions=recipe.dimensions,
            calibration=validation.calibrate(embedder),
            card="",
            config=config,
            trained_on=sorted({prints[photo] for photo in split.training}),
            validated_on=sorted({prints[photo] for photo in split.validation}),
        )
        model = Model(bundle.pack())
        check_agreement(model, embedder, validation.probes.crops)
        evaluations = [evaluate(test, model, progress=progress) for test in report_on]
        card = model_card(recipe, dataset, split, history.errors, evaluations)
        replace_file(folder.bundle, replace(bundle, card=card).pack())
    return folder.bundle


def _pick_device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError) as error:  # a CPU-only build asserts
        raise InputError(f"the device {name} is not available here") from error
    return device


def _keep_freed_memory() -> None:
    """Stop glibc from returning each step's buffers to the kernel, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)


def _build_embedder(recipe: Recipe, *, fresh: bool) -> Embedder:
    torch.manual_seed(recipe.seed)
    size, pretrained = (recipe.height, recipe.width), recipe.pretrained and fresh
    try:
        return Embedder(recipe.backbone, size, recipe.dimensions, pretrained=pretrained)
    except Exception as error:  # timm and its download client share no error type
        raise InputError(f"cannot build the timm backbone {recipe.backbone}: {error}") from error


def _fit(
    trainer: Trainer, validation: Validation, folder: RunFolder, progress: Progress
) -> History:
    history = folder.resume(trainer)
    if trainer.step:
        progress.note(f"Resuming at step {trainer.step} of {trainer.total_steps}.")
    saved_at = time.monotonic()
    losses = []
    for _ in progress.track(range(trainer.step, trainer.total_steps), "Training"):
        losses.append(trainer.advance())
        epoch, batch = divmod(trainer.step, trainer.steps_per_epoch)
        if batch == 0:
            error = validation.error(trainer.embedder)
            if error <= min(history.errors, default=1):
                weights = trainer.embedder.state_dict()
                history.best_weights = {name: value.clone() for name, value in weights.items()}
            history.errors.append(error)
            progress.note(
                f"Epoch {epoch} of {trainer.recipe.epochs}: "
                f"loss {sum(losses) / len(losses):.3f}, validation EER {error:.2%}"
            )
            losses.clear()
        if batch == 0 or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            folder.save(trainer, history)
            saved_at = time.monotonic()
    return history
