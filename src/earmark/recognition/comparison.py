"""Whether two photos show one person, with no gallery."""

from dataclasses import dataclass
from functools import cache

from earmark.photos import PhotoSource
from earmark.recognition.calibration import VERIFY_RATE, checked_rate, evidence
from earmark.recognition.model import Model

_bundled_model = cache(Model.load)


@dataclass(frozen=True)
class Comparison:
    match: bool
    score: float
    threshold: float
    false_match_rate: float  # the estimated share of different people who would score as high

    def __bool__(self) -> bool:
        return self.match

    def __str__(self) -> str:
        answer = "same person" if self.match else "no match"
        return f"{answer} {evidence(self.score, self.threshold, self.false_match_rate)}"


def compare(
    a: PhotoSource,
    b: PhotoSource,
    *,
    model: Model | None = None,
    cropped: bool = False,
    false_match_rate: float | None = None,
) -> Comparison:
    """At most the share `false_match_rate` of pairs of different people match: by default 0.1%."""
    rate = VERIFY_RATE if false_match_rate is None else checked_rate(false_match_rate)
    model = model or _bundled_model()
    first, second = ([ear.template] for ear in model.ears([a, b], cropped=cropped))
    score = model.matcher.compare(first, second).item()
    strangers = model.matcher.in_place_of(first, second)
    threshold = strangers.threshold(rate).item()
    return Comparison(
        score > threshold, score, threshold, strangers.stated_rate([score], rate).item()
    )
