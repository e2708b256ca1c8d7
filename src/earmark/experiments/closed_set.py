"""A finished model under the papers' protocol, with enrolment in place of training."""

from pathlib import Path

import numpy as np

from earmark.evaluation.datasets import read_dataset
from earmark.evaluation.metrics import cmc
from earmark.evaluation.protocols import plan_trial
from earmark.evaluation.searches import RememberingMatcher, ranks_of
from earmark.evaluation.shots import describe, members_among
from earmark.evaluation.splits import Protocol
from earmark.experiments.catalogue import BEST_CLAIMS
from earmark.experiments.findings import Finding, Findings
from earmark.progress import SILENT, Progress
from earmark.recognition.model import Model


def closed_set(
    data: Path, model: Model, *, repeats: int = 10, progress: Progress = SILENT
) -> Findings:
    """A model that was trained on these people has only the split of its own run."""
    dataset = read_dataset(data)
    if not set(model.bundle.trained_on).isdisjoint(dataset.fingerprints.values()):
        repeats = 1
    trials = [
        plan_trial(dataset, [model.bundle], Protocol.CLOSED_SET, own) for own in range(repeats)
    ]
    photos = sorted({photo for trial in trials for photo in (*trial.enrolled, *trial.probes)})
    samples = describe(model, photos, dataset.cropped, progress)
    matcher, runs = RememberingMatcher(model.bundle), []
    for trial in progress.track(trials, "Matching"):
        enrolled, probes = (
            [samples[photo] for photo in part if photo in samples]
            for part in (trial.enrolled, trial.probes)
        )
        places = ranks_of(matcher, enrolled, members_among(probes, enrolled))
        curve = cmc(places, len({own.subject for own in enrolled}), np.ones(len(places)))
        runs.append({"cmc": curve, "probes": len(places)})
    row = Finding.of("Earmark", BEST_CLAIMS.get(dataset.name, ()), runs, None)
    title = "A finished model on a closed set, beside the higher of the papers' claims"
    return Findings("closed-set", title, dataset.name, {"repeats": repeats}, {}, [row])
