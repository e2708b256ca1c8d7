"""An ear as one frame shows it: described, judged, and compared with other frames'."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.recognition.aligning import align
from earmark.recognition.detections import Detection
from earmark.recognition.matching import Matcher
from earmark.recognition.model import Ear, Model
from earmark.recognition.quality import LEAST_SHARPNESS, SHORTEST_EAR
from earmark.recognition.scaling import ScaledPhoto
from earmark.video.liveness import VIEW_SIZE, Grey, texture

_MOST_CLEAR_FLAW, _FULL_SHARPNESS = 0.25, 0.55
# The share of strangers who may pass for the same ear, by the degrees between the two views.
# It is loose, as it only tells visits apart, and a comparison's rate assumes the worst camera.
_TURNS, _LIKENESS_RATES = (5, 20), (0.2, 0.8)


@dataclass(frozen=True, eq=False)
class View:
    time: float
    ear: Ear
    pixels: Grey  # aligned

    @property
    def turn(self) -> float:
        return self.ear.turn or 0

    @property
    def is_clear(self) -> bool:
        return self.ear.flaw <= _MOST_CLEAR_FLAW

    @property
    def quality(self) -> float:
        """From 0 to 1. An ear faces a little forward, so it shows best at a slight turn."""
        facing = float(np.cos(np.radians(self.turn - 15)))
        return (1 - self.ear.obscured) * min(self.ear.sharpness / _FULL_SHARPNESS, 1) * facing

    @cached_property
    def texture(self) -> Grey:
        return texture(self.pixels)


def view_of(model: Model, frame: ScaledPhoto, found: Detection, now: float) -> View | None:
    """None if the ear is too hidden, small or blurred to go by."""
    if not found.usable or max(found.box[2:]) < SHORTEST_EAR:
        return None
    ear = model.ear_at(frame.source, found)
    if not isinstance(ear, Ear) or ear.sharpness < LEAST_SHARPNESS:
        return None
    photo = frame.at(VIEW_SIZE[1] / max(found.box[2:]))
    return View(now, ear, align(photo, np.array(found.frame), VIEW_SIZE))


def is_among(view: View, others: Sequence[View], matcher: Matcher) -> bool:
    """Whether it shows the same ear as one of the others."""
    if not (others := [other for other in others if other.ear.side == view.ear.side]):
        return False
    [scores] = matcher.compare([view.ear.template], [other.ear.template for other in others])
    rates = np.interp([abs(other.turn - view.turn) for other in others], _TURNS, _LIKENESS_RATES)
    return bool((matcher.in_comparison.rate(scores) <= rates).any())


def best_of_each(views: Sequence[View], parts: int) -> list[View]:
    """The best view of each part of the sequence, so that they are varied too."""
    groups = [own.tolist() for own in np.array_split(np.arange(len(views)), parts)]
    return [max((views[at] for at in own), key=lambda view: view.quality) for own in groups if own]
