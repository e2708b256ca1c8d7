"""An upgrade's new templates, kept apart from the gallery until they are all made."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from typing import NamedTuple

from earmark.errors import GalleryError, IntegrityError
from earmark.gallery.log.state import StoredPhoto
from earmark.gallery.storage.sealing import Sealer
from earmark.gallery.storage.sqlite import SqliteStore
from earmark.gallery.storage.store import CHECKPOINT, Batch
from earmark.ledger.events import pack, salt_of, unpack

PHOTOS_AT_ONCE = 256


class Staged(NamedTuple):
    vector: bytes
    side: bytes
    grid: bytes
    crop: bytes  # only for a photo that had none


class Ticket(NamedTuple):
    """All that is needed to find and open a photo's staged template."""

    photo: int
    salt: bytes

    @classmethod
    def of(cls, photo: StoredPhoto) -> Ticket:
        return cls(photo.id, salt_of(photo.enrolment.statement))


class Staging:
    """Each template is sealed with its photo's salt, so an erasure reaches it here too."""

    def __init__(self, file: SqliteStore, sealer: Sealer, model_sha256: str) -> None:
        self._file, self._sealer, self._model = file, sealer, model_sha256.encode()
        if file.part_or_empty(CHECKPOINT) != self._model:
            file.replace([], lambda: {CHECKPOINT: self._model})

    def put(self, templates: Mapping[Ticket, Staged]) -> None:
        sealed = {
            photo: self._sealer.salted(salt).seal(pack(staged), self._place(photo))
            for (photo, salt), staged in templates.items()
        }
        if sealed:
            with self._guarded():
                self._file.write(Batch([], sealed), {}, after=self._model)

    def get(self, tickets: Iterable[Ticket]) -> Iterator[tuple[Ticket, Staged]]:
        """Those that are there and intact."""
        for some in batched(tickets, PHOTOS_AT_ONCE):
            with self._guarded():
                stored = self._file.details([ticket.photo for ticket in some])
            for ticket in some:
                sealed, place = stored.get(ticket.photo, b""), self._place(ticket.photo)
                if content := self._sealer.salted(ticket.salt).unseal(sealed, place):
                    yield ticket, Staged(*unpack(content))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Damage here is not the gallery's, and the work can be done again."""
        try:
            yield
        except IntegrityError as error:
            self._file.remove()
            raise lost_work() from error

    def _place(self, photo: int) -> bytes:
        return b"upgrade/%b/%d" % (self._model, photo)


def discard(file: SqliteStore, model_sha256: str) -> None:
    if file.part_or_empty(CHECKPOINT) == model_sha256.encode():
        file.remove()


def lost_work() -> GalleryError:
    return GalleryError("the upgrade's work so far was lost, as it is in a rekey; run it again")
