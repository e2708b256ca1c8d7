"""The default decisions: clean photos refused, galleries of each size, and of mixed cameras."""

import argparse
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.timing import heading, row
from earmark import Model
from earmark.evaluation.datasets import Dataset, read_dataset
from earmark.evaluation.protocols import plan_trial
from earmark.evaluation.robustness import FLAW_HEADINGS, Plan, under_flaws
from earmark.evaluation.searches import RememberingMatcher, Sample, gallery_of, search
from earmark.evaluation.shots import describe_trial
from earmark.evaluation.splits import Protocol
from earmark.gallery.people.admission import flaw
from earmark.progress import SILENT
from earmark.recognition.calibration import VERIFY_RATE
from earmark.recognition.matching import Matcher
from earmark.recognition.model import Ear

TABLES = "refusals", "sizes", "mixes", "flaws"
GALLERIES = {1: 100, 3: 60, 10: 40, 50: 20, 90: 20}  # how many are drawn, by size
MINORITIES, MAJORITY = (3, 10), 99  # people
MIXED_GALLERIES, MIXED_STRANGERS = 20, 40
SMALL_GALLERIES = Plan(members=15, galleries=30, paired=100)


class Camera(NamedTuple):
    enrolled: list[Sample]
    probes: list[Sample]


def refusals(dataset: Dataset, model: Model) -> None:
    """London's other photos are not profiles."""
    photos = [own.path for own in dataset.photos]
    photos = [own for own in photos if dataset.name != "London" or "profile" in own.stem]
    found = model.try_ears(photos, cropped=dataset.cropped)
    ears = [ear for ear in found if isinstance(ear, Ear)]
    admitted = [ear for ear in ears if not flaw(ear, ())]
    shares = (f"{1 - len(own) / len(photos):.2%}" for own in (ears, admitted))
    row(f"{dataset.name}, {len(photos)} photos", *shares)


def flaws(dataset: Dataset, model: Model) -> None:
    """As `earmark evaluate --flaws`, but with small galleries, and more searches and pairs."""
    heading(f"{dataset.name}: flaw", *FLAW_HEADINGS[1:])
    trial = plan_trial(dataset, [model.bundle], Protocol.UNSEEN_PEOPLE, 0)
    for result in under_flaws(trial, model, dataset.cropped, 0, SILENT, SMALL_GALLERIES):
        row(*result.cells())


def by_size(name: str, camera: Camera, matcher: Matcher) -> None:
    rng, subjects = np.random.default_rng(0), np.array([own.subject for own in camera.probes])
    heading(f"{name}: people enrolled", "members named", "strangers named", "galleries over 1%")
    for size, count in GALLERIES.items():
        members, strangers = [], []
        for _ in range(count):
            chosen = rng.permutation(np.unique(subjects))[:size].tolist()
            decisions = search(matcher, camera.probes, gallery_of(camera.enrolled, chosen))
            named = np.array([decision.subject or "" for decision in decisions])
            members.extend((named == subjects)[member := np.isin(subjects, chosen)])
            strangers.append((named[~member] != "").mean())
        over = np.mean(np.array(strangers) > 0.01)
        row(str(size), f"{np.mean(members):.1%}", f"{np.mean(strangers):.2%}", f"{over:.0%}")


def mixes(cameras: Mapping[str, Camera], matcher: Matcher) -> None:
    heading("Mixed cameras", "strangers named", "false claims verified")
    for name, size in product(cameras, MINORITIES):
        others = [other for other in cameras if other != name]
        for some in (own for count in (1, 2) for own in combinations(others, count)):
            majority = [sample for other in some for sample in cameras[other].enrolled]
            shares = (f"{own:.2%}" for own in _mixed(cameras[name], size, majority, matcher))
            row(f"{size} of {name} among {MAJORITY} of {' and '.join(some)}", *shares)


def _mixed(
    minority: Camera, size: int, majority: Sequence[Sample], matcher: Matcher
) -> tuple[float, float]:
    """Strangers come from the minority's camera, in any pose, and claim to be its members."""
    rng, named, verified = np.random.default_rng(0), list[bool](), list[bool]()
    photos = [own for own in minority.enrolled + minority.probes if own.template]
    for _ in range(MIXED_GALLERIES):
        few, many = (
            rng.permutation(sorted({own.subject for own in side if own.template}))[:count].tolist()
            for side, count in [(minority.enrolled, size), (majority, MAJORITY)]
        )
        gallery = gallery_of([*minority.enrolled, *majority], {*few, *many})
        outside = [own for own in photos if own.subject not in few]
        strangers = [outside[at] for at in rng.permutation(len(outside))[:MIXED_STRANGERS]]
        named += [own.subject is not None for own in search(matcher, strangers, gallery)]
        for stranger in strangers:
            claims = matcher.verify_each([stranger.template], few, gallery, VERIFY_RATE)
            verified += [own.subject is not None for own in claims.values()]
    return float(np.mean(named)), float(np.mean(verified))


def camera_of(dataset: Dataset, model: Model) -> Camera:
    """Subjects are prefixed, as two sets may number their people alike."""
    trial = plan_trial(dataset, [model.bundle], Protocol.UNSEEN_PEOPLE, 0)
    enrolled, probes = (
        [own._replace(subject=f"{dataset.name} {own.subject}") for own in side]
        for side in describe_trial(trial, model, dataset.cropped, SILENT)
    )
    return Camera(enrolled, probes)


def main(model: Model, datasets: Sequence[Dataset], tables: Sequence[str]) -> None:
    if "refusals" in tables:
        heading("Refused", "in a search", "at enrolment")
        for dataset in datasets:
            refusals(dataset, model)
    if "flaws" in tables:
        for dataset in datasets:
            flaws(dataset, model)
    cameras = {dataset.name: camera_of(dataset, model) for dataset in datasets}
    matcher = RememberingMatcher(model.bundle)
    if "sizes" in tables:
        for name, camera in cameras.items():
            by_size(name, camera, matcher)
    if "mixes" in tables and len(cameras) > 1:
        mixes(cameras, matcher)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.decisions", description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES[:3])
    options = parser.parse_args()
    main(Model.load(options.model), list(map(read_dataset, options.data)), options.tables)
