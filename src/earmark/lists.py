"""Enrolment lists: CSV files with the columns `subject` and `photo`, as spreadsheets save them."""

import csv
import io
import json
import os
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from earmark.errors import InputError, PhotoError
from earmark.folders import LabelledPhoto

MAX_LIST_BYTES = 100_000_000
_COLUMNS = ("subject", "photo")
_TITLE_ROWS = 50


def read_enrolment_list(path: Path) -> list[LabelledPhoto | PhotoError]:
    """One entry a row. A row that cannot be used gives an error in its place."""
    rows = _table(path)
    _, header = next(rows)
    headings = _headings(header)
    if any(headings.count(column) > 1 for column in _COLUMNS):
        raise InputError(f"{path}: there are two subject or photo columns; remove one")
    entries: list[LabelledPhoto | PhotoError] = []
    for line, row in rows:
        if not any(row) or _headings(row) == headings:
            continue
        cells = dict(zip(headings, row, strict=False))
        subject, photo = (cells.get(column, "") for column in _COLUMNS)
        place = f"{path}, line {line}"
        if any(row[len(headings) :]):
            entries.append(PhotoError(place, "more cells than headings; quote a name with a comma"))
        elif not subject or not photo:
            entries.append(PhotoError(place, f"the row has no {'photo' if subject else 'subject'}"))
        else:
            entries.append(LabelledPhoto(subject, _locate(path.parent, photo)))
    if not entries:
        raise InputError(f"{path}: the list has no rows below its headings")
    return entries


def _table(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Numbered rows from the headings on. The delimiter is the one that makes the headings."""
    with path.open("rb") as file:
        content = file.read(MAX_LIST_BYTES + 1)
    if len(content) > MAX_LIST_BYTES:
        raise InputError(f"{path}: the list is over the limit of {MAX_LIST_BYTES // 10**6} MB")
    try:
        # Unicode only: a guess at a code page would enrol people under the wrong names.
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise InputError(f'{path}: not Unicode text. Save the list as "CSV UTF-8"') from error
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        try:
            for line, row in islice(rows, _TITLE_ROWS):
                if set(_COLUMNS) <= set(_headings(row)):
                    yield line, row
                    yield from rows
                    return
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}") from error
    raise InputError(f"{path}: the list needs a row with the headings subject and photo")


def _headings(row: list[str]) -> list[str]:
    return [cell.casefold() for cell in row]


def _locate(folder: Path, photo: str) -> Path:
    """Lists travel between systems, which differ in slashes and in how they spell accents."""
    portable = photo.replace("\\", "/")
    spellings = (
        photo,
        unicodedata.normalize("NFC", portable),
        unicodedata.normalize("NFD", portable),
    )
    return next(filter(os.path.exists, (folder / name for name in spellings)), folder / portable)
