"""What `compare` makes of pairs of photos."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from earmark.evaluation.metrics import Floats, Integers, PairCounts, count_pairs
from earmark.evaluation.searches import Sample
from earmark.recognition.calibration import Strangers
from earmark.recognition.matching import Matcher
from earmark.tables import csv_line

MOST_PHOTOS = 1000  # on each side of the table of pairs


@dataclass(frozen=True)
class Scores:
    """A row for each pair. `first` and `second` are places in `photos`."""

    photos: list[str]
    first: Integers
    second: Integers
    same: NDArray[np.bool_]
    values: Floats

    @classmethod
    def where(
        cls,
        chosen: NDArray[np.bool_],
        table: Floats,
        rows: Sequence[Sample],
        columns: Sequence[Sample],
    ) -> Self:
        first, second = np.nonzero(chosen)
        same = _subjects(rows)[:, None] == _subjects(columns)
        photos = [sample.photo for sample in (*rows, *columns)]
        return cls(photos, first, second + len(rows), same[chosen], table[chosen])

    def save(self, file: Path) -> list[Path]:
        """As CSV, and beside it the genuine and the impostor scores as pyeer reads them."""
        photos, written = self.photos, [file]
        with file.open("wb") as out:
            out.write(csv_line(["first", "second", "same", "score"]))
            columns = self.first, self.second, self.same.astype(int), self.values
            out.writelines(
                csv_line([photos[one], photos[other], int(same), float(f"{score:.9g}")])
                for one, other, same, score in zip(*columns, strict=True)
            )
        for kind, chosen in [("genuine", self.same), ("impostor", ~self.same)]:
            written.append(file.with_name(f"{file.stem}-{kind}.txt"))
            np.savetxt(written[-1], self.values[chosen], "%.9g")
        return written


@dataclass(frozen=True)
class Pairs:
    """Each probe, a row, beside each enrolled photo; and all the pairs that a protocol allows."""

    table: Floats
    rows: NDArray[np.str_]  # the subjects
    columns: NDArray[np.str_]
    counts: PairCounts
    scores: Scores
    strangers: Strangers  # in each cell of the table

    @classmethod
    def score(
        cls, matcher: Matcher, enrolled: Sequence[Sample], probes: Sequence[Sample], *, across: bool
    ) -> Self:
        """`across` allows only pairs of a probe and an enrolled photo."""
        people = sorted({sample.subject for sample in probes})[: MOST_PHOTOS // 2]
        enrolled, probes = _thinned(enrolled, people), _thinned(probes, people)
        subjects = _subjects(probes), _subjects(enrolled)
        strangers = strangers_table(matcher, probes, enrolled)
        if across:
            table = score_table(matcher, probes, enrolled)
            scores = Scores.where(np.ones(table.shape, bool), table, probes, enrolled)
            return cls(table, *subjects, count_pairs(table, *subjects), scores, strangers)
        every, split = enrolled + probes, len(enrolled)
        table = score_table(matcher, every)
        scores = Scores.where(np.triu(np.ones(table.shape, bool), 1), table, every, every)
        counts = count_pairs(table, _subjects(every))
        return cls(table[split:, :split], *subjects, counts, scores, strangers)


def score_table(
    matcher: Matcher, first: Sequence[Sample], second: Sequence[Sample] | None = None
) -> Floats:
    """A photo with no ear scores −1 with everything."""
    sides = [first] if second is None else [first, second]
    seen = [[place for place, own in enumerate(side) if own.template] for side in sides]
    scores = np.full((len(first), len(sides[-1])), -1, np.float32)
    if all(seen):
        templates = ([own.template for own in side if own.template] for side in sides)
        scores[np.ix_(seen[0], seen[-1])] = matcher.compare(*templates)
    return scores


def strangers_table(
    matcher: Matcher, first: Sequence[Sample], second: Sequence[Sample]
) -> Strangers:
    return matcher.in_place_of([own.template for own in first], [own.template for own in second])


def _subjects(samples: Sequence[Sample]) -> NDArray[np.str_]:
    return np.array([sample.subject for sample in samples])


def _thinned(samples: Sequence[Sample], people: Sequence[str]) -> list[Sample]:
    """Those of these people, and of each at most an even share of MOST_PHOTOS."""
    own: dict[str, list[Sample]] = {name: [] for name in people}
    for sample in samples:
        own.get(sample.subject, []).append(sample)
    return [
        sample
        for photos in own.values()
        for sample in photos[:: max(1, math.ceil(len(photos) * len(own) / MOST_PHOTOS))]
    ]
