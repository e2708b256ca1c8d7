"""Reading, correcting and erasing people's records. A change is planned here, and not written."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from datetime import date

import numpy as np

from earmark.errors import InputError, UnknownSubjectError
from earmark.gallery.index.index import Found
from earmark.gallery.index.segments import NEVER
from earmark.gallery.log.log import Change
from earmark.gallery.log.state import (
    Person,
    StoredPhoto,
    fold,
    removal_of_person,
    removal_of_photos,
    today,
)
from earmark.gallery.log.view import View
from earmark.gallery.people.recognition import side_of
from earmark.gallery.results import Erasure, Fields, Photo, Record, Summary
from earmark.gallery.storage.sealing import Entry, new_entries
from earmark.ledger.events import Event, Merge, Policy, Redescribe, Update, decode, time_of
from earmark.subjects import (
    MAX_DETAILS,
    clean_consent,
    clean_details,
    clean_display_name,
    clean_expiry,
    clean_name,
    loose_key,
    name_key,
)

MAX_PHOTOS_A_PERSON = 5000


def show(typed: str, view: View) -> Record:
    """Only here is a near miss taken for the name: nothing is decided or changed by it."""
    try:
        return record_of(view.person(typed), view.policy)
    except UnknownSubjectError as error:
        if len(error.similar) != 1:
            raise
        return record_of(view.person(error.similar[0]), view.policy)


def crop(typed: str, photo: int, view: View) -> bytes | None:
    kept = _photo(view.person(typed), photo).kept_crop(view.policy)
    return view.details([kept])[kept] or None


def record_of(person: Person, policy: Policy) -> Record:
    usable = {photo.id for photo in person.usable(policy)}
    photos = [
        Photo(
            photo.id,
            time_of(photo.enrolment.statement),
            side_of(photo),
            crop=bool(photo.kept_crop(policy)),
            usable=photo.id in usable,
        )
        for photo in person.photos.values()
    ]
    texts = person.name or None, person.consent or None, person.expires or None
    return Record(person.subject, *texts, dict(person.details), photos, person.last_day < today())


def summaries(
    containing: str, after: str, limit: int | None, expired: bool, view: View
) -> list[Summary]:
    """In the order of their subjects. Case counts only in a tie."""
    sought, start, now = loose_key(containing), (name_key(after).casefold(), after), today()

    def everyone() -> Iterator[tuple[str, str, str, int, int]]:
        for segment in view.index.scan():
            chosen = (segment.people["expires"] < now) | (not expired)
            if sought:
                chosen &= segment.subjects.containing(sought) | segment.names.containing(sought)
            subjects, names = (
                roll.where(chosen).all() for roll in (segment.subjects, segment.names)
            )
            counts = (segment.people[column][chosen].tolist() for column in ("photos", "expires"))
            for subject, name, photos, last_day in zip(subjects, names, *counts, strict=True):
                if ((folded := name_key(subject).casefold()), subject) > start:
                    yield folded, subject, name, photos, last_day

    first = heapq.nsmallest(view.index.people if limit is None else limit, everyone())
    return [
        Summary(subject, name or None, photos, _day(last_day), last_day < now)
        for _, subject, name, photos, last_day in first
    ]


def cleaned(fields: Fields) -> Fields:
    details = fields.details
    if isinstance(details, dict):
        details = {label: "" if value is None else value for label, value in details.items()}
    return Fields(
        None if fields.name is None else clean_display_name(fields.name),
        None if fields.consent is None else clean_consent(fields.consent),
        None if fields.expires is None else clean_expiry(fields.expires),
        None if details is None else clean_details(details),  # type: ignore[arg-type]
    )


def corrected(record: Update, fields: Fields) -> Update:
    """The fields must be `cleaned`."""
    merged = {**record.details, **(fields.details or {})}
    details = {label: value for label, value in merged.items() if value}
    if len(details) > MAX_DETAILS:
        raise InputError(f"{record.subject} would be over the limit of {MAX_DETAILS} details")
    return record._replace(
        name=record.name if fields.name is None else fields.name,
        consent=record.consent if fields.consent is None else fields.consent,
        expires=record.expires if fields.expires is None else str(fields.expires),
        details=details,
    )


def update(typed: str, fields: Fields, view: View) -> tuple[Change, Record]:
    person = view.person(typed)
    record = corrected(person.record, fields)
    return _correction([] if record == person.record else [record], [person], view)


def rename(old: str, new: str, force: bool, view: View) -> tuple[Change, Record]:
    person, subject = view.person(old), clean_name(new)
    for other in view.similar(subject):
        if other != person.subject and name_key(other) == name_key(subject):
            raise InputError(f"{other} is enrolled already; if they are one person, merge them")
        if other != person.subject and not force:
            raise InputError(
                f"{other} is enrolled, and is spelt nearly alike; if they are one person, merge "
                "them, and if they are two, use --force"
            )
    record = person.record._replace(subject=subject)
    return _correction([] if record == person.record else [record], [person], view)


def merge(typed_source: str, typed_into: str, view: View) -> tuple[Change, Record]:
    source, into = view.person(typed_source), view.person(typed_into)
    if source.id == into.id:
        raise InputError(f"{into.subject} cannot be merged into themselves")
    require_room(into.subject, len(source.photos) + len(into.photos))
    own = Fields(into.name or None, into.consent or None, into.expires or None, into.details)
    record = corrected(source.record._replace(person=into.id, subject=into.subject), own)
    joining = Merge(into.id, into.subject, source.id, source.subject)
    return _correction([record, joining], [into, source], view)


def erase(typed: Iterable[str], view: View) -> tuple[Change, list[Erasure]]:
    return _erase(list(map(view.locate, typed)), view)


def erase_expired(view: View) -> tuple[Change, list[Erasure]]:
    expired = [
        Found(segment.subjects[row], segment, row)
        for segment in view.index.scan()
        for row in np.flatnonzero(segment.people["expires"] < today()).tolist()
    ]
    return _erase(sorted(expired, key=lambda found: found.subject), view)


def erase_photo(typed: str, photo: int, view: View) -> tuple[Change, Erasure]:
    person = view.person(typed)
    enrolment = _photo(person, photo).enrolment
    entries = new_entries(removal_of_photos(person, [photo]), view.tree.size)
    shown = statements([enrolment, entries[-1]])
    return Change(entries, [person]), Erasure(person.subject, 1, entries[-1].position, shown)


def statements(entries: Iterable[Entry]) -> dict[int, bytes]:
    """Those that a receipt shows. An upgrade's say nothing of the person."""
    return {
        entry.position: entry.statement
        for entry in entries
        if not isinstance(decode(entry.statement), Redescribe)
    }


