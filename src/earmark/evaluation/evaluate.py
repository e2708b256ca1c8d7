"""One model on one data set, under one protocol."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from earmark.errors import InputError, NoEarError, PhotoError
from earmark.evaluation.datasets import read_dataset
from earmark.evaluation.intervals import Estimate
from earmark.evaluation.measures import (
    LABELS,
    closed_set_measures,
    open_set_measures,
    pair_measures,
    prepare_searches,
)
from earmark.evaluation.metrics import PairCounts, Templates, count_pairs
from earmark.evaluation.protocols import Trial, plan_trial
from earmark.evaluation.splits import Protocol
from earmark.folders import LabelledPhoto
from earmark.progress import SILENT, Progress
from earmark.recognition.model import Model


@dataclass(frozen=True)
class Evaluation:
    dataset: str
    protocol: Protocol
    method: str
    model_sha256: str
    seed: int
    people: int
    enrolled: int
    probes: int
    measures: dict[str, Estimate]
    cmc: list[float]
    pairs: PairCounts

    @property
    def summary(self) -> str:
        return (
            f"{self.dataset}, {self.protocol}: {self.method}. "
            f"{self.people:,} people, {self.enrolled:,} enrolled photos, {self.probes:,} probes."
        )

    def table(self) -> list[tuple[str, str, str]]:
        """Label, value and 95% interval of each measure."""
        return [(label, *self.measures[name].percentages()) for name, label in LABELS.items()]

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "pairs"}


def evaluate(
    data: str | os.PathLike[str],
    model: Model | None = None,
    *,
    protocol: Protocol = Protocol.UNSEEN_PEOPLE,
    seed: int = 0,
    cropped: bool = False,
    progress: Progress = SILENT,
) -> Evaluation:
    model, dataset, protocol = model or Model.load(), read_dataset(Path(data)), Protocol(protocol)
    trial = plan_trial(dataset, model.bundle, protocol, seed)
    enrolled, probes = embed_trial(trial, model, cropped or dataset.cropped, progress)
    if protocol == Protocol.CLOSED_SET:
        pairs = count_pairs(probes, enrolled)  # a pair of two training photos would flatter
    else:
        pairs = count_pairs(enrolled.joined(probes))
    searches = prepare_searches(enrolled, probes, model.bundle.calibration, seed)
    measures, curve = closed_set_measures(searches)
    return Evaluation(
        dataset=dataset.name,
        protocol=protocol,
        method=trial.method,
        model_sha256=model.sha256,
        seed=seed,
        people=searches.scores.shape[1],
        enrolled=len(enrolled.rows),
        probes=len(probes.rows),
        measures=measures | pair_measures(pairs, seed) | open_set_measures(searches, seed),
        cmc=curve.tolist(),
        pairs=pairs,
    )


def embed_trial(
    trial: Trial, model: Model, cropped: bool, progress: Progress
) -> tuple[Templates, Templates]:
    """The enrolled templates, and those of the probes whose person is enrolled."""
    enrolled = _embed(model, trial.enrolled, cropped, progress)
    probes = _embed(model, trial.probes, cropped, progress)
    probes = probes.where(np.isin(probes.subjects, enrolled.subjects))
    if len(set(probes.subjects)) < 2:
        raise InputError("the data set has too few photos: two people must have some to test")
    return enrolled, probes


def _embed(
    model: Model, photos: Sequence[LabelledPhoto], cropped: bool, progress: Progress
) -> Templates:
    rows, subjects = [], []
    ears = model.try_ears([photo.path for photo in photos], cropped=cropped)
    for photo, ear in zip(progress.track(photos, "Embedding"), ears, strict=True):
        if isinstance(ear, NoEarError):
            # Leaving it out would flatter the model. A zero template matches nobody.
            progress.note(f"Counted as a miss: {ear}")
            rows.append(np.zeros(model.dimensions, np.float32))
            subjects.append(photo.subject)
        elif isinstance(ear, PhotoError):
            progress.bad_photo(ear)
        else:
            rows.append(ear.template)
            subjects.append(photo.subject)
    return Templates(np.array(rows, np.float32), np.array(subjects, str))
