"""Moving a gallery to another model.

New templates are made beside the gallery, which stays in use, and a run that was cut short goes on
from those. One write then logs them all, with the new model.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, islice
from typing import Any

import numpy as np

from earmark.errors import GalleryError, PhotoError, UpgradeError
from earmark.gallery.log.history import Extension
from earmark.gallery.log.log import EventLog
from earmark.gallery.log.state import Person
from earmark.gallery.log.view import View
from earmark.gallery.people.staging import PHOTOS_AT_ONCE, Staged, Staging, Ticket, lost_work
from earmark.gallery.results import Upgrade
from earmark.gallery.storage.sealing import Detail, digest_of, new_entries
from earmark.gallery.trust.files import locked
from earmark.ledger.events import Description, Enroll, Policy, Redescribe, Update, decode
from earmark.photos import PhotoSource
from earmark.progress import Progress
from earmark.recognition.model import Ear, Model
from earmark.recognition.templates import Probes, as_rows
from earmark.subjects import name_key

_PEOPLE_AT_ONCE = 64
_NAMES_SHOWN = 20
# An original's cosine with its stored template. A later locator may cut the ear a little apart.
_SAME_PHOTO = 0.95

Reader = Callable[[Callable[[View], Any]], Any]


class Upgrader:
    def __init__(
        self,
        log: EventLog,
        old: Model,
        new: Model,
        originals: Iterable[tuple[str, PhotoSource]],
        *,
        cropped: bool,
    ) -> None:
        self._log, self._old, self._new, self._cropped = log, old, new, cropped
        self._originals: dict[str, list[PhotoSource]] = defaultdict(list)
        for subject, photo in originals:
            self._originals[name_key(subject.strip())].append(photo)
        self._unusable: set[Ticket] = set()

    def run(self, progress: Progress, *, leave_behind: bool) -> Upgrade:
        log = self._log
        with locked(log.trust.folder / "upgrade.lock"):
            self._staging = Staging(log.trust.staging, log.trust.keys.sealer, self._new.sha256)
            for some in batched(progress.track(log.read(_subjects), "Upgrading"), _PEOPLE_AT_ONCE):
                self._prepare(log.read(partial(_people, some)), log.read)
            with log.locked() as replication:
                replication.keep_up()
                replication.extend(partial(self._extension, leave_behind))
            log.trust.staging.remove()
        return self._result

    def _prepare(self, people: Sequence[Person], read: Reader) -> None:
        """Stage each of their photos that can be moved and has not been."""
        owners = {Ticket.of(own): one.subject for one in people for own in one.photos.values()}
        wanted = (
            owners.keys() - self._unusable - {ticket for ticket, _ in self._staging.get(owners)}
        )
        for person in people if self._originals else ():
            if not wanted.isdisjoint(map(Ticket.of, person.photos.values())):
                wanted -= self._from_originals(person, read(lambda view: view.policy))
        waiting = iter(sorted(wanted))
        while some := {ticket: owners[ticket] for ticket in islice(waiting, PHOTOS_AT_ONCE)}:
            found = read(partial(_crops, some))
            wanted -= some.keys() - found.keys()  # erased or renamed just now, so not yet tried
            crops = {ticket: crop for ticket, crop in found.items() if crop}
            ears = self._new.try_ears(list(crops.values()), cropped=True)
            wanted -= self._stage(zip(crops, ears, strict=True), with_crop=())
        self._unusable |= wanted

    def _from_originals(self, person: Person, policy: Policy) -> set[Ticket]:
        """Only a file that is one of the stored photos counts, so what was erased stays so."""
        files = [file for key in _spellings(person) for file in self._originals.get(key, ())]
        photos = person.usable(policy)
        ears = self._old.try_ears(files if photos else [], cropped=self._cropped)
        vectors = {at: ear.template.vector for at, ear in enumerate(ears) if isinstance(ear, Ear)}
        if not vectors:
            return set()
        stored = as_rows([photo.vector for photo in photos], self._old.dimensions)
        cosines = Probes(np.array(list(vectors.values()))).cosines(stored)
        places, chosen = list(vectors), {}
        while cosines.max() >= _SAME_PHOTO:  # the closest pair first, and each file once
            row, column = np.unravel_index(cosines.argmax(), cosines.shape)
            chosen[Ticket.of(photos[row])] = files[places[column]]
            cosines[row, :] = cosines[:, column] = -1
        lacking = {Ticket.of(own) for own in photos if policy.crops and not own.kept_crop(policy)}
        ears = self._new.try_ears(list(chosen.values()), cropped=self._cropped)
        return self._stage(zip(chosen, ears, strict=True), with_crop=lacking)

    def _stage(
        self, ears: Iterable[tuple[Ticket, Ear | PhotoError]], with_crop: Collection[Ticket]
    ) -> set[Ticket]:
        staged = {}
        for ticket, ear in ears:
            if isinstance(ear, Ear):
                vector, grid, side, *_ = ear.template
                crop = ear.crop() if ticket in with_crop else b""
                staged[ticket] = Staged(vector.tobytes(), (side or "").encode(), grid, crop)
        self._staging.put(staged)
        return set(staged)

    def _extension(self, leave_behind: bool, view: View) -> Extension:
        """Under the write lock, and so of exactly the photos that are enrolled now."""
        if view.policy.model_sha256 != self._old.sha256:
            raise GalleryError("another upgrade has just changed the gallery's model")
        start = view.tree.size
        policy = replace(view.policy, model_sha256=self._new.sha256, model_since=start)
        entries, tickets = new_entries([policy], start), list[Ticket]()
        stuck, moved_people, photos = list[str](), 0, 0
        for people in view.everyone():
            self._prepare(people, lambda action: action(view))  # those enrolled meanwhile
            events = self._events(people, crops=policy.crops)
            entries += new_entries(events.values(), start + len(entries))
            tickets += events
            moved = {event.person for event in events.values()}
            stuck += [
                own.subject for own in people if own.usable(view.policy) and own.id not in moved
            ]
            moved_people += len(moved)
            photos += sum(len(person.photos) for person in people)
        stuck.sort()
        if stuck and not leave_behind:
            raise UpgradeError(_cannot_move(stuck, bool(self._originals)), stuck)
        counts = moved_people, len(tickets), photos - len(tickets)
        self._result = Upgrade(self._new.sha256, True, *counts, stuck)
        by_position = dict(enumerate(tickets, start + 1))
        return Extension(entries, policy, self._new.content, partial(self._contents, by_position))

    def _events(self, people: Sequence[Person], *, crops: bool) -> dict[Ticket, Redescribe]:
        owners = {Ticket.of(own): one.id for one in people for own in one.photos.values()}
        events = {}
        for ticket, (vector, side, grid, crop) in self._staging.get(owners):
            digests = digest_of(grid), digest_of(crop if crops else b"")
            description = Description(vector, side.decode(), *digests)
            events[ticket] = Redescribe(owners[ticket], ticket.photo, description)
        if owners.keys() - events.keys() - self._unusable:
            raise lost_work()
        return events

    def _contents(
        self, tickets: Mapping[int, Ticket], details: Sequence[Detail]
    ) -> dict[Detail, bytes]:
        staged = dict(self._staging.get({tickets[detail.position] for detail in details}))
        contents = {}
        for detail in details:
            own = staged.get(tickets[detail.position])
            contents[detail] = (own.crop if detail.is_crop else own.grid) if own else b""
            if digest_of(contents[detail]) != detail.digest:
                raise lost_work()
        return contents


def _subjects(view: View) -> list[str]:
    return [subject for segment in view.index.scan() for subject in segment.subjects.all()]


def _people(subjects: Collection[str], view: View) -> list[Person]:
    return list(view.people(view.find(subjects).values()).values())


def _crops(owners: Mapping[Ticket, str], view: View) -> dict[Ticket, bytes]:
    """Of those photos that are still under these subjects. Empty for one that has none."""
    crops = {
        ticket: photo.kept_crop(view.policy)
        for person in _people(set(owners.values()), view)
        for photo in person.photos.values()
        if (ticket := Ticket.of(photo)) in owners
    }
    contents = view.details(crops.values())
    return {ticket: contents[crop] for ticket, crop in crops.items()}


def _spellings(person: Person) -> set[str]:
    """Every subject that they have had, as the originals may be filed under any."""
    events = (decode(entry.statement) for entry in person.entries)
    return {name_key(event.subject) for event in events if isinstance(event, Enroll | Update)}


def _cannot_move(subjects: Sequence[str], had_originals: bool) -> str:
    more = f" and {len(subjects) - _NAMES_SHOWN:,} more" if len(subjects) > _NAMES_SHOWN else ""
    remedy = "Give the photos that they were enrolled from with --from"
    if had_originals:
        remedy = "Add the very photos that they were enrolled from (with --cropped, if they were)"
    return (
        f"nothing was changed, as no photo of these people can be moved to the new model: "
        f"{', '.join(subjects[:_NAMES_SHOWN])}{more}. {remedy}, or use --leave-behind and enrol "
        "them again"
    )
