"""What is known of one visit: its latest views, its proof of depth, and its spent searches."""

import math
from collections import deque
from statistics import median

from earmark.recognition.matching import Probe
from earmark.video.liveness import SHORTEST_LIVE_EAR, parallax
from earmark.video.results import State, Visit
from earmark.video.views import View, best_of_each

_KEPT_VIEWS = 30
_LAGS = (_KEPT_VIEWS, 4, 1)  # views back: for a slow turn, a quick one, and the noise
_NOISE_SAMPLES = 5
_MOST_FLAW, _MOST_COVER_CHANGE = 0.35, 0.08
_PROOFS, _RECENT_PAIRS = 2, 9  # noise can pass for depth once, but seldom twice running
_FIRST_SECONDS, _VIEW_SECONDS, _NAMED_VIEW_SECONDS = 0.4, 0.19, 0.49
_SEARCH_STEP, _LONGEST_SEARCH_PAUSE = 0.15, 1.0  # seconds
_SEARCHES_UNTIL_UNKNOWN = 4


def share_of_rate(search: int) -> float:
    """For the search of this number, from 0. The shares of all searches add up to 1."""
    return 3 / ((search + 3) * (search + 4))


class Evidence:
    def __init__(self, start: float, *, liveness: bool) -> None:
        self.start = self.last_seen = start
        self.subject: str | None = None
        self._decided: float | None = None
        self._liveness = liveness
        self._views: deque[View] = deque(maxlen=_KEPT_VIEWS)
        self._passes: deque[bool] = deque(maxlen=_RECENT_PAIRS)
        self._noise: deque[float] = deque(maxlen=_NOISE_SAMPLES)
        self._proof: list[View] = []  # two views between which the ear showed depth
        self._searches, self._searched = 0, -math.inf

    @property
    def visit(self) -> Visit:
        live = bool(self._proof) if self._liveness else None
        return Visit(self.start, self.last_seen, self.subject, live, self._decided)

    @property
    def state(self) -> State:
        if self.subject is not None:
            return "named"
        if self._awaits_turn:
            return "turn" if _shows_enough(self._views[-1]) else "unclear"
        return "checking" if self._searches < _SEARCHES_UNTIL_UNKNOWN else "unknown"

    @property
    def samples(self) -> list[View]:
        """A few views to know this ear again by."""
        return [self._views[-1], *best_of_each(list(self._views)[:-1], 2)]

    def wants_view(self, now: float) -> bool:
        pause = _VIEW_SECONDS if self.subject is None else _NAMED_VIEW_SECONDS
        return now - self.start < _FIRST_SECONDS or now - self._views[-1].time >= pause

    def add(self, view: View) -> None:
        if self._liveness and self.subject is None and self._views:
            for lag in dict.fromkeys(min(lag, len(self._views)) for lag in _LAGS):
                self._test(view, lag)
        self._views.append(view)

    def next_search(self, now: float, *, last: bool = False) -> tuple[Probe, float] | None:
        """A probe and its share of the false-match rate, if a search is due.

        It holds the views that showed depth, so one ear cannot vouch for a photo of another.
        """
        if self.subject is not None or self._awaits_turn or self._views[-1].time <= self._searched:
            return None
        pause = min(_SEARCH_STEP * (self._searches + 1), _LONGEST_SEARCH_PAUSE)
        if not last and now - max(self._searched, self.start) < pause:
            return None
        others = [view for view in self._views if view not in self._proof]
        views = self._proof + best_of_each(others, 2 if self._proof else 3)
        self._searches, self._searched = self._searches + 1, now
        return [view.ear.template for view in views], share_of_rate(self._searches - 1)

    def name(self, subject: str, now: float) -> None:
        self.subject, self._decided = subject, now

    def continue_from(self, earlier: Evidence) -> None:
        """Take over a visit that has named the same person."""
        self.start, self.subject = min(self.start, earlier.start), earlier.subject
        self.last_seen, self._decided = max(self.last_seen, earlier.last_seen), earlier._decided

    @property
    def _awaits_turn(self) -> bool:
        return self._liveness and not self._proof

    def _test(self, view: View, lag: int) -> None:
        if not (_shows_enough(earlier := self._views[-lag]) and _shows_enough(view)):
            return
        if abs(view.ear.obscured - earlier.ear.obscured) > _MOST_COVER_CHANGE:
            return  # something came before it
        found = parallax(earlier.texture, view.texture)
        if lag == 1:
            self._noise.append(found.slide)
        noise = median(self._noise) if len(self._noise) >= _NOISE_SAMPLES - 1 else 0
        self._passes.append(found.shows_depth(abs(view.turn - earlier.turn), noise))
        if self._passes[-1] and sum(self._passes) >= _PROOFS:
            self._proof = [earlier, view]


def _shows_enough(view: View) -> bool:
    return max(view.ear.box[2:]) >= SHORTEST_LIVE_EAR and view.ear.flaw <= _MOST_FLAW
