"""The public face of a gallery: enrolling, recognising and erasing people."""

import heapq
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from hashlib import sha256
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from earmark.errors import InputError, IntegrityError, PhotoError
from earmark.gallery.admission import Newcomers, Refusal, allowed, flaw
from earmark.gallery.changes import enrolment, erasure, policy_change
from earmark.gallery.decisions import check_claim, identify_rows
from earmark.gallery.index import Index
from earmark.gallery.protection import ProtectedGallery
from earmark.gallery.results import Enrolment, Erasure, Identification, Rates, Verification
from earmark.gallery.store import MODEL
from earmark.ledger.events import Enroll
from earmark.photos import PhotoSource, as_photos
from earmark.recognition.calibration import RIVALS, checked_rate
from earmark.recognition.model import Ear, Model
from earmark.recognition.templates import Rows, checked_templates, quantise
from earmark.subjects import clean_consent, clean_name, name_key

advice = logging.getLogger("earmark.advice")
_PHOTOS_A_SEARCH = 32

Offer = tuple[str, Ear] | PhotoError


class Gallery(ProtectedGallery):
    """Enrolled people. Threads may share one, and it sees other processes' writes at once."""

    @cached_property
    def model(self) -> Model:
        """The gallery's own copy of the model that made its templates."""

        def pinned(index: Index) -> bytes:
            content = index.store.part(MODEL)
            if sha256(content).hexdigest() != index.policy.model_sha256:
                raise IntegrityError("the stored model is not the one that the log pins")
            return content

        return Model(self._log.read(pinned))

    @property
    def people(self) -> int:
        return self._read(lambda index: index.people)

    def subject(self, name: str) -> tuple[str, int]:
        """One person's name as it is stored, and their number of templates."""
        segment, row = self._read(lambda index: index.locate(clean_name(name)))
        return segment.names()[row], int(segment.counts[row])

    def subjects(
        self, *, containing: str = "", after: str = "", limit: int | None = None
    ) -> dict[str, int]:
        """Names and their numbers of templates, in name order. Case counts only in a tie."""
        sought, start = name_key(containing).casefold(), (name_key(after).casefold(), after)

        def listed(index: Index) -> dict[str, int]:
            everyone = (
                (folded, name, count)
                for segment in index.scan()
                for name, count in zip(segment.names(), segment.counts.tolist(), strict=True)
                if sought in (folded := name_key(name).casefold()) and (folded, name) > start
            )
            first = heapq.nsmallest(index.people if limit is None else limit, everyone)
            return {name: count for _, name, count in first}

        return self._read(listed)

    @property
    def rates(self) -> Rates:
        return self._read(lambda index: Rates(index.policy.search_rate, index.policy.verify_rate))

    def set_rates(self, *, identify: float | None = None, verify: float | None = None) -> None:
        """Log new false-match rates, for every later decision that names none of its own."""
        wanted = {"search_rate": identify, "verify_rate": verify}
        if rates := {name: checked_rate(rate) for name, rate in wanted.items() if rate is not None}:
            self._write(lambda index: policy_change(index, **rates))

    def enroll(
        self,
        subject: str,
        photos: PhotoSource | Iterable[PhotoSource],
        *,
        consent: str = "",
        cropped: bool = False,
        allow: str | Collection[str] = (),
        force: bool = False,
    ) -> list[Enrolment]:
        """Add one person's photos: all of them or, if one is bad, none.

        `consent` says how the person agreed. It is logged with each photo, and erased with it.
        `allow` lets in ears that are small, blurred, ambiguous or duplicate; `force` allows all.
        """
        name, waived = clean_name(subject), allowed(allow, force)
        named = [(name, ear) for ear in self.model.ears(photos, cropped=cropped)]
        if not named:
            raise InputError(f"enrolling {name} needs at least one photo")
        for verdict in self._admitted(named, waived):
            if isinstance(verdict, PhotoError):
                raise verdict
        return self._enroll_ears(named, consent)

    def enroll_many(
        self,
        photos: Iterable[tuple[str, PhotoSource]],
        *,
        consent: str = "",
        cropped: bool = False,
        allow: str | Collection[str] = (),
        force: bool = False,
    ) -> list[Enrolment | PhotoError]:
        """Add (subject, photo) pairs in one write. A bad pair gives its error in its place."""
        pairs, waived = list(photos), allowed(allow, force)
        ears = self.model.try_ears([photo for _, photo in pairs], cropped=cropped)
        named = self._admitted(map(_named, (subject for subject, _ in pairs), ears), waived)
        good = iter(self._enroll_ears([pair for pair in named if isinstance(pair, tuple)], consent))
        return [next(good) if isinstance(pair, tuple) else pair for pair in named]

    def enroll_templates(
        self, subjects: Sequence[str], templates: ArrayLike, *, consent: str = ""
    ) -> int:
        """Add one row per subject, as `model.embed` makes them. Returns how many were new."""
        rows = checked_templates(templates, self.model.dimensions)
        if isinstance(subjects, str) or len(subjects) != len(rows):
            raise InputError(f"give a list of {len(rows)} subjects, one for each template")
        return sum(self._add([clean_name(subject) for subject in subjects], rows, consent))

    def identify(
        self,
        photo: PhotoSource | Iterable[PhotoSource],
        *,
        top: int = 5,
        cropped: bool = False,
        false_match_rate: float | None = None,
    ) -> Identification:
        """Name the person in a photo, or nobody. Several photos of one person are fused."""
        ear = self.model.fused(photo, cropped=cropped)
        return self._identify_ears([ear], top, false_match_rate)[0]

    def identify_many(
        self,
        photos: Iterable[PhotoSource],
        *,
        top: int = 5,
        cropped: bool = False,
        false_match_rate: float | None = None,
    ) -> Iterator[Identification | PhotoError]:
        """One answer per photo, in order. A bad photo gives its error in its place."""
        ears = self.model.try_ears(as_photos(photos), cropped=cropped)
        while batch := list(islice(ears, _PHOTOS_A_SEARCH)):
            good = [ear for ear in batch if isinstance(ear, Ear)]
            found = iter(self._identify_ears(good, top, false_match_rate))
            yield from (next(found) if isinstance(ear, Ear) else ear for ear in batch)

    def search(
        self, templates: ArrayLike, top: int = 5, *, false_match_rate: float | None = None
    ) -> list[Identification]:
        """Identify each row of an array of templates."""
        if top < 1:
            raise InputError("top must be at least 1")
        probes = checked_templates(templates, self.model.dimensions)
        calibration, rate = self.model.bundle.calibration, _chosen(false_match_rate)
        return self._read(partial(identify_rows, probes, top, calibration, rate))

    def verify(
        self,
        subject: str,
        photo: PhotoSource | Iterable[PhotoSource],
        *,
        cropped: bool = False,
        false_match_rate: float | None = None,
    ) -> Verification:
        """Whether the photo shows the person that it is claimed to. Several are fused."""
        name, ear = clean_name(subject), self.model.fused(photo, cropped=cropped)
        calibration, rate = self.model.bundle.calibration, _chosen(false_match_rate)
        return self._read(partial(check_claim, name, ear, calibration, rate))

    def erase(self, subject: str) -> Erasure:
        """Remove a person's name and templates for good, from the store and the replica."""
        return self._write(partial(erasure, clean_name(subject)))

    def _identify_ears(
        self, ears: Sequence[Ear], top: int, rate: float | None
    ) -> list[Identification]:
        found = self.search(self._templates(ears), top, false_match_rate=rate)
        return [
            replace(result, photo=ear.photo, box=ear.box)
            for ear, result in zip(ears, found, strict=True)
        ]

    def _admitted(self, offers: Iterable[Offer], allow: Collection[Refusal]) -> list[Offer]:
        """The offers, with a refusal in place of each one that must not be enrolled."""
        verdicts = [
            (flaw(offer[1], allow) or offer) if isinstance(offer, tuple) else offer
            for offer in offers
        ]
        if Refusal.DUPLICATE in allow:
            return verdicts
        sound = {place: offer for place, offer in enumerate(verdicts) if isinstance(offer, tuple)}
        found = self.search(self._templates([ear for _, ear in sound.values()]), RIVALS + 1)
        calibration = self.model.bundle.calibration
        newcomers = Newcomers(len(sound), self.model.dimensions, self.people, calibration)
        for (place, offer), result in zip(sound.items(), found, strict=True):
            verdicts[place] = newcomers.admit(*offer, result.candidates) or offer
        return verdicts

    def _enroll_ears(self, named: Sequence[tuple[str, Ear]], consent: str) -> list[Enrolment]:
        rows = quantise(self._templates([ear for _, ear in named]))
        verdicts = self._add([name for name, _ in named], rows, consent)
        return [
            Enrolment(ear.photo, name, added, ear.box)
            for (name, ear), added in zip(named, verdicts, strict=True)
        ]

    def _templates(self, ears: Sequence[Ear]) -> np.ndarray:
        return np.array([ear.vector for ear in ears]).reshape(-1, self.model.dimensions)

    def _add(self, names: Sequence[str], rows: Rows, consent: str) -> list[bool]:
        consent = clean_consent(consent)
        offered = [
            Enroll(name, row.tobytes(), consent) for name, row in zip(names, rows, strict=True)
        ]
        people, added = self._write(partial(enrolment, offered))
        if any(added) and not people:
            advice.warning("The gallery is in %s, and its keys in %s", self.location, self.home)
            advice.warning("It cannot be read without them. Back up both with: earmark backup FILE")
        return added


def _named(subject: str, ear: Ear | PhotoError) -> Offer:
    if isinstance(ear, PhotoError):
        return ear
    try:
        return clean_name(subject), ear
    except InputError as error:
        return PhotoError(ear.photo, str(error))


def _chosen(rate: float | None) -> float | None:
    return None if rate is None else checked_rate(rate)
