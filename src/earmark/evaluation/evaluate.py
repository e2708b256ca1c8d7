"""One model on one data set, under one protocol."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from earmark.errors import InputError, NoEarError, PhotoError
from earmark.evaluation.datasets import read_dataset
from earmark.evaluation.groups import HEADINGS, Group, by_group
from earmark.evaluation.intervals import Estimate
from earmark.evaluation.measures import (
    LABELS,
    PROMISES,
    closed_set_measures,
    comparison_measures,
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
    promised: dict[str, float]  # the most that some of those measures should be
    groups: list[Group]
    cmc: list[float]
    pairs: PairCounts

    @property
    def summary(self) -> str:
        return (
            f"{self.dataset}, {self.protocol}: {self.method}. "
            f"{self.people:,} people, {self.enrolled:,} enrolled photos, {self.probes:,} probes."
        )

    def tables(self) -> list[list[tuple[str, ...]]]:
        """The measures and, if there are any, the groups. Each table starts with its headings."""
        measures: list[tuple[str, ...]] = [("Measure", "Observed", "95% interval", "Promised")]
        for name, label in LABELS.items():
            promise = f"at most {100 * self.promised[name]:g}%" if name in self.promised else ""
            measures.append((label, *self.measures[name].percentages(), promise))
        groups = [HEADINGS, *(group.cells() for group in self.groups)]
        return [measures, groups] if self.groups else [measures]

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
    enrolled, probes, photos = embed_trial(trial, model, cropped or dataset.cropped, progress)
    if protocol == Protocol.CLOSED_SET:
        pairs = count_pairs(probes, enrolled)  # a pair of two training photos would flatter
    else:
        pairs = count_pairs(enrolled.joined(probes))
    searches = prepare_searches(enrolled, probes, model.bundle.calibration, seed)
    measures, curve = closed_set_measures(searches)
    measures |= comparison_measures(enrolled, probes, searches)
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
        promised=PROMISES,
        groups=by_group(searches, [dataset.groups.get(photo.path, ()) for photo in photos], seed),
        cmc=curve.tolist(),
        pairs=pairs,
    )


def embed_trial(
    trial: Trial, model: Model, cropped: bool, progress: Progress
) -> tuple[Templates, Templates, list[LabelledPhoto]]:
    """The enrolled templates; those of the probes whose person is enrolled; and those probes."""
    enrolled, _ = _embed(model, trial.enrolled, cropped, progress)
    people = set(enrolled.subjects)
    members = [photo for photo in trial.probes if photo.subject in people]
    probes, photos = _embed(model, members, cropped, progress)
    if len(set(probes.subjects)) < 2:
        raise InputError("the data set has too few photos: two people must have some to test")
    return enrolled, probes, photos


def _embed(
    model: Model, photos: Sequence[LabelledPhoto], cropped: bool, progress: Progress
) -> tuple[Templates, list[LabelledPhoto]]:
    rows = {}
    ears = model.try_ears([photo.path for photo in photos], cropped=cropped)
    for photo, ear in zip(progress.track(photos, "Embedding"), ears, strict=True):
        if isinstance(ear, NoEarError):
            # Leaving it out would flatter the model. A zero template matches nobody.
            progress.note(f"Counted as a miss: {ear}")
            rows[photo] = np.zeros(model.dimensions, np.float32)
        elif isinstance(ear, PhotoError):
            progress.bad_photo(ear)
        else:
            rows[photo] = ear.vector
    subjects = np.array([photo.subject for photo in rows], str)
    return Templates(np.array(list(rows.values()), np.float32), subjects), list(rows)
