"""From a list's rows to photos, and to one record for each person."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from earmark.errors import InputError, PhotoError
from earmark.folders import LabelledPhoto
from earmark.lists.table import MissingHeadings, Row, at, heading_key, read_table
from earmark.photos import describe
from earmark.subjects import (
    MAX_DETAIL_LENGTH,
    clean_consent,
    clean_details,
    clean_display_name,
    clean_expiry,
    clean_name,
    date_readings,
    loose_key,
    name_key,
)

MAX_ROWS = 500_000
MAX_BAD_ROWS = 1000  # unless good rows outnumber them
_FIELDS = {"photo": "photo", "consent": "consent"}
_FIELDS |= dict.fromkeys(["name", "fullname", "displayname"], "name")
_FIELDS |= dict.fromkeys(["expires", "expiry", "expirydate", "expirationdate"], "expires")
_REFUSALS = {"no", "n", "false", "0", "none", "notgiven", "noconsent", "pending", "notyet"}
_REFUSED = re.compile(r"(?:consent)?(?:declined|denied|refused|revoked|withdr[ae]w)")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+")


@dataclass
class ListedPerson:
    """What a person's rows say of them. None where they say nothing."""

    name: str | None = None
    consent: str | None = None
    expires: str | None = None
    details: dict[str, str] = field(default_factory=dict)


@dataclass
class EnrolmentList:
    photos: list[LabelledPhoto | PhotoError]  # one a row; an error stands for a bad row
    people: dict[str, ListedPerson]  # by subject


def read_enrolment_list(path: Path, subject_column: str = "subject") -> EnrolmentList:
    rows = read_table(path, (subject_column, "photo"))
    try:
        header = next(rows).cells
    except MissingHeadings as error:
        raise MissingHeadings(
            f"{error}. --subject-column names another heading for the subject"
        ) from None
    columns = _Columns(path, header, subject_column)
    photos: list[LabelledPhoto | PhotoError] = []
    rows_of: dict[str, list[Row]] = {}
    subjects: dict[str, str] = {}  # by name key, as first spelled
    bad = 0
    for row in rows:
        if not any(row.cells) or row.cells[: len(header)] == header:
            continue
        try:
            subject = columns.subject(row)
            subject = subjects.setdefault(name_key(subject), subject)
            if columns.describe_people:
                rows_of.setdefault(subject, []).append(row)
            photos.append(LabelledPhoto(subject, locate(path.parent, columns.cell(row, "photo"))))
        except InputError as error:
            photos.append(PhotoError(*_placed(error, at(path, row.line))))
            bad += 1
        _check_counts(path, photos, bad)
    if not photos:
        raise InputError(f"{path}: the list has no rows below its headings")
    return _with_people(path, photos, rows_of, columns)


class _Columns:
    def __init__(self, path: Path, header: list[str], subject_column: str) -> None:
        fields = _FIELDS | {heading_key(subject_column): "subject"}
        self._width = len(header)
        self._places: dict[str, int] = {}
        self.details: list[tuple[str, int]] = []
        for place, heading in enumerate(header):
            if (meaning := fields.get(heading_key(heading))) in self._places:
                raise InputError(f"{path}: there are two {meaning} columns; rename or remove one")
            if meaning:
                self._places[meaning] = place
            elif heading:
                self.details.append((heading, place))
        self.describe_people = len(self._places) + len(self.details) > 2

    def cell(self, row: Row, column: str | int) -> str:
        place = self._places.get(column) if isinstance(column, str) else column
        return row.cells[place] if place is not None and place < len(row.cells) else ""

    def subject(self, row: Row) -> str:
        if any(row.cells[self._width :]):
            raise InputError("more cells than headings; quote a name with a comma")
        if not (subject := self.cell(row, "subject")):
            raise InputError("the row has no subject")
        if _ROUNDED.fullmatch(subject):  # several people could share it
            raise InputError(f"a spreadsheet rounded the subject to {subject}; format it as text")
        return clean_name(subject)


def _placed(error: InputError, place: str) -> tuple[str, str]:
    return (error.photo, error.cause) if isinstance(error, PhotoError) else (place, str(error))


def _check_counts(path: Path, photos: list[LabelledPhoto | PhotoError], bad: int) -> None:
    if len(photos) > MAX_ROWS:
        raise InputError(f"{path}: the list is over the limit of {MAX_ROWS:,} rows; split it")
    if bad > max(MAX_BAD_ROWS, len(photos) - bad):
        first = next(entry for entry in photos if isinstance(entry, PhotoError))
        raise InputError(f"{path}: over {MAX_BAD_ROWS:,} rows cannot be used. The first is {first}")


def _with_people(
    path: Path,
    photos: list[LabelledPhoto | PhotoError],
    rows_of: dict[str, list[Row]],
    columns: _Columns,
) -> EnrolmentList:
    """A fault in a person's record fails all their rows, or they would be enrolled without it."""
    expiries = (columns.cell(row, "expires") for rows in rows_of.values() for row in rows)
    day_first = _day_first(expiries)
    people: dict[str, ListedPerson] = {}
    faults: dict[str, PhotoError] = {}
    for subject, rows in rows_of.items():
        person = ListedPerson()
        for row in rows:
            try:
                _add_row(person, row, columns, day_first)
            except InputError as error:
                faults[subject] = PhotoError(at(path, row.line), f"{subject} is left out: {error}")
                break
        else:
            people[subject] = person
    marked = [faults.get(each[0], each) if isinstance(each, tuple) else each for each in photos]
    return EnrolmentList(marked, people)


def _add_row(person: ListedPerson, row: Row, columns: _Columns, day_first: bool | None) -> None:
    """An empty cell says nothing. Notes that differ between a person's rows are joined."""
    if name := clean_display_name(columns.cell(row, "name")):
        if person.name and loose_key(name) != loose_key(person.name):
            raise InputError(f"their rows give two names, {person.name} and {name}")
        person.name = person.name or name
    if typed := columns.cell(row, "expires"):
        expires = clean_expiry(typed, day_first=day_first)
        if person.expires not in (None, expires):
            raise InputError("their rows give two expiry dates")
        person.expires = expires
    if consent := clean_consent(columns.cell(row, "consent")):
        if (key := loose_key(consent)) in _REFUSALS or _REFUSED.match(key):
            raise InputError(f'their consent is "{consent}"')
        person.consent = clean_consent(_joined(person.consent, consent))
    for heading, place in columns.details:
        [(label, value)] = clean_details({heading: columns.cell(row, place)}).items()
        # A column about photos, such as their times, may run to more than a detail holds.
        if value and len(both := _joined(person.details.get(label), value)) <= MAX_DETAIL_LENGTH:
            person.details[label] = both


def _joined(earlier: str | None, later: str) -> str:
    if not earlier:
        return later
    return earlier if f"; {later}; " in f"; {earlier}; " else f"{earlier}; {later}"


def _day_first(dates: Iterable[str]) -> bool | None:
    """How a column orders day and month, if its dates such as 31/12/2027 agree on that."""
    readings = map(date_readings, set(dates))
    orders = {order for each in readings if len(each) == 1 for order in each} - {None}
    return orders.pop() if len(orders) == 1 else None


def locate(folder: Path, photo: str) -> Path:
    """Lists travel between systems, which differ in slashes and in how they spell accents."""
    if not photo:
        raise InputError("the row has no photo")
    portable = photo.replace("\\", "/")
    for name in (photo, *(unicodedata.normalize(form, portable) for form in ("NFC", "NFD"))):
        if os.path.exists(folder / name):
            return folder / name
    raise PhotoError(describe(folder / portable), "No such file or directory")
