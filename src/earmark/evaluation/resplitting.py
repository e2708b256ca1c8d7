"""Protocols that deal out the unseen people's photos anew: in folds, or by ear."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import count

from earmark.errors import InputError
from earmark.evaluation.datasets import Dataset
from earmark.evaluation.protocols import Trial, plan_trial
from earmark.evaluation.splits import Protocol, by_subject, split_photos
from earmark.folders import LabelledPhoto
from earmark.recognition.bundle import Bundle
from earmark.recognition.model import Ear, Model


@dataclass(frozen=True)
class Folds:
    count: int

    def __str__(self) -> str:
        return f"{self.count} folds"


class Ears(StrEnum):
    SAME = "same-ear"
    OTHER = "other-ear"


AnyProtocol = Protocol | Folds | Ears | str


def plan_trials(
    dataset: Dataset, bundles: Sequence[Bundle], protocol: AnyProtocol, seed: int, cropped: bool
) -> list[Trial]:
    if isinstance(protocol, str) and protocol in list(Protocol):
        return [plan_trial(dataset, bundles, Protocol(protocol), seed)]
    whole = plan_trial(replace(dataset, standard_split=""), bundles, Protocol.UNSEEN_PEOPLE, seed)
    caveats = "".join(whole.method.partition(";")[1:])
    # A second copy of a file could land on the other side.
    distinct = {dataset.fingerprints[own] or own: own for own in whole.enrolled + whole.probes}
    photos = sorted(distinct.values())
    if isinstance(protocol, Folds):
        trials = _folds(photos, protocol.count, seed)
    elif protocol in list(Ears):
        trials = [_by_ear(photos, Ears(protocol), seed, cropped)]
    else:
        raise InputError(f"a protocol is {', '.join([*Protocol, *Ears])}, or Folds(k)")
    return [replace(trial, method=trial.method + caveats) for trial in trials]


def _folds(photos: list[LabelledPhoto], folds: int, seed: int) -> list[Trial]:
    rng, turn = random.Random(seed), count()
    people = [own for own in by_subject(photos).values() if len(own) > 1]
    if not 2 <= folds <= sum(map(len, people)) // 2:
        raise InputError("give at least 2 folds, and no more than half as many as there are photos")
    fold = {photo: next(turn) % folds for own in people for photo in rng.sample(own, len(own))}
    return [
        Trial(
            [photo for photo in photos if fold.get(photo) != number],
            [photo for photo in photos if fold.get(photo) == number],
            f"each photo is a probe once, with the other folds enrolled; seed {seed}",
        )
        for number in range(folds)
    ]


def _by_ear(photos: list[LabelledPhoto], ears: Ears, seed: int, cropped: bool) -> Trial:
    """The bundled model tells the sides, so that every model is given the same photos."""
    found = Model.load().try_ears([photo.path for photo in photos], cropped=cropped, keep=False)
    sides = {
        photo: ear.side for photo, ear in zip(photos, found, strict=True) if isinstance(ear, Ear)
    }
    main = {
        subject: Counter(map(sides.get, own)).most_common(1)[0][0]
        for subject, own in by_subject(sides).items()
    }
    usual = [photo for photo in sides if sides[photo] == main[photo.subject]]
    told = f"sides are model-labelled, and {len(photos) - len(sides):,} photos have none"
    if ears is Ears.SAME:
        enrolled, probes = split_photos(usual, (0.6, 0.4), seed)
        return Trial(enrolled, probes, f"each person's commoner ear, split 60:40; {told}", True)
    others = [photo for photo in sides if sides[photo] != main[photo.subject]]
    if len(by_subject(others)) < 2:
        raise InputError("the other ear cannot be tested, as fewer than two people show both")
    return Trial(
        usual, others, f"enrol each person's commoner ear; identify the other; {told}", True
    )
