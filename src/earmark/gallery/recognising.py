"""From photos or templates to decisions, which the journal and webhooks then hear of."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, islice, tee

from numpy.typing import ArrayLike

from earmark.errors import InputError, PhotoError
from earmark.gallery.access import Access
from earmark.gallery.people import recognition
from earmark.gallery.results import Identification, Verification
from earmark.gallery.watching import Watcher
from earmark.photos import PhotoSource
from earmark.recognition.calibration import checked_rate
from earmark.recognition.matching import Probe
from earmark.recognition.model import Ear, Model
from earmark.recognition.templates import Template, checked_templates
from earmark.subjects import clean_name

_PHOTOS_A_SEARCH = 16

Listener = Callable[[Sequence[str], str, str | None, bool | None], None]  # as `Journal.record`


class Recogniser:
    """For one call: `rate` is None for the gallery's own, and `key` says who asks."""

    def __init__(
        self, access: Access, listeners: Sequence[Listener], rate: float | None, key: str | None
    ) -> None:
        self._read, self._pinned, self._listeners = access.read, access.pinned, listeners
        self._rate, self._key = None if rate is None else checked_rate(rate), key

    def identify(self, photos: list[PhotoSource], top: int, *, cropped: bool) -> Identification:
        def with_model(model: Model) -> Identification:
            ears = recognition.ears_of_one(photos, model, cropped=cropped)
            return self._identify([ears], top, model)[0]

        return self._pinned.using(with_model)

    def identify_many(
        self, photos: Iterable[PhotoSource], top: int, *, cropped: bool
    ) -> Iterator[Identification | PhotoError]:
        # One stream of ears, so that later photos are described while earlier ones are matched.
        first, (photos, again) = self._pinned.last(), tee(photos)
        stream = first.try_ears(photos, cropped=cropped, keep=False)

        def with_model(
            batch: Sequence[PhotoSource], ears: Sequence[Ear | PhotoError], model: Model
        ) -> list[Identification | PhotoError]:
            if model is not first:  # an upgrade came between
                ears = list(model.try_ears(batch, cropped=cropped, keep=False))
            found = iter(
                self._identify([[ear] for ear in ears if isinstance(ear, Ear)], top, model)
            )
            return [next(found) if isinstance(ear, Ear) else ear for ear in ears]

        for ears in batched(stream, _PHOTOS_A_SEARCH):
            yield from self._pinned.using(partial(with_model, list(islice(again, len(ears))), ears))

    def search(self, templates: ArrayLike, top: int) -> list[Identification]:
        model = self._pinned.last()
        probes = [[Template(row)] for row in checked_templates(templates, model.dimensions)]
        return self._search(probes, top, model)

    def verify(self, subject: str, photos: list[PhotoSource], *, cropped: bool) -> Verification:
        clean_name(subject)  # so that a bad one is refused before any photo is read

        def with_model(model: Model) -> Verification:
            ears = recognition.ears_of_one(photos, model, cropped=cropped)
            claim = partial(recognition.verify, subject, ears, self._rate, model.matcher)
            return self._read(self._pinned.checking(model, claim))

        if result := self._pinned.using(with_model):
            self._announce("verify", [result.subject])
        return result

    def watcher(self, *, liveness: bool) -> Watcher:
        announce = partial(self._announce, "watch")
        return Watcher(self._read, self._pinned, announce, self._rate, liveness=liveness)

    def _identify(
        self, ears: Sequence[Sequence[Ear]], top: int, model: Model
    ) -> list[Identification]:
        found = self._search([[ear.template for ear in own] for own in ears], top, model)
        return [
            replace(result, photo=first.photo, box=first.box, side=first.side)
            for (first, *_), result in zip(ears, found, strict=True)
        ]

    def _search(self, probes: Sequence[Probe], top: int, model: Model) -> list[Identification]:
        if top < 1:
            raise InputError("top must be at least 1")
        search = partial(recognition.identify, probes, top, self._rate, model.matcher)
        found = self._read(self._pinned.checking(model, search))
        self._announce("identify", [own.subject for own in found if own.subject])
        return found

    def _announce(self, action: str, subjects: Sequence[str], live: bool | None = None) -> None:
        for listener in self._listeners:
            listener(subjects, action, self._key, live)
