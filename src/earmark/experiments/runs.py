"""One training run of an experiment, and its test. Tables that need the same run share it."""

import json
import shutil
import time
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.torch
import torch

from earmark.errors import InputError
from earmark.evaluation.datasets import Dataset
from earmark.evaluation.metrics import Integers, cmc, ranks
from earmark.evaluation.searches import ranks_of
from earmark.evaluation.shots import describe
from earmark.evaluation.splits import by_subject, split_photos
from earmark.experiments.copies import VERSIONS, split_with_copies
from earmark.files import replace_file
from earmark.progress import Progress
from earmark.recognition.bundle import Bundle
from earmark.recognition.model import Model
from earmark.training.data import Reader, Split, load_crops, split_for_training
from earmark.training.describing.run import train_describer
from earmark.training.embedding.training import learn
from earmark.training.loop import distributed
from earmark.training.loop.run_folder import History, RunFolder
from earmark.training.loop.trainer import Trainer
from earmark.training.plan import Plan
from earmark.training.recipes.classification import Recipe
from earmark.training.recipes.describing import DescriberRecipe
from earmark.training.run import completed

_CHECKPOINT_SECONDS = 120
_TRIAL_SHARES = 5 / 6, 1 / 6  # of the training photos, where a split keeps none for validation


class _Scratch(RunFolder):
    """Saves seldom, as EARNet's checkpoint takes 700 MB, and most runs end before it is needed."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.saved_at = time.monotonic()

    def save(self, trainer: Trainer, history: History) -> None:
        if time.monotonic() - self.saved_at > _CHECKPOINT_SECONDS:
            super().save(trainer, history)
            self.saved_at = time.monotonic()


@dataclass(frozen=True)
class Run:
    dataset: Dataset
    recipe: Recipe | DescriberRecipe
    out: Path
    copies: str = ""
    start: Bundle | None = None
    earlier: Run | None = None  # whose weights it goes on from
    keep: bool = False  # its weights, for a later run
    trial: bool = False  # it is scored on validation photos, and never reads the test's
    aligned: bool = False  # by the open model's locator, which has seen no real photo

    @cached_property
    def config(self) -> dict[str, Any]:
        earlier = self.earlier.file.stem if self.earlier else None
        own = {"copies": self.copies, "earlier": earlier, "trial": self.trial}
        return self._plan(Split([], [], [])).config(self.recipe) | own | {"aligned": self.aligned}

    @cached_property
    def file(self) -> Path:
        digest = sha256(json.dumps(self.config, sort_keys=True).encode()).hexdigest()
        return self.out / "runs" / f"{digest[:16]}.json"

    @property
    def weights(self) -> Path:
        return self.file.with_suffix(".safetensors")

    @property
    def done(self) -> bool:
        return self.file.exists()

    @property
    def steps(self) -> int:
        photos = len(split_for_training(self.dataset, self.recipe).training)
        photos *= VERSIONS if self.copies else 1
        return max(photos // self.recipe.batch_size, 1) * self.recipe.epochs

    def result(self) -> dict[str, Any]:
        saved: dict[str, Any] = json.loads(self.file.read_bytes())
        return saved

    def train(self, device: torch.device, progress: Progress) -> None:
        """Or resume. It writes the result."""
        with (
            TemporaryDirectory(prefix="earmark-") as scratch,
            _Scratch.claim(self.file.with_suffix(""), self.config) as folder,
        ):
            split = self.split(Path(scratch))
            people = len(by_subject(split.training))
            try:
                places = self._ranks(split, folder, device, progress)
            except InputError as error:
                if not (self.trial and "diverged" in str(error)):
                    raise
                places = np.full(len(split.test), people)  # so another rate is chosen
            if not distributed.rank():
                curve = cmc(places, people, np.ones(len(places)))
                found = {"config": self.config, "probes": len(places), "cmc": curve.tolist()}
                replace_file(self.file, json.dumps(found).encode())
            distributed.wait()
        shutil.rmtree(folder.path, ignore_errors=True)

    def split(self, scratch: Path) -> Split:
        if self.copies and isinstance(self.recipe, Recipe):
            split = split_with_copies(self.dataset, self.recipe, self.copies, scratch)
        else:
            split = split_for_training(self.dataset, self.recipe)
            if (seen := self.seen) and any(
                self.dataset.fingerprints[photo] in seen for photo in split.test
            ):
                raise InputError(f"the model has seen test photos of {self.dataset.name}")
        if not self.trial:
            return split
        if split.validation:
            return Split(split.training, [], split.validation)
        training, validation = split_photos(split.training, _TRIAL_SHARES, self.recipe.seed)
        return Split(training, [], validation)

    def reader(self, progress: Progress) -> Reader:
        if not self.aligned:
            return partial(load_crops, progress=progress)
        locator = Model.load("open").describer.locator
        find = locator.in_crop if self.dataset.cropped else locator
        return partial(load_crops, progress=progress, find=find, aligned=True)

    @property
    def seen(self) -> set[str]:
        """The fingerprints of the photos that its starting weights may have learnt from."""
        if self.start:
            return {*self.start.trained_on, *self.start.validated_on}
        if self.earlier:
            return set(self.earlier.dataset.fingerprints.values())
        return set()

    def _plan(self, split: Split) -> Plan:
        locator = self.start.locator if self.start else None
        return Plan(self.dataset, split, self.start, locator, self.out / "rendered")

    def _ranks(
        self, split: Split, folder: RunFolder, device: torch.device, progress: Progress
    ) -> Integers:
        """A paper's network names people with its classifier; a describer, as a gallery does."""
        recipe, plan = self.recipe, self._plan(split)
        if isinstance(recipe, Recipe):
            read = self.reader(progress)
            earlier = safetensors.torch.load_file(self.earlier.weights) if self.earlier else None
            task = learn(plan, recipe, folder, device, read, progress, earlier).best_classifier()
            if self.keep and not distributed.rank():
                replace_file(self.weights, _halved(task.embedder.state_dict()))
            test = read(split.test, (recipe.height, recipe.width))
            return ranks(
                task.logits(test.crops).numpy(), np.searchsorted(task.names, test.subjects)
            )
        if not (trained := train_describer(plan, recipe, folder, device, progress)):
            return np.empty(0, int)
        model = Model(completed(trained, plan, recipe).pack())
        enrolled, probes = (
            list(describe(model, photos, self.dataset.cropped, progress).values())
            for photos in (split.training, split.test)
        )
        return ranks_of(model.matcher, enrolled, probes)


def _halved(state: dict[str, torch.Tensor]) -> bytes:
    """With the matrices and kernels in 16 bits."""
    stored = {name: own.half() if own.ndim in (2, 4) else own for name, own in state.items()}
    return safetensors.torch.save({name: own.cpu().contiguous() for name, own in stored.items()})
