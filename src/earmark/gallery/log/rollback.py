"""Going back to a backup without bringing back the erased, or the keys that were revoked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from earmark.gallery.log.copies import ROWS_AT_ONCE, genuine_rows, readable_rows
from earmark.gallery.log.history import Extension, History
from earmark.gallery.log.state import Person, fold, removal_of_person, removal_of_photos
from earmark.gallery.storage.sealing import Entry, new_entries
from earmark.gallery.storage.store import CHECKPOINT, Store
from earmark.gallery.trust.keys import Trust
from earmark.ledger.events import (
    Enroll,
    Erase,
    Event,
    Merge,
    Policy,
    Redescribe,
    RollBack,
    Update,
    decode,
)

_NAMES_SHOWN = 20


@dataclass
class _Since:
    """What the live copies still show of the time after the backup."""

    erased: set[int] = field(default_factory=set)
    revoked: set[str] = field(default_factory=set)  # hashes of API keys
    changed: set[str] = field(default_factory=set)  # subjects
    read: set[int] = field(default_factory=set)


def roll_back_to(
    history: History, copies: Sequence[Store], trust: Trust
) -> tuple[Extension, list[str]]:
    """The events that follow the backup's, and what to tell the user."""
    size, keys = history.tree.size, trust.keys
    stored = filter(None, (keys.signed(copy.part_or_empty(CHECKPOINT)) for copy in copies))
    reached = max(size, trust.tree.size, *(checkpoint.size for checkpoint in stored))
    since = _Since()
    for copy in copies:
        _learn(since, _entries(copy, reached, history), history)

    events: list[Event] = [RollBack()]
    staying = []
    for person in fold(history.entries(), history.policy).people.values():
        removal = _removal(person, since.erased)
        events += removal
        if len(removal) != 1:
            staying.append(person.subject)
    api_keys = [key for key in history.policy.api_keys if key["sha256"] not in since.revoked]
    policy = replace(history.policy, api_keys=api_keys, key_number=keys.number)
    if policy != history.policy:
        events.append(policy)

    notes = [
        f"Rolled back to the backup's {size:,} events. Later events given up: {reached - size:,}."
    ]
    if since.changed:
        notes.append(
            f"Check these people, who were enrolled or changed later: {_listed(since.changed)}."
        )
    if erasures := sum(isinstance(event, Erase) for event in events):
        notes.append(f"Erasures that were made again: {erasures:,}.")
    if revoked := [key["name"] for key in history.policy.api_keys if key not in api_keys]:
        notes.append(f"These API keys stay revoked: {_listed(revoked)}.")
    if (unread := reached - size - len(since.read)) or not trust.tree.size:
        doubt = f"{unread:,} of them could not be read" if unread else "There may have been more"
        notes.append(
            f"{doubt}, so anyone erased and any key revoked in those is back. "
            f"Enrolled now: {_listed(staying)}. "
            f"API keys that work now: {_listed([key['name'] for key in api_keys])}."
        )
    return Extension(new_entries(events, size), policy), notes


def _learn(since: _Since, entries: Iterator[Entry], history: History) -> None:
    size, keys = history.tree.size, {key["sha256"] for key in history.policy.api_keys}
    others: set[int] = set()  # where this copy has another history's events
    for entry in entries:
        if entry.position < size and entry.leaf != history.leaves[entry.position]:
            others.add(entry.position)
        elif entry.position < size:
            if not entry.statement:
                since.erased.add(entry.position)
            continue
        else:
            since.read.add(entry.position)
        match event := entry.statement and decode(entry.statement):
            case Erase(positions):
                since.erased |= set(positions) - others
            case Policy():
                since.revoked |= keys - {key["sha256"] for key in event.api_keys}
            case Enroll() | Update() | Merge():
                since.changed.add(event.subject)


def _entries(copy: Store, size: int, history: History) -> Iterator[Entry]:
    """Those that are genuine, oldest first."""
    for start in range(0, size if copy.exists() else 0, ROWS_AT_ONCE):
        stop = min(start + ROWS_AT_ONCE, size)
        if rows := readable_rows(copy, start, stop):
            yield from filter(None, map(history.sealer.open_row, rows.values()))
        else:
            for position in range(max(start, history.tree.size), stop):
                yield from (entry for _, entry in genuine_rows([copy], position, history.sealer))


def _removal(person: Person, erased: set[int]) -> list[Event]:
    hit = [entry for entry in person.entries if entry.position in erased]
    if not hit:
        return []
    events = [decode(entry.statement) for entry in hit]
    # A correction is blanked only with the whole person.
    if hit == person.entries or not all(isinstance(own, Enroll | Redescribe) for own in events):
        return removal_of_person(person)
    photos = {own.photo for own in events if isinstance(own, Redescribe)}
    return removal_of_photos(person, photos | erased & person.photos.keys())


def _listed(names: Sequence[str] | set[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(sorted(names)[:_NAMES_SHOWN]) + more or "none"
