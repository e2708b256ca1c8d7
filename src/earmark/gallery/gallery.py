"""The one public class. Each call checks its arguments, and hands the work to a module below."""

import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from earmark.errors import PhotoError
from earmark.gallery import backups, maintenance, receipts
from earmark.gallery.access import Access
from earmark.gallery.api_keys import ApiKeys
from earmark.gallery.enrolling import Enroller
from earmark.gallery.journal import Journal
from earmark.gallery.log.backup import Backup
from earmark.gallery.log.log import EventLog, policy_change
from earmark.gallery.log.opening import attach_log, locate, open_log, start_log
from earmark.gallery.log.repair import past_repairs
from earmark.gallery.log.restore import restore
from earmark.gallery.people import export, recognition, records
from earmark.gallery.people.admission import Refusal, allowed
from earmark.gallery.people.merging import merge_alike
from earmark.gallery.people.staging import discard
from earmark.gallery.people.upgrade import Upgrader
from earmark.gallery.recognising import Recogniser
from earmark.gallery.results import (
    Audit,
    Enrolment,
    Erasure,
    Export,
    Fields,
    Health,
    Identification,
    Rates,
    Record,
    Summary,
    Upgrade,
    Verification,
)
from earmark.gallery.trust.home import Location
from earmark.gallery.watching import Watcher
from earmark.gallery.webhooks import Webhooks
from earmark.ledger.checkpoint import Checkpoint
from earmark.photos import PhotoSource, as_photos
from earmark.progress import SILENT, Progress
from earmark.recognition.calibration import checked_rate
from earmark.recognition.model import Model
from earmark.recognition.people import People
from earmark.subjects import clean_name
from earmark.video.results import Visit

if TYPE_CHECKING:
    from earmark.video.sources import VideoSource

Photos = PhotoSource | Iterable[PhotoSource]
File = str | os.PathLike[str]


