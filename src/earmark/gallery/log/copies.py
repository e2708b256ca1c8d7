"""Reading rows and details from several copies, any of which may be damaged."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from earmark.errors import IntegrityError
from earmark.gallery.storage.sealing import Detail, Entry, Row, Sealer
from earmark.gallery.storage.store import Store

ROWS_AT_ONCE = 2048
DETAILS_AT_ONCE = 512  # about 5 MB


def readable_rows(copy: Store, start: int, stop: int) -> dict[int, Row]:
    with suppress(IntegrityError):
        return {row[0]: row for row in copy.rows(start, stop)}
    return {}


def readable_details(copy: Store, details: Sequence[Detail]) -> dict[int, bytes]:
    with suppress(IntegrityError):
        return copy.details([detail.number for detail in details])
    return {}


def readable_leaves(copy: Store, start: int, stop: int) -> list[bytes]:
    with suppress(IntegrityError):
        return copy.leaves(start, stop)
    return []


def genuine_rows(
    copies: Sequence[Store], position: int, sealer: Sealer
) -> Iterator[tuple[Row, Entry]]:
    """Read alone, as one broken page fails a whole range of rows, most of which are sound."""
    for copy in copies:
        row = readable_rows(copy, position, position + 1).get(position)
        if row and (entry := sealer.open_row(row)):
            yield row, entry


def genuine_detail(copies: Sequence[Store], detail: Detail, sealer: Sealer) -> tuple[bytes, bytes]:
    """As it is sealed, and its content."""
    for copy in copies:
        sealed = readable_details(copy, [detail]).get(detail.number, b"")
        if content := sealer.open_detail(detail, sealed):
            return sealed, content
    what = "crop" if detail.is_crop else "grid"
    raise IntegrityError(f"no copy has the {what} of event {detail.position} intact")
