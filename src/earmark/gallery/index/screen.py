"""A quick search of a large gallery, which scores only the rows that share a probe's signs.

A close match passes almost surely, and a distant one may not. The signs are taken in memory from
authenticated rows, and are never stored.
"""

from collections.abc import Sequence

import numpy as np

from earmark.gallery.index import signs
from earmark.gallery.index.segments import Searchable
from earmark.recognition.templates import Probes, Rows, as_rows

_VOTERS = 48  # dimensions: those that weigh most in a probe's scores
_MOST_DOUBLINGS = 3  # so a vote counts once, twice, four or eight times
_PASSING = 1 / 2048  # of the rows
_LEAST_PASSING = 8  # times the rows that are asked for
_MOST_PASSING = 1 / 64  # beyond this share, scoring every row is as quick


class Screen:
    """A segment is a random sample of its gallery, so its mean and spread stand for the whole."""

    def __init__(self, segments: Sequence[Searchable]) -> None:
        self._segments = segments
        self._bytes = [own.rows.data.cast("B") for own in segments]
        self._count = sum(len(own.rows) for own in segments)
        self._starts = signs.WORD * np.cumsum([0, *(own.signs.shape[1] for own in segments)])
        *self._planes, self._everyone = np.concatenate([own.signs for own in segments], axis=1)
        self._spreads = segments[0].rows[:1024].std(0)

    def best_rows(self, probe: Rows, top: int) -> list[tuple[float, str]] | None:
        """The negated scores and owners of `top` rows, or None if too many would pass."""
        wanted = max(round(_PASSING * self._count), _LEAST_PASSING * top)
        passing = signs.highest(self._votes(probe), self._everyone, wanted)
        if signs.count(passing) > _MOST_PASSING * self._count:
            return None
        places, size = signs.places(passing), len(probe)
        segments = np.searchsorted(self._starts, places, "right") - 1
        numbers = places - self._starts[segments]
        starts = zip(segments.tolist(), (numbers * size).tolist(), strict=True)
        rows = as_rows([self._bytes[own][start : start + size] for own, start in starts], size)
        scores = Probes(probe[None]).cosines(rows)[:, 0].clip(max=1)
        best = np.flatnonzero(scores >= np.partition(scores, -top)[-top])
        columns = (own[best].tolist() for own in (scores, segments, numbers))
        return [
            (-score, self._segments[own].subjects[self._segments[own].owners[number]])
            for score, own, number in zip(*columns, strict=True)
        ]

    def _votes(self, probe: Rows) -> list[signs.Plane]:
        """For each row, a weighted count of the voters in which it leans as the probe does."""
        weights = np.abs(probe) * self._spreads + 1e-3
        voters = np.argsort(-weights)[:_VOTERS]
        doublings = np.log2(weights[voters] / weights[voters[-1]]).clip(max=_MOST_DOUBLINGS)
        votes = (
            self._planes[voter] if positive else ~self._planes[voter]
            for voter, positive in zip(voters.tolist(), (probe[voters] > 0).tolist(), strict=True)
        )
        return signs.weighted_sum(zip(votes, doublings.astype(int).tolist(), strict=True))
