"""The default decisions in galleries of each size: python -m benchmarks.decisions DATA…"""

import sys
from pathlib import Path

import numpy as np

from earmark import Model
from earmark.evaluation.datasets import read_dataset
from earmark.evaluation.evaluate import embed_trial
from earmark.evaluation.measures import prepare_searches
from earmark.evaluation.protocols import plan_trial
from earmark.evaluation.splits import Protocol
from earmark.progress import SILENT
from earmark.recognition.calibration import SEARCH_RATE

GALLERIES = 500


def main(data: Path, model: Model) -> None:
    dataset, calibration, rng = (
        read_dataset(data),
        model.bundle.calibration,
        np.random.default_rng(0),
    )
    trial = plan_trial(dataset, model.bundle, Protocol.UNSEEN_PEOPLE, 0)
    enrolled, probes, _ = embed_trial(trial, model, dataset.cropped, SILENT)
    searches = prepare_searches(enrolled, probes, calibration, 0)
    for size in (1, 3, 10, 50):
        members, strangers = [], []
        for _ in range(GALLERIES):
            people = rng.permutation(searches.scores.shape[1])[:size]
            scores, member = searches.scores[:, people], np.isin(searches.truth, people)
            best = -np.sort(-scores)
            named = best[:, 0] > calibration.in_search(best, size).threshold(SEARCH_RATE)
            members.extend((named & (people[scores.argmax(axis=1)] == searches.truth))[member])
            strangers.append(named[~member].mean())
        print(
            f"{dataset.name}, {size} enrolled: members named {np.mean(members):.1%}, strangers "
            f"named {np.mean(strangers):.2%}; over 1% in {np.mean(np.array(strangers) > 0.01):.0%}"
        )


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        main(Path(folder), Model.load())
