"""Piecing the signed log together from copies that may each be damaged. Writes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from earmark.errors import IntegrityError
from earmark.gallery.log.copies import (
    DETAILS_AT_ONCE,
    ROWS_AT_ONCE,
    genuine_detail,
    genuine_rows,
    readable_details,
    readable_rows,
)
from earmark.gallery.log.state import is_kept
from earmark.gallery.storage.sealing import Detail, Entry, Row, Sealer, grid_and_crop
from earmark.gallery.storage.store import Store
from earmark.ledger.checkpoint import Checkpoint
from earmark.ledger.events import Enroll, Erase, Policy, Redescribe, RollBack, decode
from earmark.ledger.merkle import Frontier


@dataclass
class Scan:
    # For each copy, the positions whose row or details it has wrong.
    bad_rows: dict[str, list[int]]
    bad_details: dict[str, list[int]]
    leaves: list[bytes] = field(default_factory=list)
    tree: Frontier = field(default_factory=Frontier)
    policy: Policy | None = None  # the latest
    erased: set[int] = field(default_factory=set)
    roll_backs: set[int] = field(default_factory=set)
    photos: int = 0
    details: int = 0


def scan(copies: Mapping[str, Store], checkpoint: Checkpoint, sealer: Sealer) -> Scan:
    """Find a genuine row for every position, such that together they have the signed root."""
    # A write that was undone leaves a genuine row that is not in the log. Only the root shows
    # which of two genuine rows is, so each copy gets a turn as the preferred one.
    names, failure = list(copies), IntegrityError("no copy of the log has the signed Merkle root")
    for turn in range(len(names)):
        ordered = {name: copies[name] for name in names[turn:] + names[:turn]}
        try:
            if (found := _collect(ordered, checkpoint.size, sealer)).tree.root == checkpoint.root:
                return found
        except IntegrityError as error:
            failure = error
    raise failure


def _collect(copies: Mapping[str, Store], size: int, sealer: Sealer) -> Scan:
    found = Scan({name: [] for name in copies}, {name: [] for name in copies})
    details: list[Detail] = []
    # Newest first, so that each erasure and policy is known before the rows that it concerns.
    for position, held in _positions(list(copies.values()), size):
        entry = held[0] and sealer.open_row(held[0])
        agreed = held.count(held[0]) == len(held)
        if not (entry and agreed and (position in found.erased) != bool(entry.statement)):
            entry = _settle(position, held, copies, sealer, found)
        found.leaves.append(entry.leaf)
        if entry.statement:
            details += _note(entry, found)
        if len(details) >= DETAILS_AT_ONCE or (details and position == 0):
            _check_details(details, copies, sealer, found)
            details.clear()
    found.leaves.reverse()
    found.tree = Frontier().extended(found.leaves)
    return found


def _note(entry: Entry, found: Scan) -> list[Detail]:
    """Returns the event's details that each copy must have."""
    match event := decode(entry.statement):
        case Enroll() | Redescribe():
            found.photos += isinstance(event, Enroll)
            named = filter(None, grid_and_crop(entry, event.description))
            return [own for own in named if not found.policy or is_kept(own, found.policy)]
        case Erase(positions):
            found.erased.update(positions)
        case RollBack():
            found.roll_backs.add(entry.position)
        case Policy():
            found.policy = found.policy or event
    return []


def _settle(
    position: int,
    held: Sequence[Row | None],
    copies: Mapping[str, Store],
    sealer: Sealer,
    found: Scan,
) -> Entry:
    """Choose among rows that differ, and note which copies have it wrong."""
    entries = [row and sealer.open_row(row) for row in held]
    salvaged = (entry for _, entry in genuine_rows(list(copies.values()), position, sealer))
    for entry in chain(filter(None, entries), salvaged):
        if position in found.erased:  # the erase event wins over a copy that was put back
            entry = entry.blanked()
        elif not entry.statement:
            continue
        for name, own in zip(copies, entries, strict=True):
            if own != entry:
                found.bad_rows[name].append(position)
        return entry
    raise IntegrityError(f"no copy has event {position} intact")


def _check_details(
    details: Sequence[Detail], copies: Mapping[str, Store], sealer: Sealer, found: Scan
) -> None:
    found.details += len(details)
    genuine: dict[int, bytes] = {}
    for name, copy in copies.items():
        stored = readable_details(copy, details)
        for detail in details:
            sealed = stored.get(detail.number, b"")
            if sealed == genuine.get(detail.number) or sealer.open_detail(detail, sealed):
                genuine[detail.number] = sealed
            else:
                found.bad_details[name].append(detail.position)
    for detail in details:
        if detail.number not in genuine:
            genuine_detail(list(copies.values()), detail, sealer)


def _positions(copies: Sequence[Store], size: int) -> Iterator[tuple[int, list[Row | None]]]:
    for stop in range(size, 0, -ROWS_AT_ONCE):
        start = max(0, stop - ROWS_AT_ONCE)
        ranges = [readable_rows(copy, start, stop) for copy in copies]
        for position in reversed(range(start, stop)):
            yield position, [rows.get(position) for rows in ranges]
