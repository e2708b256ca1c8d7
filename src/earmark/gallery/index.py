"""The sealed search index: segments of people, under a manifest that is bound to the log's root.

Segments are the leaves of a binary trie over a keyed hash of the name, numbered as in a heap. So
one person is found, added or erased by opening one segment, and a full segment splits in two.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from hashlib import blake2b
from typing import NamedTuple, Self

import numpy as np

from earmark.errors import IntegrityError, UnknownSubjectError
from earmark.gallery.sealing import NONCE_BYTES, Entry, Sealer
from earmark.gallery.segments import Member, Segment, leaf_tag
from earmark.gallery.store import Store
from earmark.ledger.events import Policy
from earmark.ledger.merkle import Frontier
from earmark.subjects import name_key

SEGMENT_PEOPLE = 4096
_MANIFEST = "index"


class Listing(NamedTuple):
    nonce: str  # tells this version of a segment from every other
    people: int
    templates: int


@dataclass(frozen=True)
class Manifest:
    policy: Policy
    dimensions: int
    hash_key: str
    segments: dict[int, Listing]


class Index:
    """The people at one checkpoint. Whatever it returns has been authenticated."""

    def __init__(self, store: Store, sealer: Sealer, tree: Frontier, manifest: Manifest) -> None:
        self.store, self.sealer, self.tree, self.manifest = store, sealer, tree, manifest
        self.policy = manifest.policy
        self.people = sum(listing.people for listing in manifest.segments.values())
        self._hash_key = bytes.fromhex(manifest.hash_key)
        self._held: dict[Listing, Segment] = {}
        self._holding = False

    @classmethod
    def empty(cls, store: Store, sealer: Sealer, policy: Policy, dimensions: int) -> Self:
        return cls(
            store, sealer, Frontier(), Manifest(policy, dimensions, secrets.token_hex(16), {})
        )

    @classmethod
    def open(cls, store: Store, sealer: Sealer, tree: Frontier) -> Self:
        if (content := sealer.unseal(store.part(_MANIFEST), _manifest_place(tree))) is None:
            raise IntegrityError("the search index is damaged or out of date")
        saved = json.loads(content)
        saved["policy"] = Policy(**saved["policy"])
        saved["segments"] = {
            int(number): Listing(*rest) for number, rest in saved["segments"].items()
        }
        return cls(store, sealer, tree, Manifest(**saved))

    def inherit(self, earlier: "Index") -> None:
        """Take over the unchanged segments that an earlier index has in memory."""
        current = set(self.manifest.segments.values())
        self._held = {
            listing: held for listing, held in earlier._held.items() if listing in current
        }
        self._holding = earlier._holding

    @property
    def resident(self) -> bool:
        """Whether a search needs nothing from the store."""
        return len(self._held) == len(self.manifest.segments)

    @property
    def part_names(self) -> set[str]:
        return {_MANIFEST, *map(_part_name, self.manifest.segments)}

    def scan(self) -> Iterator[Segment]:
        """The first scan streams, so a one-shot command stays small. Later ones keep the rows."""
        yield from filter(None, map(self._segment, self.manifest.segments))
        self._holding = True

    def locate(self, name: str) -> tuple[Segment, int]:
        """A person's segment, and their row in it."""
        key = name_key(name)
        segment = self._segment(self._route(self._hash(key)))
        if key not in segment.places:
            raise _unknown(name)
        return segment, segment.places[key]

    def member(self, name: str) -> Member:
        for member in self.members([name_key(name)]).values():
            return member
        raise _unknown(name)

    def members(self, keys: Collection[str]) -> dict[str, Member]:
        """Those of the people who are enrolled, with their entries from the log."""
        found = {}
        for number, hashes in self._routes(keys if self.people else ()).items():
            segment = self._segment(number)
            names = segment.names()
            for key in hashes.keys() & segment.places.keys():
                found[key] = names[segment.places[key]], segment.sources_of(segment.places[key])
        entries = self._entries({at: tag for _, sources in found.values() for at, tag in sources})
        return {
            key: Member(name, [entries[at] for at, _ in sources])
            for key, (name, sources) in found.items()
        }

    def changes(
        self, members: Mapping[str, Member], policy: Policy, tree: Frontier
    ) -> dict[str, bytes | None]:
        """The parts to write so that these people, by name key, are as given at a new root."""
        listings = dict(self.manifest.segments)
        parts: dict[str, bytes | None] = {}
        for number, hashes in self._routes(members).items():
            old = self._segment(number)
            kept = np.ones(len(old), bool)
            kept[[old.places[key] for key in hashes.keys() & old.places.keys()]] = False
            staying = [key for key in hashes if members[key].entries]
            new = Segment.of(
                [members[key] for key in staying],
                [hashes[key] for key in staying],
                self.manifest.dimensions,
            )
            if listings.pop(number, None):
                parts[_part_name(number)] = None
            for child, segment in _split(number, old.where(kept).joined(new)):
                name = _part_name(child)
                sealed = parts[name] = self.sealer.seal(segment.pack(), name.encode())
                listings[child] = Listing(
                    sealed[:NONCE_BYTES].hex(), len(segment), len(segment.sources)
                )
        manifest = json.dumps(asdict(replace(self.manifest, policy=policy, segments=listings)))
        return parts | {_MANIFEST: self.sealer.seal(manifest.encode(), _manifest_place(tree))}

    def _segment(self, number: int) -> Segment:
        if (listing := self.manifest.segments.get(number)) is None:
            return Segment.of([], [], self.manifest.dimensions)
        if (segment := self._held.get(listing)) is None:
            sealed = self.store.part(_part_name(number))
            content = self.sealer.unseal(sealed, _part_name(number).encode())
            if content is None or sealed[:NONCE_BYTES].hex() != listing.nonce:
                raise IntegrityError(f"segment {number} of the search index is damaged")
            segment = Segment.unpack(content, self.manifest.dimensions)
            if self._holding:
                self._held[listing] = segment
        return segment

    def _entries(self, tags: dict[int, int]) -> dict[int, Entry]:
        opened = filter(None, map(self.sealer.open_row, self.store.rows_at(list(tags))))
        entries = {
            entry.position: entry
            for entry in opened
            if entry.statement and leaf_tag(entry.leaf) == tags.get(entry.position)
        }
        if lost := tags.keys() - entries.keys():
            raise IntegrityError(f"event {min(lost)} is damaged")
        return entries

    def _routes(self, keys: Collection[str]) -> dict[int, dict[str, int]]:
        """By segment, the hash of each name key that belongs there."""
        routes: dict[int, dict[str, int]] = defaultdict(dict)
        for key in keys:
            digest = self._hash(key)
            routes[self._route(digest)][key] = digest
        return routes

    def _route(self, digest: int) -> int:
        number, segments = 1, self.manifest.segments
        while segments and number not in segments:
            number, digest = 2 * number + (digest & 1), digest >> 1
        return number

    def _hash(self, key: str) -> int:
        # Keyed, so that watching which segment changes says nothing about a name.
        return int.from_bytes(blake2b(key.encode(), digest_size=8, key=self._hash_key).digest())


def _unknown(name: str) -> UnknownSubjectError:
    return UnknownSubjectError(f"nobody is enrolled as {name}")


def _split(number: int, segment: Segment) -> Iterator[tuple[int, Segment]]:
    if len(segment) <= SEGMENT_PEOPLE:
        yield number, segment
        return
    bits = (segment.hashes >> (number.bit_length() - 1)) & 1
    for bit in (0, 1):
        yield from _split(2 * number + bit, segment.where(bits == bit))


def _part_name(number: int) -> str:
    return f"{_MANIFEST}/{number}"


def _manifest_place(tree: Frontier) -> bytes:
    return b"manifest/%d/%b" % (tree.size, tree.root)
