"""The enrolled people as a `Matcher` sees them, and its decisions as a gallery's results."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import cast

import numpy as np

from earmark.anatomy import Side
from earmark.errors import ExpiredError, InputError, NoEarError, PhotoError, UnknownSubjectError
from earmark.gallery.index.search import best_people
from earmark.gallery.log.state import StoredPhoto, today
from earmark.gallery.log.view import View
from earmark.gallery.results import Identification, Verification
from earmark.gallery.storage.sealing import Detail
from earmark.photos import PhotoSource
from earmark.recognition.matching import Decision, Matcher, Probe
from earmark.recognition.model import Ear, Model
from earmark.recognition.people import Candidate
from earmark.recognition.templates import Probes, Rows, Template, as_rows

_MOST_GRIDS = 10  # of one person, for each photo of a probe; no matcher takes more
# In spreads of strangers' scores. Among a million, a screen lowers a threshold by up to about 0.2.
_CLOSE_BELOW, _CLOSE_ABOVE = 0.25, 1.0


class Enrolled:
    """`People` over the verified index. The expired are not among them.

    Given the `probes`, it leaves out the grids that are too far from all of them to be matched.
    """

    def __init__(self, view: View, probes: Probe = (), *, screened: bool = False) -> None:
        self._view, self._probes, self.today = view, probes, today()
        self._count = view.index.recognisable(self.today)
        self.screen = view.index.screen(self.today) if screened else None

    def __len__(self) -> int:
        return self._count

    def nearest(self, vectors: Rows, top: int) -> list[list[Candidate]]:
        return best_people(self._view.index, vectors, top, self.today, self.screen)

    def templates(self, subjects: Collection[str]) -> Mapping[str, Sequence[Template]]:
        view = self._view
        people = view.recent_people(subjects)
        photos = {subject: person.usable(view.policy) for subject, person in people.items()}
        grids = view.recent_details([grid for own in photos.values() for grid in self._grids(own)])
        return {
            subject: [
                Template(
                    np.frombuffer(photo.vector, np.int8), grids.get(photo.grid, b""), side_of(photo)
                )
                for photo in own
            ]
            for subject, own in photos.items()
        }

    def _grids(self, photos: list[StoredPhoto]) -> list[Detail | None]:
        photos = [photo for photo in photos if photo.grid]
        if not self._probes or len(photos) <= _MOST_GRIDS:
            return [photo.grid for photo in photos]
        probes = np.array([probe.vector for probe in self._probes])
        cosines = Probes(probes).cosines(as_rows([own.vector for own in photos], probes.shape[1]))
        nearest = np.argsort(-cosines, axis=0, stable=True)[:_MOST_GRIDS]
        return [photos[place].grid for place in np.unique(nearest).tolist()]


def side_of(photo: StoredPhoto) -> Side | None:
    return cast(Side, photo.side) or None


def ears_of_one(photos: list[PhotoSource], model: Model, *, cropped: bool) -> list[Ear]:
    """From photos of one person. A frame with no ear is passed over, if another has one."""
    if not photos:
        raise InputError("at least one photo is needed")
    results = list(model.try_ears(photos, cropped=cropped, keep=False))
    ears = [ear for ear in results if isinstance(ear, Ear)]
    for error in results:
        if isinstance(error, PhotoError) and not (ears and isinstance(error, NoEarError)):
            raise error
    return ears


def identify(
    probes: Sequence[Probe], top: int, rate: float | None, matcher: Matcher, view: View
) -> list[Identification]:
    chosen = rate or view.policy.search_rate
    decisions = _decided(
        probes, lambda some, people: matcher.identify(some, people, chosen, top), matcher, view
    )
    return [
        Identification(None, own.subject, None, own.candidates, own.threshold, own.false_match_rate)
        for own in decisions
    ]


def verify(
    claimed: str, ears: Sequence[Ear], rate: float | None, matcher: Matcher, view: View
) -> Verification:
    subject, segment, row = view.locate(claimed)
    if segment.people["expires"][row] < today():
        raise ExpiredError(f"the record of {subject} has expired; renew it with `earmark update`")
    if not segment.people["photos"][row]:
        raise UnknownSubjectError(f"{subject} has no photo to compare with; enrol one")
    first, chosen = ears[0], rate or view.policy.verify_rate
    [decision] = _decided(
        [[ear.template for ear in ears]],
        lambda some, people: [matcher.verify(own, subject, people, chosen) for own in some],
        matcher,
        view,
    )
    figures = decision.candidates[0].score, decision.threshold, decision.false_match_rate
    matched = decision.subject is not None
    return Verification(first.photo, subject, matched, first.box, *figures, first.side)


def _decided(
    probes: Sequence[Probe],
    decide: Callable[[Sequence[Probe], Enrolled], list[Decision]],
    matcher: Matcher,
    view: View,
) -> list[Decision]:
    """A screen misses some rivals, which moves the threshold, so a close call is made without it.

    Nor are fused photos screened, as each of them is judged again, where no margin shows.
    """
    photos = [photo for probe in probes for photo in probe]
    people = Enrolled(view, photos, screened=len(photos) == len(probes))
    decisions = decide(probes, people)
    if not people.screen:
        return decisions
    margins = (_margin(own) / matcher.in_comparison.spread for own in decisions)
    if close := [place for place, own in enumerate(margins) if -_CLOSE_BELOW < own < _CLOSE_ABOVE]:
        again = decide([probes[place] for place in close], Enrolled(view, photos))
        for place, decision in zip(close, again, strict=True):
            decisions[place] = decision
    return decisions


def _margin(decision: Decision) -> float:
    """By which the first candidate's score exceeds the threshold, in Fisher's z."""
    scores = decision.candidates[0].score, decision.threshold
    score, threshold = (math.atanh(min(max(own, -0.999), 0.999)) for own in scores)
    return score - threshold
