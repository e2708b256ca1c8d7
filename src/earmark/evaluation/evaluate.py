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
    comparison_measures,
    pair_measures,
    search_measures,
)
from earmark.evaluation.metrics import PairCounts, cmc, count_pairs
from earmark.evaluation.pairs import MOST_PHOTOS, Pairs, score_pairs, thinned
from earmark.evaluation.protocols import Trial, plan_trial
from earmark.evaluation.robustness import FLAW_HEADINGS, FlawResult, under_flaws
from earmark.evaluation.searches import RememberingMatcher, Sample, Searches
from earmark.evaluation.splits import Protocol
from earmark.folders import LabelledPhoto
from earmark.progress import SILENT, Progress
from earmark.recognition.calibration import VERIFY_RATE
from earmark.recognition.matching import Matcher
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
    flaws: list[FlawResult]

    @property
    def summary(self) -> str:
        return (
            f"{self.dataset}, {self.protocol}: {self.method}. "
            f"{self.people:,} people, {self.enrolled:,} enrolled photos, {self.probes:,} probes."
        )

    def tables(self) -> list[list[tuple[str, ...]]]:
        """The measures and any groups and flaws. Each table starts with its headings."""
        measures: list[tuple[str, ...]] = [("Measure", "Observed", "95% interval", "Promised")]
        for name, label in LABELS.items():
            promise = f"at most {100 * self.promised[name]:g}%" if name in self.promised else ""
            measures.append((label, *self.measures[name].percentages(), promise))
        groups = [HEADINGS, *(group.cells() for group in self.groups)]
        flaws = [FLAW_HEADINGS, *(flaw.cells() for flaw in self.flaws)]
        return [table for table in (measures, groups, flaws) if len(table) > 1]

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "pairs"}


def evaluate(
    data: str | os.PathLike[str],
    model: Model | None = None,
    *,
    protocol: Protocol = Protocol.UNSEEN_PEOPLE,
    seed: int = 0,
    cropped: bool = False,
    flaws: bool = False,
    progress: Progress = SILENT,
) -> Evaluation:
    """With `flaws`, the photos are also spoilt in many ways, which takes a few minutes."""
    model, dataset, protocol = model or Model.load(), read_dataset(Path(data)), Protocol(protocol)
    trial = plan_trial(dataset, model.bundle, protocol, seed)
    cropped = cropped or dataset.cropped
    enrolled, probes, photos = describe_trial(trial, model, cropped, progress)
    matcher = RememberingMatcher(model.bundle)
    searches = Searches.run(matcher, enrolled, probes, seed, progress)
    pairs, counts = _pairs(model.matcher, enrolled, probes, protocol)
    threshold = matcher.in_comparison.threshold(VERIFY_RATE).item()
    return Evaluation(
        dataset=dataset.name,
        protocol=protocol,
        method=trial.method,
        model_sha256=model.sha256,
        seed=seed,
        people=searches.people,
        enrolled=len(enrolled),
        probes=len(probes),
        measures=search_measures(searches, seed)
        | comparison_measures(pairs, threshold, seed)
        | pair_measures(counts, seed),
        promised=PROMISES,
        groups=by_group(searches, [dataset.groups.get(photo.path, ()) for photo in photos]),
        cmc=cmc(searches.ranks, searches.people, np.ones(len(probes))).tolist(),
        pairs=counts,
        flaws=under_flaws(trial, model, cropped, seed, progress) if flaws else [],
    )


def describe_trial(
    trial: Trial, model: Model, cropped: bool, progress: Progress
) -> tuple[list[Sample], list[Sample], list[LabelledPhoto]]:
    """The enrolled samples; those of the probes whose person is enrolled; and those probes."""
    enrolled = describe(model, trial.enrolled, cropped, progress)
    people = {photo.subject for photo in enrolled}
    members = [photo for photo in trial.probes if photo.subject in people]
    probes = describe(model, members, cropped, progress)
    if len({photo.subject for photo in probes}) < 2:
        raise InputError("the data set has too few photos: two people must have some to test")
    return list(enrolled.values()), list(probes.values()), list(probes)


def describe(
    model: Model, photos: Sequence[LabelledPhoto], cropped: bool, progress: Progress
) -> dict[LabelledPhoto, Sample]:
    samples = {}
    ears = model.try_ears([photo.path for photo in photos], cropped=cropped)
    for photo, ear in zip(progress.track(photos, "Embedding"), ears, strict=True):
        if isinstance(ear, NoEarError):  # leaving it out would flatter the model
            progress.note(f"Counted as a miss: {ear}")
            samples[photo] = Sample(photo.subject, None)
        elif isinstance(ear, PhotoError):
            progress.bad_photo(ear)
        else:
            samples[photo] = Sample(photo.subject, ear.template)
    return samples


def _pairs(
    matcher: Matcher, enrolled: list[Sample], probes: list[Sample], protocol: Protocol
) -> tuple[Pairs, PairCounts]:
    """Probes beside enrolled photos, and the counts of all the pairs that the protocol allows."""
    people = sorted({subject for subject, _ in probes})[: MOST_PHOTOS // 2]
    enrolled, probes = thinned(enrolled, people), thinned(probes, people)
    if protocol == Protocol.CLOSED_SET:  # a pair of two training photos would flatter
        pairs = score_pairs(matcher, probes, enrolled)
        return pairs, count_pairs(*pairs)
    (scores, subjects, _), split = score_pairs(matcher, enrolled + probes), len(enrolled)
    pairs = Pairs(scores[split:, :split], subjects[split:], subjects[:split])
    return pairs, count_pairs(scores, subjects)
