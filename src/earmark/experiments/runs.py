"""One training run of an experiment, and its test. Tables that need the same run share it."""

import json
import shutil
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from earmark.errors import InputError
from earmark.evaluation.datasets import Dataset
from earmark.evaluation.metrics import Integers, cmc, ranks
from earmark.evaluation.searches import ranks_of
from earmark.evaluation.shots import describe
from earmark.evaluation.splits import by_subject
from earmark.experiments.copies import VERSIONS, split_with_copies
from earmark.files import replace_file
from earmark.progress import Progress
from earmark.recognition.bundle import Bundle
from earmark.recognition.model import Model
from earmark.training.data import Split, load_crops, split_for_training
from earmark.training.describing.run import train_describer
from earmark.training.embedding.training import learn
from earmark.training.loop import distributed
from earmark.training.loop.run_folder import RunFolder
from earmark.training.plan import Plan
from earmark.training.recipes.classification import Recipe
from earmark.training.recipes.describing import DescriberRecipe
from earmark.training.run import completed


@dataclass(frozen=True)
class Run:
    dataset: Dataset
    recipe: Recipe | DescriberRecipe
    copies: str
    start: Bundle | None
    out: Path

    @cached_property
    def config(self) -> dict[str, Any]:
        return self._plan(Split([], [], [])).config(self.recipe) | {"copies": self.copies}

    @cached_property
    def file(self) -> Path:
        digest = sha256(json.dumps(self.config, sort_keys=True).encode()).hexdigest()
        return self.out / "runs" / f"{digest[:16]}.json"

    @property
    def steps(self) -> int:
        photos = len(split_for_training(self.dataset, self.recipe).training)
        photos *= VERSIONS if self.copies else 1
        return max(photos // self.recipe.batch_size, 1) * self.recipe.epochs

    def result(self, device: torch.device, progress: Progress) -> dict[str, Any]:
        """Trains, or resumes, unless the result is there already."""
        if not self.file.exists():
            with (
                TemporaryDirectory(prefix="earmark-") as scratch,
                RunFolder.claim(self.file.with_suffix(""), self.config) as folder,
            ):
                split = self._split(Path(scratch))
                places = self._ranks(split, folder, device, progress)
                if not distributed.rank():
                    curve = cmc(places, len(by_subject(split.training)), np.ones(len(places)))
                    found = {"config": self.config, "probes": len(places), "cmc": curve.tolist()}
                    replace_file(self.file, json.dumps(found).encode())
                distributed.wait()
            shutil.rmtree(folder.path, ignore_errors=True)  # EARNet's checkpoint takes 700 MB
        saved: dict[str, Any] = json.loads(self.file.read_bytes())
        return saved

    def _plan(self, split: Split) -> Plan:
        locator = self.start.locator if self.start else None
        return Plan(self.dataset, split, self.start, locator, self.out / "rendered")

    def _split(self, scratch: Path) -> Split:
        if self.copies and isinstance(self.recipe, Recipe):
            return split_with_copies(self.dataset, self.recipe, self.copies, scratch)
        split = split_for_training(self.dataset, self.recipe)
        seen = {*self.start.trained_on, *self.start.validated_on} if self.start else set()
        if any(self.dataset.fingerprints[photo] in seen for photo in split.test):
            raise InputError(f"the model has seen test photos of {self.dataset.name}")
        return split

    def _ranks(
        self, split: Split, folder: RunFolder, device: torch.device, progress: Progress
    ) -> Integers:
        """A paper's network names people with its classifier; a describer, as a gallery does."""
        recipe, plan = self.recipe, self._plan(split)
        if isinstance(recipe, Recipe):
            read = partial(load_crops, progress=progress)
            learned = learn(split, recipe, folder, device, None, read, progress)
            test = read(split.test, (recipe.height, recipe.width))
            scores = learned.best_classifier().logits(test.crops).numpy()
            return ranks(
                scores, np.searchsorted(np.unique(learned.task.data.subjects), test.subjects)
            )
        if not (trained := train_describer(plan, recipe, folder, device, progress)):
            return np.empty(0, int)
        model = Model(completed(trained, plan, recipe).pack())
        enrolled, probes = (
            list(describe(model, photos, self.dataset.cropped, progress).values())
            for photos in (split.training, split.test)
        )
        return ranks_of(model.matcher, enrolled, probes)
