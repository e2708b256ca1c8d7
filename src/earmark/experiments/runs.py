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
import torch
from torch.utils.flop_counter import FlopCounterMode

from earmark.errors import InputError
from earmark.evaluation.datasets import Dataset
from earmark.evaluation.metrics import Templates, cmc, person_scores, ranks
from earmark.experiments.copies import VERSIONS, split_with_copies
from earmark.files import replace_file
from earmark.progress import Progress
from earmark.recognition.bundle import Bundle
from earmark.recognition.model import Model
from earmark.training import team
from earmark.training.building import build_embedder
from earmark.training.classification import Classification
from earmark.training.data import LabelledCrops, Split, load_crops, split_for_training
from earmark.training.fitting import keep_freed_memory
from earmark.training.learning import learn
from earmark.training.recipe import Recipe
from earmark.training.run import run_config
from earmark.training.run_folder import RunFolder
from earmark.training.trainer import Trainer
from earmark.training.validation import templates_of


@dataclass(frozen=True)
class Run:
    dataset: Dataset
    recipe: Recipe
    copies: str
    start: Model | None
    out: Path

    @cached_property
    def config(self) -> dict[str, Any]:
        return run_config(self.dataset, self.recipe, self.start) | {"copies": self.copies}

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
                found = self._test(self._split(Path(scratch)), folder, device, progress)
                if not team.rank():
                    replace_file(self.file, json.dumps({"config": self.config} | found).encode())
                team.wait()
            shutil.rmtree(folder.path, ignore_errors=True)  # EARNet's checkpoint takes 700 MB
        saved: dict[str, Any] = json.loads(self.file.read_bytes())
        return saved

    @property
    def _base(self) -> Bundle | None:
        return self.start.bundle if self.start else None

    def _split(self, scratch: Path) -> Split:
        if self.copies:
            return split_with_copies(self.dataset, self.recipe, self.copies, scratch)
        split = split_for_training(self.dataset, self.recipe)
        seen = {*self._base.trained_on, *self._base.validated_on} if self._base else set()
        if any(self.dataset.fingerprints[photo] in seen for photo in split.test):
            raise InputError(f"the model has seen test photos of {self.dataset.name}")
        return split

    def _test(
        self, split: Split, folder: RunFolder, device: torch.device, progress: Progress
    ) -> dict[str, Any]:
        """A paper's network names people with its classifier; a fine-tuned model, by templates."""
        start, size = self.start, self.recipe.crop_size
        detector = start.detector if start and not self.dataset.cropped else None
        read = partial(load_crops, progress=progress, detect=detector)
        learned = learn(split, self.recipe, folder, device, self._base, read, progress)
        test, people = read(split.test, size), np.unique(learned.task.data.subjects)
        if start:
            network, _ = learned.best_templates(progress)
            known = read(split.training, size)
            enrolled = Templates(templates_of(network, known.crops), known.subjects)
            scores = person_scores(enrolled, templates_of(network, test.crops))
        else:
            scores = learned.best_classifier().logits(test.crops).numpy()
        places = ranks(scores, np.searchsorted(people, test.subjects))
        return {
            "probes": len(places),
            "cmc": cmc(places, len(people), np.ones(len(places))).tolist(),
        }


def seconds_a_step(recipe: Recipe, device: torch.device) -> float:
    """Timed on random pixels."""
    keep_freed_memory()
    labels = torch.arange(recipe.batch_size)
    crops = torch.randint(256, (len(labels), *recipe.crop_size, 3), dtype=torch.uint8)
    data = LabelledCrops(labels.numpy().astype(str), crops, labels)
    task = Classification(build_embedder(recipe, download=False), data, recipe)
    trainer = Trainer(task, recipe, device)
    trainer.advance()
    trainer.step, started = 0, time.perf_counter()
    trainer.advance()
    return time.perf_counter() - started


@torch.no_grad()
def multiply_adds(recipe: Recipe) -> int:
    """In the convolutions and matrix products, for one image."""
    embedder = build_embedder(recipe, download=False).eval()
    with FlopCounterMode(display=False) as counter:
        embedder(torch.zeros(1, 3, *embedder.size))
    return int(counter.get_total_flops()) // 2
