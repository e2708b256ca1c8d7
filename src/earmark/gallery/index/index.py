"""Segments of people, under a sealed manifest that is bound to the log's root.

Segments are the leaves of a binary trie over a keyed hash of the subject's loose spelling, numbered
as in a heap. So a person, and anyone spelt nearly alike, is found or changed by opening one
segment, and a full segment splits in two.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import NamedTuple, Self

import numpy as np

from earmark.errors import IntegrityError
from earmark.gallery.index.screen import Screen
from earmark.gallery.index.segments import NEVER, Member, Searchable, Segment, Source
from earmark.gallery.storage.sealing import NONCE_BYTES, Sealer
from earmark.gallery.storage.store import Store
from earmark.ledger.events import Policy, later_format
from earmark.ledger.merkle import Frontier
from earmark.subjects import loose_key

SEGMENT_PEOPLE = 4096  # and as many rows, which is about 1 MB
SCREENED_PEOPLE = 100_000  # with fewer, scoring every row is nearly as quick
_SCREENED_DIMENSIONS = 128
# Raise it when the layout or `loose_key` changes. An earlier index is then made anew from the log.
VERSION = 2
_MANIFEST = "index"
_HASH_BITS = 64


class OutdatedIndex(IntegrityError):
    """A genuine index that an earlier release made."""


class Listing(NamedTuple):
    nonce: str  # tells this version of a segment from every other
    people: int
    recognisable: int  # those with a template, until the first of them expires
    first_expiry: int
    most_rows: int  # of one person


class Found(NamedTuple):
    """A person's place in the index."""

    subject: str
    segment: Segment
    row: int

    @property
    def sources(self) -> list[Source]:
        return self.segment.sources_of(self.row)


@dataclass(frozen=True)
class Manifest:
    policy: Policy
    dimensions: int
    hash_key: str
    segments: dict[int, Listing]
    version: int = VERSION


