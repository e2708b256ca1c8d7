"""From photos or templates to the write that enrols them."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from numpy.typing import ArrayLike

from earmark.errors import InputError, PhotoError
from earmark.gallery.access import Access
from earmark.gallery.log.log import Change, Plan
from earmark.gallery.log.view import View
from earmark.gallery.people.admission import Refusal
from earmark.gallery.people.enrolment import Offer, enrol_ears, enrol_rows, offers_of
from earmark.gallery.results import Enrolment, Fields
from earmark.gallery.watching import with_frames
from earmark.photos import PhotoSource
from earmark.recognition.model import Model
from earmark.recognition.templates import checked_templates
from earmark.subjects import clean_consent, clean_name

advice = logging.getLogger("earmark.advice")


@dataclass(frozen=True)
class Enroller:
    access: Access
    consent: str
    cropped: bool = False
    allow: Collection[Refusal] = ()

    def one(self, subject: str, photos: Sequence[PhotoSource], fields: Fields) -> list[Enrolment]:
        """All of a person's photos, or none."""
        if not photos:
            raise InputError(f"enrolling {subject} needs at least one photo")

        def with_model(model: Model) -> list[Enrolment | PhotoError]:
            ears = model.ears(with_frames(photos, model), cropped=self.cropped)
            offers = [Offer(subject, ear, fields) for ear in ears]
            return self._offer(offers, model, all_or_none=True)

        return [own for own in self.access.pinned.using(with_model) if isinstance(own, Enrolment)]

    def many(
        self, pairs: Sequence[tuple[str, PhotoSource]], records: Mapping[str, Fields]
    ) -> list[Enrolment | PhotoError]:
        def with_model(model: Model) -> list[Enrolment | PhotoError]:
            ears = list(model.try_ears([photo for _, photo in pairs], cropped=self.cropped))
            offers = offers_of([subject for subject, _ in pairs], ears, records)
            good = [offer for offer in offers if isinstance(offer, Offer)]
            results = iter(self._offer(good, model, all_or_none=False))
            return [next(results) if isinstance(offer, Offer) else offer for offer in offers]

        return self.access.pinned.using(with_model)

    def templates(self, subjects: Sequence[str], templates: ArrayLike) -> int:
        model = self.access.pinned.last()
        rows = checked_templates(templates, model.dimensions)
        if isinstance(subjects, str) or len(subjects) != len(rows):
            raise InputError(f"give a list of {len(rows)} subjects, one for each template")
        names = [clean_name(subject) for subject in subjects]
        return self._write(partial(enrol_rows, names, rows, clean_consent(self.consent)), model)

    def _offer(
        self, offers: Sequence[Offer], model: Model, *, all_or_none: bool
    ) -> list[Enrolment | PhotoError]:
        plan = partial(enrol_ears, offers, clean_consent(self.consent), self.allow, model.matcher)
        return self._write(partial(plan, all_or_none=all_or_none), model)

    def _write[Answer](self, plan: Plan[Answer], model: Model) -> Answer:
        def noting_the_first(view: View) -> tuple[Change, tuple[Answer, bool]]:
            change, answer = plan(view)
            return change, (answer, bool(change.entries) and not view.index.people)

        answer, first = self.access.write(self.access.pinned.checking(model, noting_the_first))
        if first:
            self._advise()
        return answer

    def _advise(self) -> None:
        log = self.access.log
        advice.warning(
            "The gallery is in %s, and its keys in %s", log.store.location, log.trust.home
        )
        advice.warning("It cannot be read without them. Back up both with: earmark backup FILE")
        if self.access.read(lambda view: view.policy.crops):
            advice.warning(
                "It keeps an encrypted crop of each ear, never the photo, so that it can move "
                "to a better model. Tell people so when they agree."
            )
