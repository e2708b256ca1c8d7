"""A few thousand people of the search index, as columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import chain, compress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from earmark.gallery.index.signs import Plane, sign_planes
from earmark.ledger.events import pack, unpack
from earmark.recognition.templates import Rows, Scores, as_rows, inverse_lengths, person_rows
from earmark.subjects import loose_key

NEVER = date.max.toordinal()
# SQLite keeps the start of a value in pages that it reshuffles without wiping. The rest goes to
# overflow pages, which it zeroes when they are freed. So the start holds nothing.
_FILLER = bytes(4096)
_BLOCK = 2048
_PERSON = np.dtype(
    [
        ("hash", "<u8"),  # of the subject; it decides the segment
        ("expires", "<u4"),  # the last day's ordinal
        ("photos", "<u4"),
        ("rows", "<u4"),
        ("events", "<u4"),
    ]
)

Source = tuple[int, int]  # an event's position and leaf tag


class Member(NamedTuple):
    """What the index keeps of a person."""

    subject: str
    name: str
    expires: int
    sides: Sequence[Sequence[bytes]]  # the vectors of each
    sources: Sequence[Source]


def leaf_tag(leaf: bytes) -> int:
    """Enough to tell apart two genuine rows that were sealed for one position."""
    return int.from_bytes(leaf[:8])


class Roll:
    """Names, each ended by a line break, which are decoded only when asked for."""

    def __init__(self, content: bytes) -> None:
        self.content = content

    @classmethod
    def of(cls, names: Sequence[str]) -> Self:
        return cls("\n".join([*names, ""]).encode())

    def __getitem__(self, row: int) -> str:
        return self.content[self._starts[row] : self._starts[row + 1] - 1].decode()

    def __add__(self, other: Roll) -> Roll:
        return Roll(self.content + other.content)

    def all(self) -> list[str]:
        return self.content.decode().split("\n")[:-1]

    def where(self, chosen: NDArray[np.bool_]) -> Roll:
        return Roll(b"\n".join([*compress(self.content.split(b"\n"), chosen.tolist()), b""]))

    def containing(self, loose: str) -> NDArray[np.bool_]:
        return np.array([loose in key for key in self._loose.split("\n")[:-1]], bool)

    @cached_property
    def _loose(self) -> str:
        return "\n".join([*(name and loose_key(name) for name in self.all()), ""])

    @cached_property
    def _starts(self) -> NDArray[np.int32]:
        breaks = np.frombuffer(b"\n" + self.content, np.uint8) == ord("\n")
        return np.flatnonzero(breaks).astype(np.int32)


@dataclass(frozen=True)
class Searchable:
    rows: Rows
    inverses: Scores
    owners: NDArray[np.int32]  # each row's place in `subjects`
    subjects: Roll

    @cached_property
    def signs(self) -> Plane:
        return sign_planes(self.rows)


@dataclass(frozen=True)
class Segment:
    subjects: Roll
    names: Roll
    people: NDArray[np.void]
    rows: Rows  # the mean template of each side of each person
    inverses: Scores  # 1 / the length of each row
    sources: NDArray[np.uint64]  # (events, 2), grouped by person
    _searchable: dict[int, Searchable] = field(default_factory=dict, init=False)  # by day

    @classmethod
    def of(cls, members: Sequence[Member], hashes: Sequence[int], dimensions: int) -> Self:
        sides = [side for member in members for side in member.sides]
        # In blocks, as a mean is taken in floats, which are four times as large.
        blocks = (sides[start : start + _BLOCK] for start in range(0, len(sides) + 1, _BLOCK))
        rows = np.concatenate([_means(block, dimensions) for block in blocks])
        people = [
            (digest, own.expires, sum(map(len, own.sides)), len(own.sides), len(own.sources))
            for own, digest in zip(members, hashes, strict=True)
        ]
        sources = [source for member in members for source in member.sources]
        return cls(
            Roll.of([member.subject for member in members]),
            Roll.of([member.name for member in members]),
            np.array(people, _PERSON),
            rows,
            inverse_lengths(rows).astype("<f4"),
            np.array(sources, "<u8").reshape(-1, 2),
        )

    @classmethod
    def unpack(cls, content: bytes, dimensions: int) -> Self:
        _, subjects, names, people, rows, inverses, sources = unpack(content)
        return cls(
            Roll(subjects),
            Roll(names),
            np.frombuffer(people, _PERSON),
            as_rows([rows], dimensions),
            np.frombuffer(inverses, "<f4"),
            np.frombuffer(sources, "<u8").reshape(-1, 2),
        )

    def pack(self) -> bytes:
        columns = (column.tobytes() for column in self._columns)
        return pack([_FILLER, self.subjects.content, self.names.content, *columns])

    def __len__(self) -> int:
        return len(self.people)

    def rows_with_events(self, positions: Collection[int]) -> list[int]:
        """The people whom any of these events is about."""
        events = np.flatnonzero(np.isin(self.sources[:, 0], np.fromiter(positions, np.uint64)))
        rows = np.searchsorted(np.cumsum(self.people["events"]), events, "right")
        return list(set(rows.tolist()))

    def sources_of(self, row: int) -> list[Source]:
        start, stop = self._first_sources[row : row + 2]
        return list(map(tuple, self.sources[start:stop].tolist()))

    def recognisable(self, today: int) -> NDArray[np.bool_]:
        chosen: NDArray[np.bool_] = (self.people["expires"] >= today) & (self.people["rows"] > 0)
        return chosen

    def searchable(self, today: int) -> Searchable:
        """The rows of those who have not expired."""
        if (found := self._searchable.get(today)) is None:
            owners = np.arange(len(self), dtype=np.int32).repeat(self.people["rows"])
            live = self.recognisable(today)[owners]
            kept = slice(None) if live.all() else live  # a slice copies nothing
            found = Searchable(self.rows[kept], self.inverses[kept], owners[kept], self.subjects)
            self._searchable.clear()
            self._searchable[today] = found
        return found

    def where(self, chosen: NDArray[np.bool_]) -> Segment:
        rows, events = (chosen.repeat(self.people[count]) for count in ("rows", "events"))
        return Segment(
            self.subjects.where(chosen),
            self.names.where(chosen),
            self.people[chosen],
            self.rows[rows],
            self.inverses[rows],
            self.sources[events],
        )

    def joined(self, other: Segment) -> Segment:
        columns = map(np.concatenate, zip(self._columns, other._columns, strict=True))
        return Segment(self.subjects + other.subjects, self.names + other.names, *columns)

    @cached_property
    def _first_sources(self) -> NDArray[np.int32]:
        return np.cumulative_sum(self.people["events"], dtype=np.int32, include_initial=True)

    @property
    def _columns(self) -> list[np.ndarray]:
        return [self.people, self.rows, self.inverses, self.sources]


def _means(sides: Sequence[Sequence[bytes]], dimensions: int) -> Rows:
    return person_rows(as_rows(list(chain.from_iterable(sides)), dimensions), list(map(len, sides)))
