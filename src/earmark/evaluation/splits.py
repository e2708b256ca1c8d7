"""Seeded splits of a data set, by person or by photo."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import accumulate

from earmark.folders import LabelledPhoto


class Protocol(StrEnum):
    UNSEEN_PEOPLE = "unseen-people"  # tested on people who were not trained on
    CLOSED_SET = "closed-set"  # tested on other photos of the people who were trained on


CLOSED_SET_SHARES = (0.8, 0.1, 0.1)  # training, validation, test


def by_subject(photos: Iterable[LabelledPhoto]) -> dict[str, list[LabelledPhoto]]:
    people = defaultdict(list)
    for photo in photos:
        people[photo.subject].append(photo)
    return dict(people)


def split_people(
    photos: Sequence[LabelledPhoto], count: int, seed: int
) -> tuple[list[LabelledPhoto], list[LabelledPhoto]]:
    """The photos of everyone else, then those of `count` people drawn at random."""
    drawn = set(random.Random(seed).sample(sorted(by_subject(photos)), count))
    return (
        [photo for photo in photos if photo.subject not in drawn],
        [photo for photo in photos if photo.subject in drawn],
    )


def split_photos(
    photos: Sequence[LabelledPhoto], shares: Sequence[float], seed: int
) -> list[list[LabelledPhoto]]:
    """Split each person's photos at random. Everyone has a photo in the first part.

    Rounding errors carry over from one person to the next, so the totals keep the shares even
    where a share is less than one photo a person.
    """
    rng = random.Random(seed)
    parts: list[list[LabelledPhoto]] = [[] for _ in shares]
    people = list(by_subject(photos).values())
    rng.shuffle(people)
    for person, dealt in zip(people, accumulate(map(len, people)), strict=True):
        left = rng.sample(person, len(person))
        for part, share in zip(parts[:0:-1], shares[:0:-1], strict=True):
            for _ in range(min(round(dealt * share) - len(part), len(left) - 1)):
                part.append(left.pop())
        parts[0] += left
    return [sorted(part) for part in parts]
