"""From a probe's best scores to a name, or a yes or no."""

import numpy as np

from earmark.gallery.index import Index
from earmark.gallery.results import Identification, Verification
from earmark.gallery.search import best_people
from earmark.recognition.calibration import RIVALS, Calibration
from earmark.recognition.model import Ear
from earmark.recognition.people import Candidate
from earmark.recognition.templates import Probes, Rows, quantise


def identify_rows(
    probes: Rows, top: int, calibration: Calibration, rate: float | None, index: Index
) -> list[Identification]:
    ranked = best_people(index, probes, max(top, RIVALS + 1))
    if not ranked:
        return []
    best = np.array([[candidate.score for candidate in own] for own in ranked])
    strangers = calibration.in_search(best, index.people)
    thresholds = strangers.threshold(rate or index.policy.search_rate).tolist()
    rates = strangers.rate(best.max(axis=1, initial=-1)).tolist()
    return [
        Identification(None, _named(own, threshold), None, own[:top], threshold, estimate)
        for own, threshold, estimate in zip(ranked, thresholds, rates, strict=True)
    ]


def check_claim(
    name: str, ear: Ear, calibration: Calibration, rate: float | None, index: Index
) -> Verification:
    (segment, row), probe = index.locate(name), quantise(ear.vector[None])
    name = segment.names()[row]
    score = min(Probes(probe).cosines(segment.rows[row : row + 1]).item(), 1.0)
    [ranked] = best_people(index, probe, RIVALS + 1)
    rivals = np.array([[candidate.score for candidate in ranked if candidate.subject != name]])
    strangers = calibration.in_claim(rivals, index.people)
    threshold = strangers.threshold(rate or index.policy.verify_rate).item()
    estimate = strangers.rate([score]).item()
    return Verification(ear.photo, name, score > threshold, ear.box, score, threshold, estimate)


def _named(ranked: list[Candidate], threshold: float) -> str | None:
    return ranked[0].subject if ranked and ranked[0].score > threshold else None
