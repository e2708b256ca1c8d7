"""The enrolled people as a `Matcher` sees them, and its decisions as a gallery's results."""

from collections.abc import Collection, Mapping, Sequence
from typing import cast

import numpy as np

from earmark.anatomy import Side
from earmark.errors import ExpiredError, InputError, NoEarError, PhotoError, UnknownSubjectError
from earmark.gallery.index.search import best_people
from earmark.gallery.log.state import StoredPhoto, today
from earmark.gallery.log.view import View
from earmark.gallery.results import Identification, Verification
from earmark.photos import PhotoSource
from earmark.recognition.matching import Matcher, Probe
from earmark.recognition.model import Ear, Model
from earmark.recognition.people import Candidate
from earmark.recognition.templates import Rows, Template


class Enrolled:
    """`People` over the verified index. The expired are not among them."""

    def __init__(self, view: View) -> None:
        self._view, self.today = view, today()
        self._count = view.index.recognisable(self.today)

    def __len__(self) -> int:
        return self._count

    def nearest(self, vectors: Rows, top: int) -> list[list[Candidate]]:
        return best_people(self._view.index, vectors, top, self.today)

    def templates(self, subjects: Collection[str]) -> Mapping[str, Sequence[Template]]:
        view = self._view
        people = view.people(view.find(subjects).values())
        photos = {subject: person.usable(view.policy) for subject, person in people.items()}
        grids = view.details(photo.grid for own in photos.values() for photo in own)
        return {
            subject: [
                Template(np.frombuffer(photo.vector, np.int8), grids[photo.grid], side_of(photo))
                for photo in own
            ]
            for subject, own in photos.items()
        }


def side_of(photo: StoredPhoto) -> Side | None:
    return cast(Side, photo.side) or None


def ears_of_one(photos: list[PhotoSource], model: Model, *, cropped: bool) -> list[Ear]:
    """From photos of one person. A frame with no ear is passed over, if another has one."""
    if not photos:
        raise InputError("at least one photo is needed")
    results = list(model.try_ears(photos, cropped=cropped))
    ears = [ear for ear in results if isinstance(ear, Ear)]
    for error in results:
        if isinstance(error, PhotoError) and not (ears and isinstance(error, NoEarError)):
            raise error
    return ears


def identify(
    probes: Sequence[Probe], top: int, rate: float | None, matcher: Matcher, view: View
) -> list[Identification]:
    decisions = matcher.identify(probes, Enrolled(view), rate or view.policy.search_rate, top)
    return [
        Identification(None, own.subject, None, own.candidates, own.threshold, own.false_match_rate)
        for own in decisions
    ]


def verify(
    claimed: str, ears: Sequence[Ear], rate: float | None, matcher: Matcher, view: View
) -> Verification:
    (subject, segment, row), people = view.locate(claimed), Enrolled(view)
    if segment.people["expires"][row] < people.today:
        raise ExpiredError(f"the record of {subject} has expired; renew it with `earmark update`")
    if not segment.people["photos"][row]:
        raise UnknownSubjectError(f"{subject} has no photo to compare with; enrol one")
    probe, first = [ear.template for ear in ears], ears[0]
    decision = matcher.verify(probe, subject, people, rate or view.policy.verify_rate)
    figures = decision.candidates[0].score, decision.threshold, decision.false_match_rate
    matched = decision.subject is not None
    return Verification(first.photo, subject, matched, first.box, *figures, first.side)
