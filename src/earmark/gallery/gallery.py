"""The public face of a gallery: enrolling, recognising and erasing people."""

import heapq
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from hashlib import sha256
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from earmark.errors import InputError, IntegrityError, PhotoError
from earmark.gallery.changes import enrolment, erasure
from earmark.gallery.index import Index
from earmark.gallery.protection import ProtectedGallery
from earmark.gallery.results import Enrolment, Erasure, Identification, Verification
from earmark.gallery.search import check_claim, identify_rows
from earmark.gallery.store import MODEL
from earmark.ledger.events import Enroll
from earmark.photos import PhotoSource, as_photos
from earmark.recognition.model import Ear, Model
from earmark.recognition.templates import Rows, checked_templates, quantise
from earmark.subjects import clean_consent, clean_name, name_key

advice = logging.getLogger("earmark.advice")
_PHOTOS_A_SEARCH = 32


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

    def enroll(
        self,
        subject: str,
        photos: PhotoSource | Iterable[PhotoSource],
        *,
        consent: str = "",
        cropped: bool = False,
        force: bool = False,
    ) -> list[Enrolment]:
        """Add one person's photos: all of them or, if one is bad, none.

        `consent` says how the person agreed. It is logged with each photo, and erased with it.
        `force` takes the nearest ear from a photo of several people.
        """
        name = clean_name(subject)
        ears = [_meant(ear, force) for ear in self.model.ears(photos, cropped=cropped)]
        if not ears:
            raise InputError(f"enrolling {name} needs at least one photo")
        return self._enroll_ears([(name, ear) for ear in ears], consent)

    def enroll_many(
        self,
        photos: Iterable[tuple[str, PhotoSource]],
        *,
        consent: str = "",
        cropped: bool = False,
        force: bool = False,
    ) -> list[Enrolment | PhotoError]:
        """Add (subject, photo) pairs in one write. A bad pair gives its error in its place."""
        pairs = list(photos)
        ears = self.model.try_ears([photo for _, photo in pairs], cropped=cropped)
        named = [_named(subject, ear, force) for (subject, _), ear in zip(pairs, ears, strict=True)]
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
        self, photo: PhotoSource, *, top: int = 5, cropped: bool = False
    ) -> Identification:
        return self._identify_ears(list(self.model.ears([photo], cropped=cropped)), top)[0]

    def identify_many(
        self, photos: Iterable[PhotoSource], *, top: int = 5, cropped: bool = False
    ) -> Iterator[Identification | PhotoError]:
        """One answer per photo, in order. A bad photo gives its error in its place."""
        ears = self.model.try_ears(as_photos(photos), cropped=cropped)
        while batch := list(islice(ears, _PHOTOS_A_SEARCH)):
            found = iter(self._identify_ears([ear for ear in batch if isinstance(ear, Ear)], top))
            yield from (next(found) if isinstance(ear, Ear) else ear for ear in batch)

    def search(self, templates: ArrayLike, top: int = 5) -> list[Identification]:
        """Identify each row of an array of templates."""
        if top < 1:
            raise InputError("top must be at least 1")
        probes = checked_templates(templates, self.model.dimensions)
        return self._read(partial(identify_rows, probes, top, self.model.bundle.calibration))

    def verify(self, subject: str, photo: PhotoSource, *, cropped: bool = False) -> Verification:
        """Whether the photo shows the person that it is claimed to."""
        name, ear = clean_name(subject), next(self.model.ears([photo], cropped=cropped))
        claim = partial(
            check_claim, name, quantise(ear.template[None]), self.model.bundle.calibration
        )
        name, score, threshold = self._read(claim)
        return Verification(ear.photo, name, score > threshold, ear.box, score, threshold)

    def erase(self, subject: str) -> Erasure:
        """Remove a person's name and templates for good, from the store and the replica."""
        return self._write(partial(erasure, clean_name(subject)))

    def _identify_ears(self, ears: Sequence[Ear], top: int) -> list[Identification]:
        found = self.search(self._templates(ears), top)
        return [
            replace(result, photo=ear.photo, box=ear.box)
            for ear, result in zip(ears, found, strict=True)
        ]

    def _enroll_ears(self, named: Sequence[tuple[str, Ear]], consent: str) -> list[Enrolment]:
        rows = quantise(self._templates([ear for _, ear in named]))
        verdicts = self._add([name for name, _ in named], rows, consent)
        return [
            Enrolment(ear.photo, name, added, ear.box)
            for (name, ear), added in zip(named, verdicts, strict=True)
        ]

    def _templates(self, ears: Sequence[Ear]) -> np.ndarray:
        return np.array([ear.template for ear in ears]).reshape(-1, self.model.dimensions)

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


def _named(subject: str, ear: Ear | PhotoError, force: bool) -> tuple[str, Ear] | PhotoError:
    if isinstance(ear, PhotoError):
        return ear
    try:
        return clean_name(subject), _meant(ear, force)
    except InputError as error:
        return error if isinstance(error, PhotoError) else PhotoError(ear.photo, str(error))


def _meant(ear: Ear, force: bool) -> Ear:
    if ear.alone or force:
        return ear
    raise PhotoError(ear.photo, "it may show several people's ears; crop it to one, or use --force")
