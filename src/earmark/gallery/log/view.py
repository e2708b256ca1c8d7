"""The gallery at one checkpoint, read from the store through its index."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import batched, islice

from earmark.errors import IntegrityError, UnknownSubjectError
from earmark.gallery.index.index import Found, Index
from earmark.gallery.index.segments import leaf_tag
from earmark.gallery.log.state import Person, fold
from earmark.gallery.storage.sealing import Detail, Entry, Sealer
from earmark.gallery.storage.store import Store
from earmark.ledger.merkle import HASH_BYTES, Frontier
from earmark.subjects import clean_name, name_key

_PEOPLE_AT_ONCE = 256
_MOST_RECENT = 2048  # as many grids take 32 MB


class View:
    """Whatever it returns has been authenticated. Damage raises `IntegrityError`."""

    def __init__(self, store: Store, sealer: Sealer, tree: Frontier) -> None:
        self.store, self.sealer, self.tree = store, sealer, tree
        self.index = Index.open(store, sealer, tree)
        self.policy = self.index.manifest.policy
        # For recognition, which asks for the same few again and again. A change makes a new view.
        self._recent_people: dict[str, Person] = {}
        self._recent_details: dict[Detail | None, bytes] = {}

    def find(self, names: Collection[str]) -> dict[str, Found]:
        """Those of the names that are enrolled, with each person's place in the index."""
        found: dict[str, Found] = {}
        for name, person in self.index.alike(names):
            # Format 1 told apart some names that are one now, so an exact spelling comes first.
            if name == person.subject or (
                name not in found and name_key(name) == name_key(person.subject)
            ):
                found[name] = person
        return found

    def similar(self, name: str) -> list[str]:
        return sorted(person.subject for _, person in self.index.alike([name]))

    def locate(self, typed: str) -> Found:
        name = clean_name(typed)
        for spelling in dict.fromkeys((typed, name)):
            for found in self.find([spelling]).values():
                return found
        raise UnknownSubjectError(f"nobody is enrolled as {name}", self.similar(name))

    def person(self, typed: str) -> Person:
        [person] = self.people([self.locate(typed)]).values()
        return person

    def people(self, found: Iterable[Found]) -> dict[str, Person]:
        """By subject, from their events."""
        entries = self._entries(dict(source for person in found for source in person.sources))
        return {person.subject: person for person in fold(entries, self.policy).people.values()}

    def everyone(self) -> Iterator[list[Person]]:
        """A few people at a time."""
        for segment in self.index.scan():
            rows = (Found(name, segment, row) for row, name in enumerate(segment.subjects.all()))
            for some in batched(rows, _PEOPLE_AT_ONCE):
                yield list(self.people(some).values())

    def details(self, wanted: Iterable[Detail | None]) -> dict[Detail | None, bytes]:
        """Grids and crops. None, which stands for one that a photo lacks, gives no bytes."""
        details = list(filter(None, wanted))
        stored = self.store.details([detail.number for detail in details])
        contents: dict[Detail | None, bytes] = {None: b""}
        for detail in details:
            # Passing over it would let an intact impostor win.
            if (content := self.sealer.open_detail(detail, stored.get(detail.number, b""))) is None:
                raise IntegrityError(f"a detail of event {detail.position} is damaged")
            contents[detail] = content
        return contents

    def recent_people(self, subjects: Collection[str]) -> dict[str, Person]:
        """They are shared between callers, who must not change them."""
        return _recalled(
            self._recent_people, subjects, lambda some: self.people(self.find(some).values())
        )

    def recent_details(self, wanted: Collection[Detail | None]) -> dict[Detail | None, bytes]:
        return _recalled(self._recent_details, wanted, self.details)

    def leaves_after(self, known: Frontier) -> list[bytes]:
        """The leaves that follow an earlier state of this log."""
        leaves = self.store.leaves(known.size, self.tree.size)
        if known.extended(leaves) != self.tree or {*map(len, leaves)} - {HASH_BYTES}:
            raise IntegrityError("the stored leaves do not have the signed root")
        return leaves

    def _entries(self, tags: dict[int, int]) -> list[Entry]:
        opened = filter(None, map(self.sealer.open_row, self.store.rows_at(list(tags))))
        entries = {
            entry.position: entry
            for entry in opened
            if entry.statement and leaf_tag(entry.leaf) == tags.get(entry.position)
        }
        if lost := tags.keys() - entries.keys():
            raise IntegrityError(f"event {min(lost)} is damaged")
        return sorted(entries.values())


def _recalled[Key, Value](
    known: dict[Key, Value],
    keys: Collection[Key],
    read: Callable[[list[Key]], dict[Key, Value]],
) -> dict[Key, Value]:
    """Reads only what is not `known`, and adds it there. Threads may share that."""
    found = {key: value for key in keys if (value := known.get(key)) is not None}
    if missing := [key for key in keys if key not in found]:
        found |= read(missing)
        if len(known) + len(missing) > _MOST_RECENT:
            known.clear()
        known.update(islice(found.items(), _MOST_RECENT))
    return found
