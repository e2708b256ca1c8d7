"""Biometric error rates from scores. Higher scores mean more alike, and ties count as errors."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earmark.errors import InputError

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

GRID = np.linspace(-1, 1, 81)
_MOST_THRESHOLDS = 5000
_MOST_GROUPS = 500


def ranks(scores: Floats, truth: Integers) -> Integers:
    """Each probe's rank from 1, given scores shaped (probes, people) and its true column."""
    places: Integers = (scores >= scores[np.arange(len(truth)), truth, None]).sum(axis=1)
    return places


def cmc(probe_ranks: Integers, people: int, weights: Floats) -> Floats:
    """The share of probes found within rank 1, 2, … `people`."""
    curve: Floats = np.bincount(probe_ranks - 1, weights, people).cumsum() / weights.sum()
    return curve


def cmc_auc(curve: Floats) -> float:
    """Trapezoids over ranks 1 to N, divided by N, as the papers do. The most is (N − 1) / N."""
    return float(np.trapezoid(curve) / len(curve))


def detection_rate(members: Floats, strangers: Floats, false_rate: float, weights: Floats) -> float:
    """The share of members' scores above the lowest threshold that passes few enough strangers.

    Both arrays have one best score per probe; a member ranked below someone else has −∞.
    """
    order = np.argsort(-strangers)
    allowed = np.searchsorted(weights[order].cumsum(), false_rate * weights.sum(), side="right")
    return float(np.average(members > strangers[order[allowed]], weights=weights))


class ErrorCurve(NamedTuple):
    """Both error rates at each threshold, from accepting everything to accepting nothing."""

    false_match: Floats
    false_non_match: Floats

    def equal_error_rate(self) -> float:
        return float(np.interp(0, self.false_non_match - self.false_match, self.false_non_match))

    def true_accept_rate(self, false_match_rate: float) -> float:
        return float(1 - self.false_non_match[self.false_match <= false_match_rate].min())


@dataclass(frozen=True)
class PairCounts:
    """Histograms of the scores between photos, one row for each probe person."""

    thresholds: Floats
    genuine: Floats  # (people, thresholds + 1); column k holds scores that reach k thresholds
    impostor: Floats

    def curve(self, weights: Floats | None = None) -> ErrorCurve:
        def rejected(counts: Floats) -> Floats:
            weighted = counts.sum(0) if weights is None else weights @ counts
            totals = np.cumulative_sum(weighted, include_initial=True)
            share: Floats = totals / max(totals[-1], 1)
            return share

        return ErrorCurve(1 - rejected(self.impostor), rejected(self.genuine))


def count_pairs(
    scores: Floats, rows: NDArray[np.str_], columns: NDArray[np.str_] | None = None
) -> PairCounts:
    """`rows` and `columns` are the subjects. With no `columns`, the table is square."""
    same = rows[:, None] == (rows if columns is None else columns)
    genuine = np.triu(same, 1) if columns is None else same
    if not genuine.any():
        raise InputError("nobody has two photos to compare")
    counts = _counted(scores, genuine, ~same, rows[:, None])
    # Among themselves, two photos of different people are met from both sides.
    return replace(counts, impostor=counts.impostor / (1 + (columns is None)))


def count_listed(scores: Floats, same: NDArray[np.bool_], groups: Integers) -> PairCounts:
    """One score a pair. At most `_MOST_GROUPS` rows are kept, by joining groups."""
    return _counted(scores, same, ~same, groups % _MOST_GROUPS)


def _counted(
    scores: Floats, genuine: NDArray[np.bool_], impostor: NDArray[np.bool_], groups: NDArray[Any]
) -> PairCounts:
    # The curve turns only at genuine scores. The even grid is there for plots.
    thresholds = np.unique(scores[genuine])
    thresholds = np.union1d(thresholds[:: math.ceil(len(thresholds) / _MOST_THRESHOLDS)], GRID)
    people, owner = np.unique(groups, return_inverse=True)
    bins = len(thresholds) + 1
    places = owner.reshape(groups.shape) * bins + np.searchsorted(thresholds, scores, side="right")

    def histograms(chosen: NDArray[np.bool_]) -> Floats:
        return np.bincount(places[chosen], minlength=len(people) * bins).reshape(-1, bins) / 1

    return PairCounts(thresholds, histograms(genuine), histograms(impostor))
