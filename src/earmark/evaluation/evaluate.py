"""One model or several, on one data set, under one protocol."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from earmark.errors import InputError
from earmark.evaluation import measures, site
from earmark.evaluation.datasets import Dataset, fingerprint, read_dataset
from earmark.evaluation.embeddings import Embeddings
from earmark.evaluation.groups import by_group
from earmark.evaluation.lists import Lists, PairList
from earmark.evaluation.metrics import cmc, count_listed
from earmark.evaluation.pairs import Pairs, Scores, score_table, strangers_table
from earmark.evaluation.protocols import Trial
from earmark.evaluation.resplitting import AnyProtocol, plan_trials
from earmark.evaluation.results import Evaluation, ModelComparison
from earmark.evaluation.robustness import under_flaws
from earmark.evaluation.searches import RememberingMatcher, Sample, Searches
from earmark.evaluation.shots import describe, members_among
from earmark.evaluation.splits import Protocol
from earmark.evaluation.verdict import TARGET, checked_target
from earmark.folders import LabelledPhoto
from earmark.progress import SILENT, Progress
from earmark.recognition.bundle import Bundle
from earmark.recognition.calibration import SEARCH_RATE, VERIFY_RATE, checked_rate
from earmark.recognition.model import Model

Data = str | os.PathLike[str] | Lists | PairList | Embeddings
System = Model | Embeddings


@dataclass(frozen=True)
class Options:
    protocol: AnyProtocol = Protocol.UNSEEN_PEOPLE
    seed: int = 0
    cropped: bool = False
    flaws: bool = False  # also spoil the photos in many ways, which takes a few minutes
    false_match_rate: float | None = None  # for every decision; by default a new gallery's two
    target: float = TARGET
    progress: Progress = SILENT

    def __post_init__(self) -> None:
        checked_target(self.target)
        if self.false_match_rate is not None:
            checked_rate(self.false_match_rate)

    @property
    def rates(self) -> tuple[float, float]:
        """Of searches, and of claims."""
        return self.false_match_rate or SEARCH_RATE, self.false_match_rate or VERIFY_RATE


def evaluate(data: Data, model: System | None = None, **options: Any) -> Evaluation:
    """The keywords are the fields of `Options`."""
    default = data if isinstance(data, Embeddings) else None
    return compare_models(data, {"": model or default or Model.load()}, **options).baseline


def compare_models(data: Data, models: Mapping[str, System], **options: Any) -> ModelComparison:
    """On the same photos, so that what any of the models has seen is left out for all."""
    chosen = Options(**options)
    bundles = [own.bundle for own in models.values() if isinstance(own, Model)]
    if not models:
        raise InputError("give at least one model")
    if isinstance(data, Lists | PairList) and chosen.protocol != Protocol.UNSEEN_PEOPLE:
        raise InputError("your own lists are the protocol, so choose no other")
    if isinstance(data, PairList):
        return ModelComparison(
            {name: _on_pairs(data, model, bundles, chosen) for name, model in models.items()}
        )
    if isinstance(data, Lists):
        dataset = data.read(chosen.progress)
    else:
        dataset = data.dataset() if isinstance(data, Embeddings) else read_dataset(Path(data))
    chosen = replace(chosen, cropped=chosen.cropped or dataset.cropped)
    trials = plan_trials(dataset, bundles, chosen.protocol, chosen.seed, chosen.cropped)
    if isinstance(data, Lists):
        trials = [replace(trial, across=True) for trial in trials]
    return ModelComparison(
        {name: _on_trials(dataset, trials, model, chosen) for name, model in models.items()}
    )


def _on_trials(
    dataset: Dataset, trials: list[Trial], model: System, options: Options
) -> Evaluation:
    """The probes of several trials are pooled."""
    seed, progress, calibrated = options.seed, options.progress, isinstance(model, Model)
    photos = dict.fromkeys(photo for own in trials for photo in own.enrolled + own.probes)
    samples = _samples(model, list(photos), options)
    matcher = RememberingMatcher(model.bundle) if isinstance(model, Model) else model.matcher
    parts, members, outcomes = [], list[Sample](), []
    for trial in trials:
        enrolled, probes = (
            [samples[own] for own in side if own in samples]
            for side in (trial.enrolled, trial.probes)
        )
        tested = members_among(probes, enrolled)
        parts.append(
            Searches.run(matcher, enrolled, tested, seed, progress, options.rates * calibrated)
        )
        members += tested
        if calibrated:
            outcomes += site.attempts(matcher, enrolled, probes, options.rates[0])
    # `enrolled` and `tested` are the last trial's. Together they are every fold's photos.
    searches, trial = Searches.pooled(parts, [own.subject for own in members]), trials[-1]
    pairs = Pairs.score(model.matcher, enrolled, tested, across=trial.across)
    found = measures.search_measures(searches, seed) | measures.pair_measures(pairs.counts, seed)
    evaluation = Evaluation(
        dataset.name,
        str(options.protocol),
        trial.method,
        model.sha256,
        seed,
        searches.people,
        len(enrolled),
        len(members),
        {name: own for name, own in found.items() if name not in measures.DECIDED},
        {},
        pairs.counts,
        pairs.scores,
        cmc=cmc(searches.ranks, searches.people, np.ones(len(members))).tolist(),
    )
    if not isinstance(model, Model):  # nothing can be decided without a calibration
        return evaluation
    thresholds = pairs.strangers.threshold(options.rates[1])
    return replace(
        evaluation,
        measures=found | measures.comparison_measures(pairs, thresholds, seed),
        promised=measures.promises(*options.rates),
        false_match_rate=options.false_match_rate,
        groups=by_group(searches, [dataset.groups.get(Path(own.photo), ()) for own in members]),
        flaws=under_flaws(trial, model, options.cropped, seed, progress) if options.flaws else [],
        verdict=site.verdict_on(
            outcomes, searches.people, options.rates[0], options.target, progress
        ),
    )


def _on_pairs(
    data: PairList, model: System, bundles: Sequence[Bundle], options: Options
) -> Evaluation:
    listed = data.read()
    paths = dict.fromkeys(path for pair in listed for path in pair[:2])
    seen = {own for bundle in bundles for own in bundle.trained_on + bundle.validated_on}
    photos = [LabelledPhoto("", path) for path in paths if fingerprint(path) not in seen]
    samples = list(_samples(model, photos, options).values())
    places = {Path(sample.photo): place for place, sample in enumerate(samples)}
    kept = [pair for pair in listed if pair.first in places and pair.second in places]
    if len({pair.same for pair in kept}) < 2:
        raise InputError(f"{data.file}: it needs pairs of one person and of two, new to the model")
    first, second = np.array([(places[pair.first], places[pair.second]) for pair in kept]).T
    matcher, same = model.matcher, np.array([pair.same for pair in kept])
    pairs = [([samples[one]], [samples[other]]) for one, other in zip(first, second, strict=True)]
    values = np.array(
        [score_table(matcher, *pair).item() for pair in options.progress.track(pairs, "Matching")]
    )
    scores = Scores([sample.photo for sample in samples], first, second, same, values)
    counts = count_listed(values, same, first)
    found, promised = measures.pair_measures(counts, options.seed), {}
    if isinstance(model, Model):
        strangers = (strangers_table(matcher, *pair) for pair in pairs)
        thresholds = np.array([own.threshold(options.rates[1]).item() for own in strangers])
        found |= measures.listed_measures(scores, thresholds, options.seed)
        promised = {"false_pairs_matched": options.rates[1]}
    method = f"{same.sum():,} of one person and {(~same).sum():,} of two"
    if left_out := len(listed) - len(kept):
        method += f"; {left_out:,} with a photo that is unreadable or known to a model are left out"
    about = Path(data.file).name, "pairs", method, model.sha256, options.seed
    return Evaluation(*about, 0, 0, 0, found, promised, counts, scores, options.false_match_rate)


def _samples(
    model: System, photos: list[LabelledPhoto], options: Options
) -> dict[LabelledPhoto, Sample]:
    if isinstance(model, Embeddings):
        return model.samples(photos, options.progress)
    return describe(model, photos, options.cropped, options.progress)
