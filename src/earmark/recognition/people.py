"""The enrolled people, as matching sees them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from earmark.recognition.templates import Probes, Rows, Template, side_means


@dataclass(frozen=True)
class Candidate:
    subject: str
    score: float


class People(Protocol):
    def __len__(self) -> int: ...

    def nearest(self, vectors: Rows, top: int) -> list[list[Candidate]]:
        """For each vector, distinct people by their best row of `side_means`, best first."""

    def templates(self, subjects: Collection[str]) -> Mapping[str, Sequence[Template]]:
        """Every photo of each of these people."""


class PeopleInMemory:
    def __init__(self, people: Mapping[str, Sequence[Template]]) -> None:
        self._people, self._names = people, sorted(people)
        means = [side_means(people[name]) for name in self._names]
        self._rows = np.concatenate(means) if means else None
        self._starts = np.cumsum([0, *map(len, means[:-1])])

    def __len__(self) -> int:
        return len(self._names)

    def nearest(self, vectors: Rows, top: int) -> list[list[Candidate]]:
        if self._rows is None:
            return [[] for _ in vectors]
        cosines = np.maximum.reduceat(Probes(vectors).cosines(self._rows), self._starts).T
        return [
            [
                Candidate(self._names[row], min(float(scores[row]), 1.0))
                for row in np.argsort(-scores, kind="stable")[:top]
            ]
            for scores in cosines
        ]

    def templates(self, subjects: Collection[str]) -> Mapping[str, Sequence[Template]]:
        return {subject: self._people[subject] for subject in subjects}


def nearest_but(subject: str, people: People, vectors: Rows, top: int) -> list[list[Candidate]]:
    ranked = people.nearest(vectors, top + 1)
    return [[own for own in found if own.subject != subject][:top] for found in ranked]


class WithClaimed:
    """`People`, in which one subject has just the given photos."""

    def __init__(self, people: People, subject: str, photos: Sequence[Template]) -> None:
        self._people, self._subject, self._photos = people, subject, photos

    def __len__(self) -> int:
        return len(self._people)

    def nearest(self, vectors: Rows, top: int) -> list[list[Candidate]]:
        return nearest_but(self._subject, self._people, vectors, top)

    def templates(self, subjects: Collection[str]) -> Mapping[str, Sequence[Template]]:
        others = self._people.templates([own for own in subjects if own != self._subject])
        return {own: self._photos if own == self._subject else others[own] for own in subjects}
