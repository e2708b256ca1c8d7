"""Tables of text, for a terminal, Markdown and spreadsheets."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

_FORMULA_STARTS = tuple("=+-@＝＋－＠\t\r")


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """The first row holds the headings. Columns are padded, so that it reads unrendered."""
    rows = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def csv_line(cells: Iterable[object], quoting: Any = csv.QUOTE_MINIMAL) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerow(
        f"'{cell}" if _is_formula(cell) else cell for cell in cells
    )
    return text.getvalue().encode(errors="backslashreplace")


def csv_text(cell: str) -> str:
    """Without the apostrophe that `csv_line` gave it."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
