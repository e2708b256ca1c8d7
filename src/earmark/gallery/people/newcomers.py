"""The enrolled people together with those of a write that is being planned."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from earmark.anatomy import Side
from earmark.recognition.people import Candidate, People
from earmark.recognition.templates import Probes, Rows, Template, side_means

_FORESEEN = 64  # people for each probe; more than any matcher shortlists
_SIDES = 3  # left, right and untold


class WithNewcomers:
    """`People`. The enrolled are searched once for all the `coming` templates, which is quicker."""

    def __init__(
        self, enrolled: People, known: Collection[str], coming: Sequence[Template]
    ) -> None:
        """`known` has those of the newcomers' subjects who are among the `enrolled`."""
        self._enrolled, self._known = enrolled, known
        vectors = np.array([template.vector for template in coming])
        ranked = enrolled.nearest(vectors, _FORESEEN)
        self._foreseen = dict(zip(map(bytes, vectors), ranked, strict=True))
        self._added: dict[str, list[Template]] = {}
        self._count = len(enrolled)
        self._rows = np.zeros_like(vectors)
        self._places: dict[tuple[str, Side | None], int] = {}
        self._owners: list[str] = []

    def add(self, subject: str, template: Template) -> None:
        self._count += subject not in self._added and subject not in self._known
        self._added.setdefault(subject, []).append(template)
        row = self._places.setdefault((subject, template.side), len(self._owners))
        if row == len(self._owners):
            self._owners.append(subject)
        [self._rows[row]] = side_means([t for t in self._added[subject] if t.side == template.side])

    def __len__(self) -> int:
        return self._count

    def nearest(self, vectors: Rows, top: int) -> list[list[Candidate]]:
        return [self._nearest(vector, top) for vector in vectors]

    def templates(self, subjects: Collection[str]) -> Mapping[str, Sequence[Template]]:
        stored = [own for own in subjects if own in self._known or own not in self._added]
        had = self._enrolled.templates(stored)
        return {own: [*had.get(own, ()), *self._added.get(own, ())] for own in subjects}

    def _nearest(self, vector: Rows, top: int) -> list[Candidate]:
        ranked = self._foreseen.get(bytes(vector)) if top <= _FORESEEN else None
        candidates = list(
            self._enrolled.nearest(vector[None], top)[0] if ranked is None else ranked
        )
        if self._owners:
            scores = Probes(vector[None]).cosines(self._rows[: len(self._owners)])[:, 0].clip(max=1)
            best = np.argsort(-scores)[: _SIDES * top]
            candidates += [Candidate(self._owners[row], float(scores[row])) for row in best]
        distinct: dict[str, Candidate] = {}
        for candidate in sorted(candidates, key=lambda own: (-own.score, own.subject)):
            distinct.setdefault(candidate.subject, candidate)
        return list(distinct.values())[:top]
