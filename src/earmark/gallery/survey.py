"""Piecing the signed log together from copies that may each be damaged. Writes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from earmark.errors import IntegrityError
from earmark.gallery.sealing import Entry, Row, Sealer
from earmark.gallery.store import Store
from earmark.ledger.checkpoint import Checkpoint
from earmark.ledger.events import Erase, Policy, decode
from earmark.ledger.merkle import Frontier

_ROWS_AT_ONCE = 4096


@dataclass
class Survey:
    bad_rows: dict[str, list[int]]  # for each copy, the positions that it has wrong, last first
    leaves: list[bytes] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)  # as they should be stored, if asked for
    policies: list[Policy] = field(default_factory=list)  # newest first
    tree: Frontier = field(default_factory=Frontier)
    templates: int = 0


def survey(
    copies: Mapping[str, Store], checkpoint: Checkpoint, sealer: Sealer, *, keep_rows: bool
) -> Survey:
    """Find a genuine row for every position, such that together they have the signed root."""
    # A write that was undone leaves a genuine row that is not in the log. Only the root shows
    # which of two genuine rows is, so each copy gets a turn as the preferred one.
    names = list(copies)
    for turn in range(len(names)):
        ordered = {name: copies[name] for name in names[turn:] + names[:turn]}
        found = _collect(ordered, checkpoint.size, sealer, keep_rows)
        if found.tree.root == checkpoint.root:
            return found
    raise IntegrityError("no copy of the log has the signed Merkle root")


def _collect(copies: Mapping[str, Store], size: int, sealer: Sealer, keep_rows: bool) -> Survey:
    found = Survey({name: [] for name in copies})
    erased: set[int] = set()
    # Newest first, so that each erasure is known before the rows that it names.
    for position, held in _positions(list(copies.values()), size):
        first = held[0]
        entry = first and sealer.open_row(first)
        is_erased = position in erased
        if (
            first
            and entry
            and held.count(first) == len(held)
            and is_erased != bool(entry.statement)
        ):
            row = first
        else:
            row, entry = _settle(position, held, is_erased, copies, sealer, found)
        if entry.template:
            found.templates += 1
        elif entry.statement:
            match event := decode(entry.statement):
                case Erase(positions):
                    erased.update(positions)
                case Policy():
                    found.policies.append(event)
        found.leaves.append(entry.leaf)
        if keep_rows:
            found.rows.append(row)
    found.leaves.reverse()
    found.rows.reverse()
    found.tree = Frontier().extended(found.leaves)
    return found


def _settle(
    position: int,
    held: Sequence[Row | None],
    is_erased: bool,
    copies: Mapping[str, Store],
    sealer: Sealer,
    found: Survey,
) -> tuple[Row, Entry]:
    """Choose among rows that differ, and note which copies have it wrong."""
    entries = [row and sealer.open_row(row) for row in held]
    offers = [(row, entry) for row, entry in zip(held, entries, strict=True) if row and entry]
    for row, entry in _then_salvaged(offers, position, copies, sealer):
        if is_erased and entry.statement:  # the erase event wins over a copy that was put back
            row, entry = sealer.tombstone(row), Entry(position, entry.leaf, b"", b"")
        if is_erased or entry.statement:
            for name, own in zip(copies, entries, strict=True):
                if own != entry:
                    found.bad_rows[name].append(position)
            return row, entry
    raise IntegrityError(f"no copy has event {position} intact")


def _then_salvaged(
    offers: list[tuple[Row, Entry]], position: int, copies: Mapping[str, Store], sealer: Sealer
) -> Iterator[tuple[Row, Entry]]:
    yield from offers
    # One broken page fails a whole range of rows, most of which can still be read alone.
    for copy in copies.values():
        for row in _readable(copy, position, position + 1).values():
            if row[0] == position and (entry := sealer.open_row(row)):
                yield row, entry


def _positions(copies: Sequence[Store], size: int) -> Iterator[tuple[int, list[Row | None]]]:
    for stop in range(size, 0, -_ROWS_AT_ONCE):
        start = max(0, stop - _ROWS_AT_ONCE)
        ranges = [_readable(copy, start, stop) for copy in copies]
        for position in reversed(range(start, stop)):
            yield position, [rows.get(position) for rows in ranges]


def _readable(copy: Store, start: int, stop: int) -> dict[int, Row]:
    with suppress(IntegrityError):
        return {row[0]: row for row in copy.rows(start, stop)}
    return {}
