"""The default decisions in galleries of each size: python -m benchmarks.decisions MODEL DATA…"""

import sys
from pathlib import Path

import numpy as np

from earmark import Model
from earmark.evaluation.datasets import read_dataset
from earmark.evaluation.protocols import plan_trial
from earmark.evaluation.searches import RememberingMatcher, gallery_of, search
from earmark.evaluation.shots import describe_trial
from earmark.evaluation.splits import Protocol
from earmark.progress import SILENT

GALLERIES = {1: 100, 3: 60, 10: 40, 50: 20, 90: 20}  # how many are drawn, by size


def main(data: Path, model: Model) -> None:
    dataset, rng = read_dataset(data), np.random.default_rng(0)
    trial = plan_trial(dataset, [model.bundle], Protocol.UNSEEN_PEOPLE, 0)
    enrolled, probes = describe_trial(trial, model, dataset.cropped, SILENT)
    matcher, subjects = RememberingMatcher(model.bundle), np.array([own.subject for own in probes])
    for size, count in GALLERIES.items():
        members, strangers = [], []
        for _ in range(count):
            chosen = rng.permutation(np.unique(subjects))[:size].tolist()
            decisions = search(matcher, probes, gallery_of(enrolled, chosen))
            named = np.array([decision.subject or "" for decision in decisions])
            members.extend((named == subjects)[member := np.isin(subjects, chosen)])
            strangers.append((named[~member] != "").mean())
        print(
            f"{dataset.name}, {size} enrolled: members named {np.mean(members):.1%}, strangers "
            f"named {np.mean(strangers):.2%}; over 1% in {np.mean(np.array(strangers) > 0.01):.0%}"
        )


if __name__ == "__main__":
    for folder in sys.argv[2:]:
        main(Path(folder), Model.load(sys.argv[1]))
