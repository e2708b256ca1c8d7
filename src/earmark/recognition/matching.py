"""The last three stages of recognition: shortlist, match and decide."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.recognition.calibration import RIVALS, Calibration
from earmark.recognition.people import Candidate, People
from earmark.recognition.templates import Probes, Rows, Template, person_rows, side_means

Probe = Sequence[Template]  # photos of one person, which are fused


@dataclass(frozen=True)
class Decision:
    """About the first of `candidates`: the best person in a search, or the one who is claimed."""

    candidates: list[Candidate]
    threshold: float
    false_match_rate: float  # the estimated share of strangers who would score as high

    @property
    def subject(self) -> str | None:
        named = self.candidates and self.candidates[0].score > self.threshold
        return self.candidates[0].subject if named else None


class Matcher:
    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration

    def identify(
        self, probes: Sequence[Probe], people: People, rate: float, top: int = 5
    ) -> list[Decision]:
        if not probes:
            return []
        ranked = people.nearest(_fused(probes), max(top, RIVALS + 1))
        best = np.array([[candidate.score for candidate in own] for own in ranked])
        strangers = self._calibration.in_search(best, len(people))
        thresholds = strangers.threshold(rate).tolist()
        rates = strangers.rate(best.max(axis=1, initial=-1)).tolist()
        return list(map(Decision, (own[:top] for own in ranked), thresholds, rates))

    def verify(self, probe: Probe, subject: str, people: People, rate: float) -> Decision:
        """`subject` is spelt as `people` spells it."""
        vector, claimed = _fused([probe]), people.templates([subject])[subject]
        score = min(Probes(vector).cosines(side_means(claimed)).max().item(), 1.0)
        [ranked] = people.nearest(vector, RIVALS + 1)
        rivals = np.array([[rival.score for rival in ranked if rival.subject != subject]])
        strangers = self._calibration.in_claim(rivals, len(people))
        threshold, estimate = strangers.threshold(rate).item(), strangers.rate([score]).item()
        return Decision([Candidate(subject, score)], threshold, estimate)


def _fused(probes: Sequence[Probe]) -> Rows:
    vectors = np.array([template.vector for probe in probes for template in probe])
    return person_rows(vectors, [len(probe) for probe in probes])
