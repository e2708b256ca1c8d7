"""The one public class. Each call checks its arguments, and hands the work to a module below."""

import logging
import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from earmark.errors import InputError, PhotoError
from earmark.gallery import backups, maintenance, receipts
from earmark.gallery.anchor.chain import Chain
from earmark.gallery.api_keys import ApiKeys
from earmark.gallery.journal import Journal
from earmark.gallery.log.backup import Backup
from earmark.gallery.log.log import Answer, Change, EventLog, Plan, policy_change
from earmark.gallery.log.opening import attach_log, locate, open_log, start_log
from earmark.gallery.log.repair import past_repairs
from earmark.gallery.log.restore import restore
from earmark.gallery.log.view import View
from earmark.gallery.people import export, recognition, records
from earmark.gallery.people.admission import Refusal, allowed
from earmark.gallery.people.enrolment import Offer, enrol_ears, enrol_rows, offers_of
from earmark.gallery.people.pinned import PinnedModel
from earmark.gallery.people.staging import discard
from earmark.gallery.people.upgrade import Upgrader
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
from earmark.gallery.watching import Watcher, with_frames
from earmark.gallery.webhooks import Webhooks
from earmark.ledger.checkpoint import Checkpoint
from earmark.photos import PhotoSource, as_photos
from earmark.progress import SILENT, Progress
from earmark.recognition.calibration import checked_rate
from earmark.recognition.matching import Probe
from earmark.recognition.model import Ear, Model
from earmark.recognition.people import People
from earmark.recognition.templates import Template, checked_templates
from earmark.subjects import clean_consent, clean_name
from earmark.video.results import Visit

if TYPE_CHECKING:
    from earmark.video.sources import VideoSource

advice = logging.getLogger("earmark.advice")
_PHOTOS_A_SEARCH = 32

Photos = PhotoSource | Iterable[PhotoSource]
File = str | os.PathLike[str]