class Gallery:
    """Enrolled people. Threads may share one, and it sees other processes' writes at once."""

    def __init__(self, log: EventLog) -> None:
        self._access = access = Access(log)
        self._log, self._pinned, self.chain = log, access.pinned, access.chain
        self._read, self._write, self._writing = access.read, access.write, access.writing
        self.api_keys = ApiKeys(self._read, self._write)
        self.journal = Journal(log, self._read)
        self.webhooks = Webhooks(log, self._read)

    # Opening

    @classmethod
    def open(cls, path: Location = None, *, create: bool = False, home: Location = None) -> Self:
        """With `create`, a missing gallery is made with the bundled model.

        `path` defaults to EARMARK_GALLERY, and the trust directory `home` to EARMARK_HOME.
        Opening reads only the keys. Each use then verifies what it reads.
        """
        return cls(open_log(*locate(path, home), create=create))

    @classmethod
    def create(
        cls,
        path: Location = None,
        *,
        model: Model | None = None,
        replica: Location = None,
        home: Location = None,
        crops: bool = True,
        start_over: bool = False,
    ) -> Self:
        """Make a gallery of your own choices. `start_over` reuses the place of a deleted one."""
        store, trusted = locate(path, home)
        model = model or Model.load()
        return cls(start_log(store, trusted, model, replica, start_over=start_over, crops=crops))

    @classmethod
    def attach(
        cls, path: Location = None, *, replica: Location = None, home: Location = None
    ) -> Self:
        """Open a gallery that was moved or copied, and make this its location from now on."""
        return cls(attach_log(*locate(path, home), replica))

    @classmethod
    def restore(
        cls,
        backup: File,
        passphrase: str,
        path: Location = None,
        *,
        home: Location = None,
        roll_back: bool = False,
        move: bool = False,
    ) -> Self:
        """Set up a backup's gallery and keys at `path`. Later changes stay, unless `roll_back`.

        It needs `move` if the gallery is in use somewhere else, which it then no longer is.
        """
        saved = Backup.open(Path(backup), passphrase)
        return cls(restore(saved, *locate(path, home), roll_back=roll_back, move=move))

    def close(self) -> None:
        """Send what is not sent yet, and drop the decrypted templates. Writes are on disk."""
        self.webhooks.finish()
        self.chain.finish()
        self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Settings

    @property
    def location(self) -> str:
        """The folder, or the database's address without its password."""
        return self._log.store.location

    @property
    def home(self) -> Path:
        """The trust directory that holds this gallery's keys."""
        return self._log.trust.home

    @property
    def replica(self) -> Path:
        return self._log.trust.replica.file.parent

    @property
    def public_key(self) -> str:
        """Publish it, so that people can check their receipts."""
        return self._log.trust.keys.public

    @property
    def model(self) -> Model:
        """The gallery's own copy of the model that made its templates."""
        return self._pinned.current()

    @property
    def rates(self) -> Rates:
        return self._read(lambda view: Rates(view.policy.search_rate, view.policy.verify_rate))

    def set_rates(self, *, identify: float | None = None, verify: float | None = None) -> None:
        """Log new false-match rates, for every later decision that names none of its own."""
        wanted = {"search_rate": identify, "verify_rate": verify}
        if rates := {name: checked_rate(rate) for name, rate in wanted.items() if rate is not None}:
            self._write(lambda view: policy_change(view, **rates))

    @property
    def keeps_crops(self) -> bool:
        """Whether the ear of each new photo is kept, sealed, for `upgrade`."""
        return self._read(lambda view: view.policy.crops)

    def set_crops(self, keep: bool) -> None:
        """Start keeping crops, or stop and delete those that are kept."""
        if keep and not self.keeps_crops:
            self._write(partial(policy_change, crops=True))
        elif not keep and self.keeps_crops:
            self._writing(partial(maintenance.delete_crops, self._log))

    # Enrolling

    def enroll(
        self,
        subject: str,
        photos: Photos,
        *,
        consent: str = "",
        name: str | None = None,
        expires: str | date | None = None,
        details: Mapping[str, str | None] | None = None,
        cropped: bool = False,
        allow: str | Collection[str] = (),
        force: bool = False,
    ) -> list[Enrolment]:
        """Add one person's photos: all of them or, if one is bad, none. A clip gives a few.

        `consent` says how the person agreed. It is logged with each photo, and erased with it.
        `allow` names the refusals to override, and `force` overrides them all.
        """
        subject, fields = clean_name(subject), records.cleaned(Fields(name, None, expires, details))
        enroller = Enroller(self._access, consent, cropped, allowed(allow, force))
        return enroller.one(subject, list(as_photos(photos)), fields)

    def enroll_many(
        self,
        photos: Iterable[tuple[str, PhotoSource]],
        *,
        consent: str = "",
        records: Mapping[str, Fields] | None = None,
        cropped: bool = False,
        allow: str | Collection[str] = (),
        force: bool = False,
    ) -> list[Enrolment | PhotoError]:
        """Add (subject, photo) pairs in one write. A bad pair gives its error in its place."""
        enroller = Enroller(self._access, consent, cropped, allowed(allow, force))
        return enroller.many(list(photos), records or {})

    def enroll_templates(
        self, subjects: Sequence[str], templates: ArrayLike, *, consent: str = ""
    ) -> int:
        """Add one row per subject, as `model.embed` makes them. Returns how many were new."""
        return Enroller(self._access, consent).templates(subjects, templates)

    # Recognising

    def identify(
        self,
        photo: Photos,
        *,
        top: int = 5,
        cropped: bool = False,
        false_match_rate: float | None = None,
        key: str | None = None,
    ) -> Identification:
        """Name the person in a photo, or nobody. Several photos of one person are fused.

        `key` says who asks, for the journal and webhooks.
        """
        photos = list(as_photos(photo))
        return self._recogniser(false_match_rate, key).identify(photos, top, cropped=cropped)

    def identify_many(
        self,
        photos: Iterable[PhotoSource],
        *,
        top: int = 5,
        cropped: bool = False,
        false_match_rate: float | None = None,
    ) -> Iterator[Identification | PhotoError]:
        """One answer per photo, in order. A bad photo gives its error in its place."""
        recogniser = self._recogniser(false_match_rate)
        return recogniser.identify_many(as_photos(photos), top, cropped=cropped)

    def search(
        self, templates: ArrayLike, top: int = 5, *, false_match_rate: float | None = None
    ) -> list[Identification]:
        """Identify each row of an array of templates."""
        return self._recogniser(false_match_rate).search(templates, top)

    def verify(
        self,
        subject: str,
        photo: Photos,
        *,
        cropped: bool = False,
        false_match_rate: float | None = None,
        key: str | None = None,
    ) -> Verification:
        """Whether the photo shows the person that it is claimed to. Several are fused."""
        photos = list(as_photos(photo))
        return self._recogniser(false_match_rate, key).verify(subject, photos, cropped=cropped)

    def with_people[Answer](self, model: Model, action: Callable[[People], Answer]) -> Answer:
        """Run a trial on those who can be recognised, as `model` describes them. It is no visit."""
        return self._read(
            self._pinned.checking(model, lambda view: action(recognition.Enrolled(view)))
        )

    def watch(
        self,
        source: VideoSource,
        *,
        liveness: bool = True,
        fps: float | None = None,
        false_match_rate: float | None = None,
        key: str | None = None,
    ) -> Generator[Visit]:
        """Each visit in a file, a folder, a camera, a stream or an iterable of frames, once."""
        watcher = self.watcher(liveness=liveness, false_match_rate=false_match_rate, key=key)
        return watcher.watch(source, fps)

    def watcher(
        self,
        *,
        liveness: bool = True,
        false_match_rate: float | None = None,
        key: str | None = None,
    ) -> Watcher:
        """The same, for frames that are handed in one by one."""
        return self._recogniser(false_match_rate, key).watcher(liveness=liveness)

    # Records

    @property
    def people(self) -> int:
        return self._read(lambda view: view.index.people)

    def subject(self, name: str) -> tuple[str, int]:
        """One person's subject as it is stored, and their number of templates."""
        subject, segment, row = self._read(lambda view: view.locate(name))
        return subject, int(segment.people["photos"][row])

    def subjects(
        self, *, containing: str = "", after: str = "", limit: int | None = None
    ) -> dict[str, int]:
        """Subjects and their numbers of templates, as `summaries` finds them."""
        found = self.summaries(containing=containing, after=after, limit=limit)
        return {summary.subject: summary.templates for summary in found}

    def summaries(
        self,
        *,
        containing: str = "",
        after: str = "",
        limit: int | None = None,
        expired: bool = False,
    ) -> list[Summary]:
        """In subject order. `containing` is sought loosely, in subjects and display names."""
        return self._read(partial(records.summaries, containing, after, limit, expired))

    def show(self, subject: str) -> Record:
        return self._read(partial(records.show, subject))

    def crop(self, subject: str, photo: int) -> bytes | None:
        """The ear in one of a person's photos, as a JPEG, if it is kept."""
        return self._read(partial(records.crop, subject, photo))

    def update(
        self,
        subject: str,
        *,
        name: str | None = None,
        consent: str | None = None,
        expires: str | date | None = None,
        details: Mapping[str, str | None] | None = None,
    ) -> Record:
        """None leaves a field as it is, and "" clears it or one detail."""
        fields = records.cleaned(Fields(name, consent, expires, details))
        return self._write(partial(records.update, subject, fields))

    def rename(self, old: str, new: str, *, force: bool = False) -> Record:
        """`force` allows a subject that is spelt nearly as somebody else's is."""
        return self._write(partial(records.rename, old, new, force))

    def merge(
        self, source: str, into: str, *, allow: str | Collection[str] = (), force: bool = False
    ) -> Record:
        """Join two records of one person. The source's fields only fill those that are empty.

        Ears that are unlike are refused, unless `allow` has "mismatch", or with `force`.
        """
        if Refusal.MISMATCH in allowed(allow, force):
            return self._write(partial(records.merge, source, into))
        return self._pinned.using(
            lambda model: self._write(
                self._pinned.checking(model, partial(merge_alike, source, into, model.matcher))
            )
        )

    def erase(self, subject: str, *, photo: int | None = None) -> Erasure:
        """Remove a person for good, or one photo by its id, from the store and the replica."""
        if photo is None:
            return self.erase_many([subject])[0]
        return self._write(partial(records.erase_photo, subject, photo))

    def erase_many(self, subjects: Iterable[str]) -> list[Erasure]:
        """All of them in one write or, if one is unknown, nobody."""
        typed = [subjects] if isinstance(subjects, str) else list(subjects)
        return self.journal.forget(self._write(partial(records.erase, typed)))

    def erase_expired(self) -> list[Erasure]:
        """Apply retention: to people, and to the journal."""
        self.journal.prune()
        return self.journal.forget(self._write(records.erase_expired))

    def export(self, subject: str, file: File | None = None) -> Export:
        """All that is held about a person. A new `file` gets it as a ZIP, or as JSON if .json."""
        record, crops = self._read(partial(export.holdings, subject))
        record["journal"] = list(map(asdict, self.journal(subject)))
        held = Export(record, crops, self.prove(subject))
        if file is not None:
            export.save(held, Path(file))
        return held

    # The log

    @property
    def checkpoint(self) -> Checkpoint:
        """The log's signed size and root."""
        return self._log.trust.keys.checkpoint(self._read(lambda view: view.tree))

    def events(self) -> Iterator[dict[str, Any]]:
        """The whole log, oldest first, without templates, crops and details."""
        self.chain.guard()
        return receipts.events(self._log)

    def prove(self, about: receipts.About) -> str:
        """A receipt, as JSON text, for a person's events, one event's number, or erasures."""
        self.chain.guard()
        return receipts.receipt(self._log, self.chain, about)

    # Keeping it

    def health(self) -> Health:
        """Whether a write would succeed. It is cheap, and reads little."""
        self._read(lambda view: None)
        return Health(self._log.fault or self._log.replication.fault())

    def audit(self, *, repair: bool = False) -> Audit:
        """Read both copies in full, and ask the chain. Changes nothing unless `repair`."""
        return maintenance.audit(self._log, self.chain, repair=repair)

    def repairs(self) -> list[dict[str, Any]]:
        """The time and damage of the last hundred repairs, newest first."""
        return past_repairs(self._log.trust)

    def backup(self, file: File, passphrase: str) -> None:
        """Write the gallery and its keys to one new file."""
        self.chain.guard()
        backups.back_up(self._log, Path(file), passphrase)

    def rotate_backups(self, folder: File, passphrase: str, keep: int) -> Path:
        """Add a dated backup to a folder, verify it, and only then delete all but the newest."""
        self.chain.guard()
        return backups.rotate(self._log, Path(folder), passphrase, keep)

    @property
    def last_backup(self) -> float | None:
        """The Unix time at which this machine last made one."""
        return backups.last_time(self._log.trust)

    @staticmethod
    def verify_backup(file: File, passphrase: str) -> Audit:
        """Read a backup in full, touching no gallery. One that cannot be restored raises."""
        saved = Backup.open(Path(file), passphrase)
        return maintenance.audit_of(saved.audit(), saved.keys)

    def rekey(self) -> None:
        """Encrypt everything anew and forget the old key, so that older copies are unreadable."""
        self._writing(partial(maintenance.rekey, self._log))

    def upgrade(
        self,
        model: Model | None = None,
        *,
        originals: Iterable[tuple[str, PhotoSource]] = (),
        cropped: bool = False,
        leave_behind: bool = False,
        progress: Progress = SILENT,
    ) -> Upgrade:
        """Move to another model, by default the bundled one, from crops or original photos.

        If somebody has no photo that can be moved it changes nothing, unless `leave_behind`.
        """
        old, new = self.model, model or Model.load()
        if new.sha256 == old.sha256:
            discard(self._log.trust.staging, new.sha256)  # left by a crash after the last step
            return Upgrade(new.sha256, changed=False)
        upgrader = Upgrader(self._log, old, new, originals, cropped=cropped)
        result = self._writing(partial(upgrader.run, progress, leave_behind=leave_behind))
        self._pinned.current()
        return result

    def _recogniser(self, rate: float | None, key: str | None = None) -> Recogniser:
        return Recogniser(self._access, [self.webhooks.send, self.journal.record], rate, key)
