"""From frames to visits. A visit is one ear's stay, through short gaps and changes of track."""

from collections.abc import Callable

from earmark.photos import PhotoSource
from earmark.recognition.detections import Detection
from earmark.recognition.matching import Probe
from earmark.recognition.model import Model
from earmark.recognition.scaling import ScaledPhoto
from earmark.video.evidence import Evidence
from earmark.video.results import InView, Seen, Visit
from earmark.video.tracking import Tracker
from earmark.video.views import View, is_among, view_of

GONE_SECONDS = 1.5
_MOST_OPEN = 16

Search = Callable[[Probe, float], str | None]  # given a share of the false-match rate


class Visits:
    def __init__(self, model: Model, search: Search, *, liveness: bool) -> None:
        self._model, self._search, self._liveness = model, search, liveness
        self._tracker = Tracker(model.describer.locator)
        self._open: list[Evidence] = []
        self._by_track: dict[int, Evidence] = {}

    def see(self, photo: PhotoSource | None, now: float) -> Seen:
        """With no photo, only time passes."""
        ears = self._follow(ScaledPhoto(photo), now) if photo is not None else {}
        gone = [own for own in self._open if now - own.last_seen > GONE_SECONDS]
        gone += [own for own in self._open[:-_MOST_OPEN] if own not in gone]
        named = self._decide(now, gone)
        in_view = [_in_view(ear, self._by_track.get(track)) for track, ear in ears.items()]
        return Seen(in_view, named, self._end(gone))

    def finish(self) -> Seen:
        """End every visit, after a last search with whatever is new."""
        now = max((own.last_seen for own in self._open), default=0)
        return Seen([], self._decide(now, list(self._open)), self._end(list(self._open)))

    def abandon(self) -> list[Visit]:
        """End every visit as it stands."""
        return self._end(list(self._open))

    def _follow(self, frame: ScaledPhoto, now: float) -> dict[int, Detection]:
        ears = self._tracker.see(frame, now)
        self._by_track = {track: own for track, own in self._by_track.items() if track in ears}
        for track, ear in ears.items():
            own = self._by_track.get(track)
            wanted = own is None or own.wants_view(now)
            if wanted and (view := view_of(self._model, frame, ear, now)):
                own = self._place(view, track)
            if own:
                own.last_seen = now
        return ears

    def _place(self, view: View, track: int) -> Evidence | None:
        """By the ear's looks, as the next person's may take the very place of the last one's."""
        present = self._by_track.get(track)
        away = [own for own in self._open if own not in self._by_track.values()]
        choices = [present, *away] if present else away
        alike = (own for own in choices if is_among(view, own.samples, self._model.matcher))
        if (own := next(alike, None)) is None:
            if choices and not view.is_clear:  # so it may be one of them after all
                return present
            self._open.append(own := Evidence(view.time, liveness=self._liveness))
        own.add(view)
        self._by_track[track] = own
        return own

    def _decide(self, now: float, ending: list[Evidence]) -> list[Visit]:
        named = []
        for own in list(self._open):
            search = own.next_search(now, last=own in ending)
            if not search or (subject := self._search(*search)) is None:
                continue
            if earlier := next((other for other in self._open if other.subject == subject), None):
                own.continue_from(earlier)  # such as with their other ear
                self._end([earlier])
            else:
                own.name(subject, min(now, own.last_seen))
                named.append(own.visit)
        return named

    def _end(self, visits: list[Evidence]) -> list[Visit]:
        ended = [own.visit for own in self._open if own in visits]
        self._open = [own for own in self._open if own not in visits]
        self._by_track = {track: own for track, own in self._by_track.items() if own not in visits}
        return ended


def _in_view(ear: Detection, own: Evidence | None) -> InView:
    state, subject = (own.state, own.subject) if own else ("unclear", None)
    return InView(ear.box, ear.side, state, subject)
