"""Biometric error rates from scores. Higher scores mean more alike, and ties count as errors."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earmark.errors import InputError
from earmark.recognition.templates import Probes, Rows, person_rows, quantise

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

GRID = np.linspace(-1, 1, 81)
_MOST_THRESHOLDS = 5000


class Templates(NamedTuple):
    rows: NDArray[np.float32]
    subjects: NDArray[np.str_]

    def where(self, chosen: NDArray[np.bool_]) -> "Templates":
        return Templates(self.rows[chosen], self.subjects[chosen])

    def joined(self, other: "Templates") -> "Templates":
        return Templates(
            np.vstack([self.rows, other.rows]), np.append(self.subjects, other.subjects)
        )

    def people(self) -> Rows:
        """Each person's row as a gallery would hold it, in name order."""
        _, counts = np.unique(self.subjects, return_counts=True)
        rows = quantise(self.rows[np.argsort(self.subjects, stable=True)])
        return person_rows(rows, counts.tolist())


def person_scores(enrolled: Templates, probes: NDArray[np.float32]) -> Floats:
    """As a gallery would score them: shaped (probes, people), with the people in name order."""
    return Probes(quantise(probes)).cosines(enrolled.people()).T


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
    """Histograms of the cosines between photos, one row for each probe person."""

    thresholds: Floats
    genuine: Floats  # (people, thresholds + 1); column k holds scores that reach k thresholds
    impostor: Floats

    def curve(self, weights: Floats | None = None) -> ErrorCurve:
        def rejected(counts: Floats) -> Floats:
            totals = np.append(0, (counts.sum(0) if weights is None else weights @ counts).cumsum())
            share: Floats = totals / max(totals[-1], 1)
            return share

        return ErrorCurve(1 - rejected(self.impostor), rejected(self.genuine))


def count_pairs(probes: Templates, references: Templates | None = None) -> PairCounts:
    """Compare each probe with each reference or, with none, with every other probe."""
    others = references or probes
    people = [
        (probes.rows[probes.subjects == subject], others.subjects == subject)
        for subject in np.unique(probes.subjects)
    ]
    blocks = [own @ others.rows[same].T for own, same in people]
    genuine = [
        block.ravel() if references else block[np.triu_indices(len(block), 1)] for block in blocks
    ]
    # The curve turns only at genuine scores. The even grid is there for plots.
    thresholds = np.unique(np.concatenate(genuine))
    if not len(thresholds):
        raise InputError("nobody has two photos to compare")
    thresholds = np.union1d(thresholds[:: math.ceil(len(thresholds) / _MOST_THRESHOLDS)], GRID)

    def histogram(scores: Floats) -> Integers:
        reached = np.searchsorted(thresholds, scores.ravel(), side="right")
        return np.bincount(reached, minlength=len(thresholds) + 1)

    impostor = [histogram((own @ others.rows.T)[:, ~same]) for own, same in people]
    return PairCounts(
        thresholds,
        np.array([histogram(scores) for scores in genuine], float),
        np.array(impostor, float) / (1 if references else 2),  # such a pair is met from both sides
    )
