"""Following ears from frame to frame, by their place alone."""

import math
from itertools import count

from earmark.recognition.detections import Detection
from earmark.recognition.locating import Locator
from earmark.recognition.scaling import ScaledPhoto

MOST_EARS = 4
# Seconds between searches of the whole frame. A fine one finds smaller ears, but is slow.
_IDLE_SEARCH, _BUSY_SEARCH, _FINE_SEARCH = 0.19, 0.49, 0.99
_QUICK_LOOKS, _FINE_LOOKS = 2, 3


class Tracker:
    def __init__(self, locator: Locator) -> None:
        self._locator, self._numbers = locator, count()
        self._ears: dict[int, Detection] = {}
        self._searched = self._searched_finely = -math.inf

    def see(self, frame: ScaledPhoto, now: float) -> dict[int, Detection]:
        """The frame's ears by track number, nearest first. An ear that was lost gets a new one."""
        ears: dict[int, Detection] = {}
        for number, last in self._ears.items():
            if (ear := self._locator.follow(frame, last)) and _is_new(ear, ears):
                ears[number] = ear
        lost = len(ears) < len(self._ears)
        if lost or now - self._searched >= (_BUSY_SEARCH if ears else _IDLE_SEARCH):
            self._searched, looks = now, _QUICK_LOOKS
            if not ears and now - self._searched_finely >= _FINE_SEARCH:
                self._searched_finely, looks = now, _FINE_LOOKS
            for ear in self._locator(frame, looks):
                if _is_new(ear, ears):
                    ears[next(self._numbers)] = ear
        nearest = sorted(ears.items(), key=lambda pair: -max(pair[1].box[2:]))
        self._ears = dict(nearest[:MOST_EARS])
        return self._ears


def _is_new(ear: Detection, known: dict[int, Detection]) -> bool:
    return not any(ear.box.overlaps(other.box) for other in known.values())