class Gallery:
    """Enrolled people. Threads may share one, and it sees other processes' writes at once."""

    def __init__(self, log: EventLog) -> None:
        self._log, self._pinned = log, PinnedModel(log)
        self.chain = Chain(log)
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
        sources, waived = list(as_photos(photos)), allowed(allow, force)
        if not sources:
            raise InputError(f"enrolling {subject} needs at least one photo")

        def with_model(model: Model) -> list[Enrolment | PhotoError]:
            ears = model.ears(with_frames(sources, model), cropped=cropped)
            offers = [Offer(subject, ear, fields) for ear in ears]
            return self._enroll(offers, consent, waived, model, all_or_none=True)

        return [own for own in self._pinned.using(with_model) if isinstance(own, Enrolment)]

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
        pairs, waived = list(photos), allowed(allow, force)

        def with_model(model: Model) -> list[Enrolment | PhotoError]:
            ears = list(model.try_ears([photo for _, photo in pairs], cropped=cropped))
            offers = offers_of([subject for subject, _ in pairs], ears, records or {})
            good = [offer for offer in offers if isinstance(offer, Offer)]
            results = iter(self._enroll(good, consent, waived, model, all_or_none=False))
            return [next(results) if isinstance(offer, Offer) else offer for offer in offers]

        return self._pinned.using(with_model)

    def enroll_templates(
        self, subjects: Sequence[str], templates: ArrayLike, *, consent: str = ""
    ) -> int:
        """Add one row per subject, as `model.embed` makes them. Returns how many were new."""
        model = self._pinned.last()
        rows = checked_templates(templates, model.dimensions)
        if isinstance(subjects, str) or len(subjects) != len(rows):
            raise InputError(f"give a list of {len(rows)} subjects, one for each template")
        names = [clean_name(subject) for subject in subjects]
        return self._add(partial(enrol_rows, names, rows, clean_consent(consent)), model)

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
        sources = list(as_photos(photo))

        def with_model(model: Model) -> Identification:
            ears = recognition.ears_of_one(sources, model, cropped=cropped)
            return self._identify([ears], top, false_match_rate, model, key)[0]

        return self._pinned.using(with_model)

    def identify_many(
        self,
        photos: Iterable[PhotoSource],
        *,
        top: int = 5,
        cropped: bool = False,
        false_match_rate: float | None = None,
    ) -> Iterator[Identification | PhotoError]:
        """One answer per photo, in order. A bad photo gives its error in its place."""

        def with_model(batch: list[PhotoSource], model: Model) -> list[Identification | PhotoError]:
            ears = list(model.try_ears(batch, cropped=cropped))
            good = [[ear] for ear in ears if isinstance(ear, Ear)]
            found = iter(self._identify(good, top, false_match_rate, model))
            return [next(found) if isinstance(ear, Ear) else ear for ear in ears]

        sources = iter(as_photos(photos))
        while batch := list(islice(sources, _PHOTOS_A_SEARCH)):
            yield from self._pinned.using(partial(with_model, batch))

    def search(
        self, templates: ArrayLike, top: int = 5, *, false_match_rate: float | None = None
    ) -> list[Identification]:
        """Identify each row of an array of templates."""
        model = self._pinned.last()
        probes = [[Template(row)] for row in checked_templates(templates, model.dimensions)]
        return self._search(probes, top, false_match_rate, model)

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
        clean_name(subject)
        sources, rate = list(as_photos(photo)), _chosen(false_match_rate)

        def with_model(model: Model) -> Verification:
            ears = recognition.ears_of_one(sources, model, cropped=cropped)
            claim = partial(recognition.verify, subject, ears, rate, model.matcher)
            return self._read(self._pinned.checking(model, claim))

        if result := self._pinned.using(with_model):
            self._announce([result.subject], "verify", key)
        return result

    def with_people(self, model: Model, action: Callable[[People], Answer]) -> Answer:
        """Run a trial on those who can be recognised, as `model` describes them. It is no visit."""
        return self._read(
            self._pinned.checking(model, lambda view: action(recognition.Enrolled(view)))
        )

    def watch(
        self,
        source: "VideoSource",
        *,
        liveness: bool = True,
        fps: float | None = None,
        false_match_rate: float | None = None,
        key: str | None = None,
    ) -> Generator[Visit, None, None]:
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
        announce, rate = partial(self._announce, action="watch", key=key), _chosen(false_match_rate)
        return Watcher(self._read, self._pinned, announce, rate, liveness=liveness)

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

    def merge(self, source: str, into: str) -> Record:
        """Join two records of one person. The source's fields only fill those that are empty."""
        return self._write(partial(records.merge, source, into))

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

    def _identify(
        self,
        ears: Sequence[Sequence[Ear]],
        top: int,
        rate: float | None,
        model: Model,
        key: str | None = None,
    ) -> list[Identification]:
        found = self._search([[ear.template for ear in own] for own in ears], top, rate, model, key)
        return [
            replace(result, photo=first.photo, box=first.box, side=first.side)
            for (first, *_), result in zip(ears, found, strict=True)
        ]

    def _search(
        self,
        probes: Sequence[Probe],
        top: int,
        rate: float | None,
        model: Model,
        key: str | None = None,
    ) -> list[Identification]:
        if top < 1:
            raise InputError("top must be at least 1")
        search = partial(recognition.identify, probes, top, _chosen(rate), model.matcher)
        found = self._read(self._pinned.checking(model, search))
        self._announce([own.subject for own in found if own.subject], "identify", key)
        return found

    def _announce(
        self, subjects: Sequence[str], action: str, key: str | None, live: bool | None = None
    ) -> None:
        self.webhooks.send(subjects, action, key, live)
        self.journal.record(subjects, action, key, live)

    def _enroll(
        self,
        offers: Sequence[Offer],
        consent: str,
        allow: Collection[Refusal],
        model: Model,
        *,
        all_or_none: bool,
    ) -> list[Enrolment | PhotoError]:
        plan = partial(enrol_ears, offers, clean_consent(consent), allow, model.matcher)
        return self._add(partial(plan, all_or_none=all_or_none), model)

    def _add(self, plan: Plan[Answer], model: Model) -> Answer:
        def noting_the_first(view: View) -> tuple[Change, tuple[Answer, bool]]:
            change, answer = plan(view)
            return change, (answer, bool(change.entries) and not view.index.people)

        answer, first = self._write(self._pinned.checking(model, noting_the_first))
        if first:
            advice.warning("The gallery is in %s, and its keys in %s", self.location, self.home)
            advice.warning("It cannot be read without them. Back up both with: earmark backup FILE")
            if self.keeps_crops:
                advice.warning(
                    "It keeps an encrypted crop of each ear, never the photo, so that it can move "
                    "to a better model. Tell people so when they agree."
                )
        return answer

    def _read(self, action: Callable[[View], Answer]) -> Answer:
        self.chain.guard()
        return self._log.read(action)

    def _write(self, plan: Plan[Answer]) -> Answer:
        return self._writing(partial(self._log.write, plan))

    def _writing(self, job: Callable[[], Answer]) -> Answer:
        # A shared database could hide another machine's write, and building on that would fork.
        self.chain.guard(now=self._log.store.shared)
        answer = job()
        self.chain.written()
        return answer


def _chosen(rate: float | None) -> float | None:
    return None if rate is None else checked_rate(rate)
