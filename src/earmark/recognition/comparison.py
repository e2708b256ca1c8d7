"""Whether two photos show one person, with no gallery."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from earmark.photos import PhotoSource
from earmark.recognition.calibration import VERIFY_RATE, evidence
from earmark.recognition.model import Model
from earmark.recognition.templates import Probes, quantise

_bundled_model = cache(Model.load)


@dataclass(frozen=True)
class Comparison:
    match: bool
    score: float
    threshold: float

    def __bool__(self) -> bool:
        return self.match

    def __str__(self) -> str:
        answer = "same person" if self.match else "no match"
        return f"{answer} {evidence(self.score, self.threshold)}"


def compare(
    a: PhotoSource, b: PhotoSource, *, model: Model | None = None, cropped: bool = False
) -> Comparison:
    """A claim against a gallery of one photo. With nobody else to go by, it is strict."""
    model = model or _bundled_model()
    rows = quantise(model.embed([a, b], cropped=cropped))
    score = min(Probes(rows[:1]).cosines(rows[1:]).item(), 1.0)
    threshold = model.bundle.calibration.verify_threshold(np.empty((1, 0)), 1, VERIFY_RATE).item()
    return Comparison(score > threshold, score, threshold)
