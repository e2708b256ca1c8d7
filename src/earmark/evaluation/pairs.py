"""What `compare` makes of pairs of photos."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earmark.evaluation.metrics import Floats
from earmark.evaluation.searches import Sample
from earmark.recognition.matching import Matcher

MOST_PHOTOS = 1000  # on each side of the table of pairs


class Pairs(NamedTuple):
    scores: Floats
    rows: NDArray[np.str_]  # the subjects
    columns: NDArray[np.str_]


def score_pairs(
    matcher: Matcher, first: Sequence[Sample], second: Sequence[Sample] | None = None
) -> Pairs:
    """A photo with no ear scores −1 with everything."""
    sides = [first] if second is None else [first, second]
    seen = [[place for place, own in enumerate(side) if own.template] for side in sides]
    scores = np.full((len(first), len(sides[-1])), -1, np.float32)
    if all(seen):
        templates = ([own.template for own in side if own.template] for side in sides)
        scores[np.ix_(seen[0], seen[-1])] = matcher.compare(*templates)
    subjects = [np.array([own.subject for own in side]) for side in sides]
    return Pairs(scores, subjects[0], subjects[-1])


def thinned(samples: Sequence[Sample], people: Sequence[str]) -> list[Sample]:
    """Those of these people, and of each at most an even share of MOST_PHOTOS."""
    own: dict[str, list[Sample]] = {name: [] for name in people}
    for sample in samples:
        own.get(sample.subject, []).append(sample)
    return [
        sample
        for photos in own.values()
        for sample in photos[:: max(1, math.ceil(len(photos) * len(own) / MOST_PHOTOS))]
    ]