def require_room(subject: str, photos: int) -> None:
    if photos > MAX_PHOTOS_A_PERSON:
        limit = f"the limit of {MAX_PHOTOS_A_PERSON:,} photos"
        raise InputError(f"{subject} would be over {limit} for one person")


def _photo(person: Person, id_: int) -> StoredPhoto:
    if id_ not in person.photos:
        ids = ", ".join(map(str, list(person.photos)[:20])) or "none"
        raise InputError(f"{person.subject} has no photo {id_!r}; their photos are: {ids}")
    return person.photos[id_]


def _erase(found: Sequence[Found], view: View) -> tuple[Change, list[Erasure]]:
    by_subject = view.people(found)
    people = [by_subject[subject] for subject in dict.fromkeys(own.subject for own in found)]
    events = (event for person in people for event in removal_of_person(person))
    entries = new_entries(events, view.tree.size)
    return Change(entries, people), [
        Erasure(
            person.subject, len(person.photos), last.position, statements([*person.entries, last])
        )
        for person, last in zip(people, entries, strict=True)
    ]


def _correction(
    events: Sequence[Event], people: Sequence[Person], view: View
) -> tuple[Change, Record]:
    """Also gives the first person's record as it will be."""
    entries = new_entries(events, view.tree.size)
    state = fold(sorted([*entries, *(own for one in people for own in one.entries)]), view.policy)
    return Change(entries, people), record_of(state.people[people[0].id], view.policy)


def _day(ordinal: int) -> str | None:
    return None if ordinal == NEVER else date.fromordinal(ordinal).isoformat()
