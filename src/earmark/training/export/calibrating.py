"""Measuring how strangers score, on people whom a network has not trained on."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from earmark.anatomy import Floats
from earmark.evaluation.searches import Sample, gallery_of
from earmark.recognition.calibration import VERIFY_RATE, Calibration
from earmark.recognition.matching import Matcher
from earmark.recognition.templates import Probes, Rows, person_rows

FEWEST_PEOPLE = 10  # of one camera, to calibrate on


def worst(calibrations: Sequence[Calibration], allowance: float) -> Calibration:
    level = max(own.level for own in calibrations)
    return Calibration(level, max(own.spread for own in calibrations), allowance)


def vector_calibration(samples: Sequence[Sample]) -> Calibration:
    """Of the cosines of global vectors."""
    seen = sorted((own for own in samples if own.template), key=lambda own: own.subject)
    _, person, counts = np.unique(
        [own.subject for own in seen], return_inverse=True, return_counts=True
    )
    rows = np.array([own.template.vector for own in seen if own.template])
    people = person_rows(rows, counts.tolist())

    def strangers(probes: Rows, own: np.ndarray) -> Floats:
        others = own[:, None] != np.arange(len(people))
        return np.reshape(Probes(people).cosines(probes)[others], (len(probes), -1))

    return Calibration.fit(strangers(rows, person), strangers(people, np.arange(len(people))))


def score_calibration(matcher: Matcher, samples: Sequence[Sample]) -> Calibration:
    """Of a matcher's scores: between people's first photos, and with half their photos enrolled.

    First photos tend to share a pose, as those at one door do, and strangers then score highest.
    """
    seen = sorted((own for own in samples if own.template), key=lambda own: own.subject)
    people = [list(own) for _, own in groupby(seen, lambda own: own.subject)]

    def strangers(enrolled: list[Sample], probes: list[Sample]) -> Floats:
        gallery, names = gallery_of(enrolled), {own.subject for own in enrolled}
        claims = (
            matcher.verify_each([template], names - {subject}, gallery, VERIFY_RATE)
            for subject, template, *_ in probes
            if template
        )
        return np.array([[own.candidates[0].score for own in row.values()] for row in claims])

    firsts = [own[0] for own in people]
    even, odd = ([sample for own in people for sample in own[start::2]] for start in (0, 1))
    return Calibration.fit(strangers(firsts, firsts), strangers(even, odd))
