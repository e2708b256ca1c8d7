"""Who was recognised, when, and by which key. Nothing is recorded until it is turned on."""

import csv
import logging
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from datetime import date, datetime
from functools import partial

from earmark.errors import GalleryError, InputError, IntegrityError
from earmark.gallery.index.index import Found
from earmark.gallery.log.log import EventLog, Reader
from earmark.gallery.log.state import Person
from earmark.gallery.log.view import View
from earmark.gallery.results import Erasure, JournalEntry
from earmark.gallery.storage.journal import JournalRows, Note
from earmark.ledger.events import Enroll, Merge, Update, decode
from earmark.tables import csv_line
from earmark.times import timestamp

logger = logging.getLogger("earmark")
MOST_DAYS = 36_500
_DAY, _PRUNING_SECONDS = 86_400, 3600

_People = dict[int, Person | None]  # by id; None for one that leads to nobody


class Journal:
    """`gallery.journal`. Call it for the entries."""

    def __init__(self, log: EventLog, read: Reader) -> None:
        self._log, self._read = log, read
        self._next_pruning = 0.0

    @property
    def days(self) -> int | None:
        """How long an entry is kept, or None while the journal is off."""
        return self._read(lambda view: self._log.trust.settings.journal_days)

    def keep(self, days: int) -> None:
        """Turn the journal on, or change its retention period."""
        if type(days) is not int or not 1 <= days <= MOST_DAYS:
            raise InputError(f"the journal is kept for a number of days from 1 to {MOST_DAYS:,}")
        self._log.change_settings(lambda settings: {"journal_days": days})
        self.prune()

    def delete(self) -> None:
        """Turn the journal off, and delete every entry."""
        self._log.change_settings(lambda settings: {"journal_days": None})
        self._log.store.delete_journal()

    def __call__(
        self, subject: str | None = None, *, since: date | None = None, after: int = 0
    ) -> Iterator[JournalEntry]:
        """Oldest first, under people's present subjects. `after` is an entry's number.

        A date or time with no zone is in the machine's.
        """
        person = None if subject is None else self._read(lambda view: view.person(subject))
        people: _People = dict.fromkeys(_ids(person), person) if person else {}
        first = datetime.fromisoformat(since.isoformat()) if since else datetime.min
        self.prune()
        start = max(self._oldest_kept, first.timestamp() if first.year > 1970 else 0)
        return self._entries(people, start, after, everyone=person is None)

    def record(
        self, subjects: Sequence[str], action: str, key: str | None, live: bool | None
    ) -> None:
        """Called just after the read that decided, which has loaded the settings."""
        if not subjects or self._log.trust.settings.journal_days is None:
            return
        with _tolerated("The journal could not record a recognition"):
            people = self._read(lambda view: view.recent_people(set(subjects)))
            ids = [people[subject].id for subject in subjects if subject in people]
            self._rows.append(Note(int(time.time()), id_, action, key, live) for id_ in ids)
        if time.monotonic() >= self._next_pruning:
            self.prune()

    def prune(self) -> None:
        """Delete the entries that are past the retention period."""
        self._next_pruning = time.monotonic() + _PRUNING_SECONDS
        if self.days:
            with _tolerated("The journal's old entries could not be deleted"):
                self._rows.remove_before(self._oldest_kept)

    def forget(self, erased: list[Erasure]) -> list[Erasure]:
        """Delete the entries of people who have just been erased."""
        if ids := _ids_in(own for erasure in erased for own in erasure.statements.values()):
            with _tolerated("The journal still has their entries, which now name nobody"):
                self._rows.remove(lambda note: note.person in ids)
        return erased

    @property
    def _rows(self) -> JournalRows:
        return JournalRows(self._log.store, self._log.trust.keys.sealer)

    @property
    def _oldest_kept(self) -> float:
        return time.time() - _DAY * (self._log.trust.settings.journal_days or MOST_DAYS)

    def _entries(
        self, people: _People, start: float, after: int, *, everyone: bool
    ) -> Iterator[JournalEntry]:
        damaged = 0
        for page in self._rows.pages(after):
            damaged += sum(note is None for note in page.values())
            notes = {number: own for number, own in page.items() if own and own.time >= start}
            if everyone and (unknown := {own.person for own in notes.values()} - people.keys()):
                people |= dict.fromkeys(unknown) | self._read(partial(_by_id, unknown))
            for number, (moment, id_, action, key, live) in notes.items():
                if person := people.get(id_):
                    who = person.subject, person.name or None
                    yield JournalEntry(number, timestamp(moment), *who, action, key, live)
        if damaged:
            logger.warning("Entries of the journal that are damaged, and left out: %d", damaged)


def as_csv(entries: Iterable[JournalEntry]) -> Iterator[bytes]:
    """UTF-8 as spreadsheets know it."""
    yield "\ufeff".encode() + csv_line([own.name for own in fields(JournalEntry)], csv.QUOTE_ALL)
    yield from (csv_line(asdict(entry).values(), csv.QUOTE_ALL) for entry in entries)


def _ids(person: Person) -> set[int]:
    return {person.id} | _ids_in(entry.statement for entry in person.entries)


def _ids_in(statements: Iterable[bytes]) -> set[int]:
    """A person's own id, and those of the records that were merged into theirs."""
    events = list(map(decode, statements))
    merged = {event.source for event in events if isinstance(event, Merge)}
    return merged | {event.person for event in events if isinstance(event, Enroll | Update | Merge)}


def _by_id(ids: Collection[int], view: View) -> dict[int, Person]:
    found = [
        Found(segment.subjects[row], segment, row)
        for segment in view.index.scan()
        for row in segment.rows_with_events(ids)
    ]
    people = {id_: person for person in view.people(found).values() for id_ in _ids(person)}
    # An id is not among its person's events if their first photo was erased, or in format 1.
    if missing := set(ids) - people.keys():
        everyone = (person for some in view.everyone() for person in some)
        people |= {id_: person for person in everyone for id_ in _ids(person) & missing}
    return people


@contextmanager
def _tolerated(what: str) -> Iterator[None]:
    """A fault of the journal must not undo a decision or an erasure."""
    try:
        yield
    except (GalleryError, IntegrityError, OSError) as error:
        logger.warning("%s: %s", what, error)
