"""The rows of a CSV file, with its delimiter and headings found and its quotes checked."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from earmark.errors import InputError
from earmark.subjects import loose_key

MAX_LIST_BYTES = 100_000_000
MAX_LINES = 2_000_000
_LONGEST_ROW = 100_000
_TITLE_ROWS = 50
_FILE_NAME = re.compile(r"\.(?:jpe?g|png|hei[cf]|webp|avif|jxl|tiff?|bmp|gif)\b", re.IGNORECASE)
_AS_TEXT = re.compile(r'="(.*)"')  # how exports keep a spreadsheet from dropping leading zeros


class MissingHeadings(InputError):
    pass


class Row(NamedTuple):
    line: int  # where it starts
    cells: list[str]


def heading_key(heading: str) -> str:
    return loose_key(heading.replace("_", " "))


def read_table(path: Path, required: Collection[str]) -> Iterator[Row]:
    """The rows from the headings on. The delimiter is the one that gives the required headings."""
    with path.open("rb") as file:
        content = file.read(MAX_LIST_BYTES + 1)
    if len(content) > MAX_LIST_BYTES:
        raise InputError(f"{path}: the list is over the limit of {MAX_LIST_BYTES // 10**6} MB")
    if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise InputError(f'{path}: this is a workbook or archive. Save the list as "CSV UTF-8"')
    try:
        for delimiter in ",;\t|":
            rows = _rows(path, content, delimiter)
            if headings := _headings(rows, set(map(heading_key, required))):
                yield headings
                yield from rows
                return
    except UnicodeDecodeError as error:
        # Unicode only: a guess at a code page would enrol people under the wrong names.
        raise InputError(f'{path}: not Unicode text. Save the list as "CSV UTF-8"') from error
    raise MissingHeadings(
        f"{path}: the list needs a row with the headings {' and '.join(required)}"
    )


def _headings(rows: Iterator[Row], required: set[str]) -> Row | None:
    with suppress(InputError):  # quotes make no sense under the wrong delimiter
        for row in islice(rows, _TITLE_ROWS):
            if required <= set(map(heading_key, row.cells)):
                return row
    return None


def _rows(path: Path, content: bytes, delimiter: str) -> Iterator[Row]:
    text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), newline="")
    start, source = 1, list[str]()  # the row being read: its first line's number, and its lines

    def lines() -> Iterator[str]:
        length = 0
        while line := text.readline(_LONGEST_ROW + 1):
            length = len(line) + (length if source else 0)
            if length > _LONGEST_ROW:
                long = f"the row is over {_LONGEST_ROW:,} characters long"
                raise (
                    _open_quote(path, start) if source else InputError(f"{at(path, start)}: {long}")
                )
            source.append(line)
            yield line

    for cells in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
        if start > MAX_LINES:
            raise InputError(f"{path}: the list is over the limit of {MAX_LINES:,} lines")
        if len(source) > 1 and _swallows_rows(source, cells, delimiter):
            raise _open_quote(path, start)
        if any(cells):
            yield Row(start, [_unwrapped(cell.strip()) for cell in cells])
        start += len(source)
        source.clear()


def at(path: Path, line: int) -> str:
    return f"{path}, line {line}"


def _unwrapped(cell: str) -> str:
    return match[1] if (match := _AS_TEXT.fullmatch(cell)) else cell


def _swallows_rows(source: list[str], cells: list[str], delimiter: str) -> bool:
    """A cell may span lines. It is a slip if its quote is not closed, or it holds a photo's row."""
    try:
        tidy = (re.sub('" ++', '"', line) for line in source)
        next(csv.reader(tidy, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    spanning = (cell for cell in cells if "\n" in cell or "\r" in cell)
    lines = (line for cell in spanning for line in cell.splitlines())
    return any(delimiter in line and _FILE_NAME.search(line) for line in lines)


def _open_quote(path: Path, line: int) -> InputError:
    return InputError(
        f'{at(path, line)}: a quote (") is left open, which hides the rows after it. '
        "Close it or remove it"
    )
