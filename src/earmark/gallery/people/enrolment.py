"""Planning the events that add photos to people's records."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from earmark.errors import InputError, PhotoError
from earmark.gallery.log.log import Change
from earmark.gallery.log.state import Person
from earmark.gallery.log.view import View
from earmark.gallery.people.admission import Refusal, refusals
from earmark.gallery.people.records import cleaned, corrected, require_room
from earmark.gallery.results import Enrolment, Fields
from earmark.gallery.storage.sealing import digest_of, new_entries
from earmark.ledger.events import Description, Enroll, Event, Update
from earmark.recognition.matching import Matcher
from earmark.recognition.model import Ear
from earmark.recognition.templates import Rows, as_rows, novel
from earmark.subjects import clean_name, name_key


class Offer(NamedTuple):
    subject: str
    ear: Ear
    fields: Fields


def offers_of(
    subjects: Sequence[str], ears: Sequence[Ear | PhotoError], records: Mapping[str, Fields]
) -> list[Offer | PhotoError]:
    """A bad name or record becomes its photo's error."""

    def offer(subject: str, ear: Ear) -> Offer | PhotoError:
        try:
            name = clean_name(subject)
            return Offer(name, ear, cleaned(records.get(subject) or records.get(name) or Fields()))
        except InputError as error:
            return PhotoError(ear.photo, str(error))

    pairs = zip(subjects, ears, strict=True)
    return [offer(subject, ear) if isinstance(ear, Ear) else ear for subject, ear in pairs]


def enrol_ears(
    offers: Sequence[Offer],
    consent: str,
    allow: Collection[Refusal],
    matcher: Matcher,
    view: View,
    *,
    all_or_none: bool,
) -> tuple[Change, list[Enrolment | PhotoError]]:
    """Admission is part of the plan, so that it runs under the write lock."""
    subjects, known = _spelt([offer.subject for offer in offers], view)
    ears = [offer.ear for offer in offers]
    refused = refusals(subjects, ears, known, allow, matcher, view)
    if refused and all_or_none:
        raise refused[min(refused)]
    admitted = [place for place in range(len(offers)) if place not in refused]
    descriptions, contents = [], dict[bytes, bytes]()
    for ear in (ears[place] for place in admitted):
        vector, grid, side, *_ = ear.template
        crop = ear.crop() if view.policy.crops else b""
        descriptions.append(
            Description(vector.tobytes(), side or "", *map(digest_of, (grid, crop)))
        )
        contents |= dict(zip(descriptions[-1][2:], (grid, crop), strict=True))
    fields = {subjects[at]: offers[at].fields for at in admitted if offers[at].fields != Fields()}
    names = [subjects[place] for place in admitted]
    events, ids = _events(names, descriptions, consent, fields, known, view)
    results: dict[int, Enrolment | PhotoError] = dict(refused)
    for place, id_ in zip(admitted, ids, strict=True):
        ear = ears[place]
        results[place] = Enrolment(
            ear.photo, subjects[place], id_ is not None, ear.box, ear.side, id_
        )
    change = Change(new_entries(events, view.tree.size), list(known.values()), contents)
    return change, [results[place] for place in range(len(offers))]


def enrol_rows(names: Sequence[str], rows: Rows, consent: str, view: View) -> tuple[Change, int]:
    """Also says how many were new."""
    subjects, known = _spelt(names, view)
    descriptions = [Description(row.tobytes()) for row in rows]
    events, ids = _events(subjects, descriptions, consent, {}, known, view)
    change = Change(new_entries(events, view.tree.size), list(known.values()))
    return change, len(ids) - ids.count(None)


def _spelt(names: Sequence[str], view: View) -> tuple[list[str], dict[str, Person]]:
    """Each name as it is enrolled, or else as it first comes here; and those who are enrolled."""
    found, first = view.find(set(names)), dict[str, str]()
    subjects = [
        found[name].subject if name in found else first.setdefault(name_key(name), name)
        for name in names
    ]
    return subjects, view.people(found.values())


def _events(
    subjects: Sequence[str],
    descriptions: Sequence[Description],
    consent: str,
    fields: Mapping[str, Fields],
    known: Mapping[str, Person],
    view: View,
) -> tuple[list[Event], list[int | None]]:
    """Also gives each photo's id, or None if its person has that picture already."""
    repeats = _repeats(subjects, descriptions, known, view)
    people = {subject: person.id for subject, person in known.items()}
    events: list[Event] = []
    ids: list[int | None] = [None] * len(subjects)
    agreed = {subject: own.consent for subject, own in fields.items() if own.consent}
    for place, (subject, description) in enumerate(zip(subjects, descriptions, strict=True)):
        if place not in repeats:
            ids[place] = position = view.tree.size + len(events)
            person = people.setdefault(subject, position)
            events.append(Enroll(person, subject, agreed.get(subject, consent), description))

    # What the photos' events cannot say needs one more.
    added = {subject for subject, id_ in zip(subjects, ids, strict=True) if id_ is not None}
    for subject in dict.fromkeys([*fields, *(subjects[place] for place in sorted(repeats))]):
        blank = Update(people[subject], subject, "", "", "", {})
        record = known[subject].record if subject in known else blank
        renewed = record._replace(consent=agreed.get(subject, consent) or record.consent)
        wanted = corrected(renewed, fields.get(subject, Fields()))._replace(consent=renewed.consent)
        if wanted != (renewed if subject in added else record):
            events.append(wanted)
    return events, ids


def _repeats(
    subjects: Sequence[str],
    descriptions: Sequence[Description],
    known: Mapping[str, Person],
    view: View,
) -> set[int]:
    places, repeats = defaultdict(list), set[int]()
    for place, subject in enumerate(subjects):
        places[subject].append(place)
    for subject, own in places.items():
        if (person := known.get(subject)) or len(own) > 1:
            require_room(subject, len(own))
            had = [photo.vector for photo in person.usable(view.policy)] if person else []
            offered = [descriptions[place].vector for place in own]
            verdicts = novel(as_rows(had + offered, view.index.manifest.dimensions), len(had))
            require_room(subject, (len(person.photos) if person else 0) + sum(verdicts))
            repeats.update(place for place, new in zip(own, verdicts, strict=True) if not new)
    return repeats