class Index:
    """The people at one checkpoint. Whatever it returns has been authenticated."""

    def __init__(self, store: Store, sealer: Sealer, manifest: Manifest) -> None:
        self._store, self._sealer, self.manifest = store, sealer, manifest
        self.people = sum(listing.people for listing in manifest.segments.values())
        self.most_rows = max((own.most_rows for own in manifest.segments.values()), default=0)
        self._hash_key = bytes.fromhex(manifest.hash_key)
        self._held: dict[Listing, Segment] = {}
        self._holding = False
        self._screens: dict[int, Screen] = {}  # by day

    @classmethod
    def empty(cls, store: Store, sealer: Sealer, policy: Policy, dimensions: int) -> Self:
        return cls(store, sealer, Manifest(policy, dimensions, secrets.token_hex(16), {}))

    @classmethod
    def open(cls, store: Store, sealer: Sealer, tree: Frontier) -> Self:
        if (content := sealer.unseal(store.part(_MANIFEST), _manifest_place(tree))) is None:
            raise IntegrityError("the search index is damaged or out of date")
        saved = json.loads(content)
        if (version := saved.get("version", 1)) != VERSION:
            outdated = OutdatedIndex("the search index is an earlier release's")
            raise later_format("the gallery") if version > VERSION else outdated
        saved["policy"] = Policy(**saved["policy"])
        saved["segments"] = {
            int(number): Listing(*rest) for number, rest in saved["segments"].items()
        }
        return cls(store, sealer, Manifest(**saved))

    def inherit(self, earlier: Index) -> None:
        """Take over the unchanged segments that an earlier index has in memory."""
        kept = earlier._held.copy()  # another thread may be adding to it
        self._held = {own: kept[own] for own in self.manifest.segments.values() if own in kept}
        self._holding = earlier._holding

    @property
    def resident(self) -> bool:
        """Whether a scan needs nothing from the store."""
        return len(self._held) == len(self.manifest.segments)

    @property
    def part_names(self) -> set[str]:
        return {_MANIFEST, *map(_part_name, self.manifest.segments)}

    def recognisable(self, today: int) -> int:
        """How many people have a template and have not expired."""
        return sum(
            listing.recognisable
            if today <= listing.first_expiry
            else int(self._segment(number).recognisable(today).sum())
            for number, listing in self.manifest.segments.items()
        )

    def scan(self) -> Iterator[Segment]:
        """The first scan streams, so a one-shot command stays small. Later ones keep the rows."""
        yield from filter(None, map(self._segment, self.manifest.segments))
        self._holding = True

    def searchable(self, today: int) -> Iterator[Searchable]:
        """The rows of those who have not expired."""
        return filter(lambda own: len(own.rows), (own.searchable(today) for own in self.scan()))

    def screen(self, today: int) -> Screen | None:
        """None unless the gallery is large and in memory, and its rows have signs enough."""
        if (screen := self._screens.get(today)) is None:
            large = self.recognisable(today) >= SCREENED_PEOPLE
            if large and self.resident and self.manifest.dimensions >= _SCREENED_DIMENSIONS:
                screen = Screen(list(self.searchable(today)))
                self._screens = {today: screen}
        return screen

    def alike(self, names: Collection[str]) -> Iterator[tuple[str, Found]]:
        """Each name with each person whose subject is the same but for case, accents and such."""
        for number, hashes in self._routes(names if self.people else ()).items():
            segment, asked = self._segment(number), defaultdict(list)
            for name, digest in hashes.items():
                asked[digest].append(name)
            stored, wanted = segment.people["hash"], np.array(sorted(asked), np.uint64)
            nearest = wanted.take(wanted.searchsorted(stored), mode="clip")
            for row in np.flatnonzero(stored == nearest).tolist():
                found = Found(segment.subjects[row], segment, row)
                yield from ((name, found) for name in asked[int(stored[row])])

    def changes(
        self, gone: Collection[str], members: Sequence[Member], policy: Policy, tree: Frontier
    ) -> dict[str, bytes | None]:
        """The parts to write so that these members replace those subjects, at a new root."""
        listings, gone = dict(self.manifest.segments), set(gone)
        coming = {member.subject: member for member in members}
        parts: dict[str, bytes | None] = {}
        for number, hashes in self._routes([*gone, *coming]).items():
            old = self._segment(number)
            kept = np.array([subject not in gone for subject in old.subjects.all()], bool)
            staying = [subject for subject in hashes if subject in coming]
            new = Segment.of(
                [coming[subject] for subject in staying],
                [hashes[subject] for subject in staying],
                self.manifest.dimensions,
            )
            if listings.pop(number, None):
                parts[_part_name(number)] = None
            for child, segment in _split(number, old.where(kept).joined(new)):
                name = _part_name(child)
                sealed = parts[name] = self._sealer.seal(segment.pack(), name.encode())
                listings[child] = _listing(segment, sealed)
        manifest = json.dumps(
            replace(self.manifest, policy=policy, segments=listings), default=vars
        )
        return parts | {_MANIFEST: self._sealer.seal(manifest.encode(), _manifest_place(tree))}

    def _segment(self, number: int) -> Segment:
        if (listing := self.manifest.segments.get(number)) is None:
            return Segment.of([], [], self.manifest.dimensions)
        if (segment := self._held.get(listing)) is None:
            sealed = self._store.part(_part_name(number))
            content = self._sealer.unseal(sealed, _part_name(number).encode())
            if content is None or sealed[:NONCE_BYTES].hex() != listing.nonce:
                raise IntegrityError(f"segment {number} of the search index is damaged")
            segment = Segment.unpack(content, self.manifest.dimensions)
            if self._holding:
                self._held[listing] = segment
        return segment

    def _routes(self, names: Iterable[str]) -> dict[int, dict[str, int]]:
        """By segment, the hash of each name that belongs there."""
        routes: dict[int, dict[str, int]] = defaultdict(dict)
        for name in names:
            digest = self._hash(name)
            routes[self._route(digest)][name] = digest
        return routes

    def _route(self, digest: int) -> int:
        number, segments = 1, self.manifest.segments
        while segments and number not in segments:
            number, digest = 2 * number + (digest & 1), digest >> 1
        return number

    def _hash(self, name: str) -> int:
        # Keyed, so that watching which segment changes says nothing about a name.
        keyed = blake2b(loose_key(name).encode(), digest_size=_HASH_BITS // 8, key=self._hash_key)
        return int.from_bytes(keyed.digest())


def _listing(segment: Segment, sealed: bytes) -> Listing:
    return Listing(
        sealed[:NONCE_BYTES].hex(),
        len(segment),
        int(segment.recognisable(0).sum()),
        int(segment.people["expires"].min(initial=NEVER)),
        int(segment.people["rows"].max(initial=0)),
    )


def _split(number: int, segment: Segment) -> Iterator[tuple[int, Segment]]:
    hashes = segment.people["hash"]
    if max(len(segment), len(segment.rows)) <= SEGMENT_PEOPLE or (hashes == hashes[0]).all():
        yield number, segment
        return
    bits = (hashes >> (number.bit_length() - 1)) & 1
    for bit in (0, 1):
        yield from _split(2 * number + bit, segment.where(bits == bit))


def _part_name(number: int) -> str:
    return f"{_MANIFEST}/{number}"


def _manifest_place(tree: Frontier) -> bytes:
    return b"manifest/%d/%b" % (tree.size, tree.root)
