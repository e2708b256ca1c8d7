"""A gallery's side of video: searches for a camera's visits, and clips among photos to enrol."""

import math
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from earmark.errors import InputError
from earmark.gallery.log.log import Reader
from earmark.gallery.log.view import View
from earmark.gallery.people import recognition
from earmark.gallery.people.pinned import ModelChanged, PinnedModel
from earmark.photos import PhotoSource
from earmark.recognition.matching import Probe
from earmark.recognition.model import Model
from earmark.samples import SAMPLE_EAR
from earmark.video.files import clip_path
from earmark.video.results import Seen, Visit

if TYPE_CHECKING:  # these need the `video` extra, so they are imported where they are used
    from earmark.video.sources import VideoSource
    from earmark.video.visits import Visits


class Watcher:
    """One camera's visits, from frames that are handed in. For one thread at a time."""

    def __init__(
        self,
        read: Reader,
        pinned: PinnedModel,
        announce: Callable[..., None],
        rate: float | None,
        *,
        liveness: bool,
    ) -> None:
        self._read, self._pinned, self._announce = read, pinned, announce
        self._rate, self._liveness, self._now = rate, liveness, 0.0
        self._visits = self._begin()

    def see(self, photo: PhotoSource | None, time: float) -> Seen:
        """`time` is in seconds. With no photo, only time passes."""
        if not self._now <= time < math.inf:
            raise InputError(f"a frame's time is in seconds, and not before {self._now:g}")
        self._now = time
        return self._step(partial(self._visits.see, photo, time))

    def finish(self) -> Seen:
        """End the visits that are still going on."""
        return self._step(self._visits.finish)

    def watch(self, source: VideoSource, fps: float | None) -> Generator[Visit]:
        from earmark.video.sources import open_source

        self._pinned.last().embed([SAMPLE_EAR] * 2)  # or a feed's first frames would pass unseen
        frames, recorded = open_source(source, fps)

        def visits() -> Generator[Visit]:
            with closing(frames):
                for time, photo in frames:
                    seen = self.see(photo, time)
                    yield from seen.ended if recorded else seen.decided
            seen = self.finish()
            yield from seen.ended if recorded else seen.decided

        return visits()

    def _begin(self) -> Visits:
        from earmark.video.visits import Visits

        model = self._pinned.current()
        return Visits(model, partial(self._search, model), liveness=self._liveness)

    def _step(self, step: Callable[[], Seen]) -> Seen:
        try:
            seen = step()
        except ModelChanged:  # the views so far are the old model's
            seen, self._visits = Seen([], [], self._visits.abandon()), self._begin()
        if seen.named:
            self._announce([visit.subject for visit in seen.named], live=self._liveness or None)
        return seen

    def _search(self, model: Model, probe: Probe, share: float) -> str | None:
        def search(view: View) -> str | None:
            rate = share * (self._rate or view.policy.search_rate)
            return recognition.identify([probe], 1, rate, model.matcher, view)[0].subject

        return self._read(self._pinned.checking(model, search))


def with_frames(photos: Iterable[PhotoSource], model: Model) -> list[PhotoSource]:
    """Each clip gives way to a few of its frames."""
    expanded: list[PhotoSource] = []
    for photo in photos:
        if clip := clip_path(photo):
            from earmark.video.picking import pick_frames

            expanded += pick_frames(clip, model)
        else:
            expanded.append(photo)
    return expanded
