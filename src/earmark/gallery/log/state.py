"""What a log's events add up to.

An erasure blanks events, so the state is the sum of those that are left. The same holds for one
person and their own events, which is how a record is read and how a write updates the index.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from types import MappingProxyType
from typing import NamedTuple

from earmark.errors import InputError
from earmark.gallery.index.segments import NEVER, Member, leaf_tag
from earmark.gallery.storage.sealing import Detail, Entry, grid_and_crop
from earmark.ledger.events import Enroll, Erase, Event, Merge, Policy, Redescribe, Update, decode
from earmark.subjects import clean_name

_NO_DETAILS: Mapping[str, str] = MappingProxyType({})


class StoredPhoto(NamedTuple):
    enrolment: Entry
    described: int  # the position of the event that holds its latest template
    vector: bytes
    side: str
    grid: Detail | None
    crop: Detail | None

    @property
    def id(self) -> int:
        return self.enrolment.position

    def kept_crop(self, policy: Policy) -> Detail | None:
        return self.crop if self.crop and is_kept(self.crop, policy) else None


@dataclass(slots=True)
class Person:
    id: int
    subject: str
    name: str = ""
    consent: str = ""
    expires: str = ""
    details: Mapping[str, str] = field(default_factory=lambda: _NO_DETAILS)
    photos: dict[int, StoredPhoto] = field(default_factory=dict)  # by id
    entries: list[Entry] = field(default_factory=list)  # every event about them

    @property
    def record(self) -> Update:
        return Update(self.id, self.subject, self.name, self.consent, self.expires, self.details)

    @property
    def last_day(self) -> int:
        return date.fromisoformat(self.expires).toordinal() if self.expires else NEVER

    def usable(self, policy: Policy) -> list[StoredPhoto]:
        """The photos that have a template of the gallery's present model."""
        return [photo for photo in self.photos.values() if photo.described >= policy.model_since]

    def member(self, policy: Policy) -> Member:
        sides: dict[str, list[bytes]] = {}
        for photo in self.usable(policy):
            sides.setdefault(photo.side, []).append(photo.vector)
        sources = [(entry.position, leaf_tag(entry.leaf)) for entry in self.entries]
        return Member(self.subject, self.name, self.last_day, list(sides.values()), sources)


@dataclass
class State:
    policy: Policy
    people: dict[int, Person] = field(default_factory=dict)  # by id

    def members(self) -> list[Member]:
        return [person.member(self.policy) for person in self.people.values()]


def apply(state: State, entry: Entry) -> None:
    """Add one event. Entries must come in the log's order."""
    if not entry.statement:
        return
    people = state.people
    match event := decode(entry.statement, entry.payload):
        case Enroll(id_, subject, consent, description):
            person = people.get(id_) or people.setdefault(id_, Person(id_, _visible(subject, id_)))
            person.consent = consent or person.consent
            person.photos[entry.position] = StoredPhoto(
                entry, entry.position, *description[:2], *grid_and_crop(entry, description)
            )
        case Redescribe(id_, photo, description):
            person, (grid, crop) = people[id_], grid_and_crop(entry, description)
            old = person.photos[photo]
            person.photos[photo] = StoredPhoto(
                old.enrolment, entry.position, *description[:2], grid, crop or old.crop
            )
        case Update(id_, subject):
            person = people.setdefault(id_, Person(id_, subject))
            _, person.subject, person.name, person.consent, person.expires, person.details = event
        case Merge(id_, _, source):
            person = people[id_]
            if merged := people.pop(source, None):
                person.photos = dict(sorted((person.photos | merged.photos).items()))
                person.entries = sorted(person.entries + merged.entries)
        case Policy():
            state.policy = event
            return
        case _:
            return
    person.entries.append(entry)


def fold(entries: Iterable[Entry], policy: Policy) -> State:
    state = State(policy)
    for entry in entries:
        apply(state, entry)
    return state


def details_of(entry: Entry) -> list[Detail]:
    """The grid and crop that an event names, whether or not they are still kept."""
    if entry.payload and isinstance(event := decode(entry.statement), Enroll | Redescribe):
        return list(filter(None, grid_and_crop(entry, event.description)))
    return []


def is_kept(detail: Detail, policy: Policy) -> bool:
    return detail.position >= (policy.crops_since if detail.is_crop else policy.model_since)


def removal_of_person(person: Person) -> list[Event]:
    return [Erase(tuple(entry.position for entry in person.entries))]


def removal_of_photos(person: Person, photos: Collection[int]) -> list[Event]:
    """The record is stated again, as a photo's event may be where part of it came from."""
    positions = [
        entry.position
        for entry in person.entries
        if entry.position in photos
        or (isinstance(event := decode(entry.statement), Redescribe) and event.photo in photos)
    ]
    return [person.record, Erase(tuple(positions))]


def erased_by(entries: Iterable[Entry]) -> set[int]:
    events = (decode(entry.statement) for entry in entries if entry.statement and not entry.payload)
    return {at for event in events if isinstance(event, Erase) for at in event.positions}


def today() -> int:
    return date.today().toordinal()


def _visible(subject: str, id_: int) -> str:
    """Format 1 took names with nothing to see in them, which nobody could type to erase."""
    with suppress(InputError):
        if subject.isascii() or clean_name(subject):
            return subject
    return f"unnamed {id_:x}"
