"""A few thousand people of the search index, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from earmark.gallery.sealing import Entry
from earmark.ledger.events import pack, unpack
from earmark.recognition.templates import Rows, Scores, as_rows, inverse_lengths, person_rows
from earmark.subjects import name_key

# SQLite keeps the start of a value in pages that it reshuffles without wiping. The rest goes to
# overflow pages, which it zeroes when they are freed. So the start holds nothing.
_FILLER = bytes(4096)


class Member(NamedTuple):
    name: str  # as first enrolled
    entries: list[Entry]  # none once erased


def leaf_tag(leaf: bytes) -> int:
    """Enough to tell apart two genuine rows that were sealed for one position."""
    return int.from_bytes(leaf[:8])


@dataclass(frozen=True)
class Segment:
    roll: bytes  # the names, one a line; split only when needed
    hashes: NDArray[np.uint64]  # of the names; they decide the segment
    rows: Rows  # each person's mean template
    inverses: Scores  # 1 / the length of each row
    counts: NDArray[np.uint32]
    sources: NDArray[np.uint64]  # (templates, 2): position and leaf tag, grouped by person

    @classmethod
    def of(cls, members: Sequence[Member], hashes: Sequence[int], dimensions: int) -> Self:
        entries = [entry for member in members for entry in member.entries]
        counts = [len(member.entries) for member in members]
        rows = person_rows(as_rows([entry.template for entry in entries], dimensions), counts)
        sources = [(entry.position, leaf_tag(entry.leaf)) for entry in entries]
        return cls(
            "\n".join(member.name for member in members).encode(),
            np.array(hashes, "<u8"),
            rows,
            inverse_lengths(rows).astype("<f4"),
            np.array(counts, "<u4"),
            np.array(sources, "<u8").reshape(-1, 2),
        )

    @classmethod
    def unpack(cls, content: bytes, dimensions: int) -> Self:
        _, roll, hashes, rows, inverses, counts, sources = unpack(content)
        return cls(
            roll,
            np.frombuffer(hashes, "<u8"),
            as_rows([rows], dimensions),
            np.frombuffer(inverses, "<f4"),
            np.frombuffer(counts, "<u4"),
            np.frombuffer(sources, "<u8").reshape(-1, 2),
        )

    def pack(self) -> bytes:
        return pack([_FILLER, self.roll, *(column.tobytes() for column in self._columns)])

    def __len__(self) -> int:
        return len(self.rows)

    def names(self) -> list[str]:
        return self.roll.decode().splitlines()

    @cached_property
    def places(self) -> dict[str, int]:
        """Each person's row, by name key."""
        return {key: row for row, key in enumerate(name_key(self.roll.decode()).splitlines())}

    def sources_of(self, row: int) -> list[list[int]]:
        start = int(self.counts[:row].sum())
        sources: list[list[int]] = self.sources[start : start + self.counts[row]].tolist()
        return sources

    def where(self, chosen: NDArray[np.bool_]) -> "Segment":
        roll = b"\n".join(compress(self.roll.split(b"\n"), chosen.tolist()))
        *people, sources = self._columns
        return Segment(
            roll, *[*(part[chosen] for part in people), sources[chosen.repeat(self.counts)]]
        )

    def joined(self, other: "Segment") -> "Segment":
        columns = map(np.concatenate, zip(self._columns, other._columns, strict=True))
        return Segment(b"\n".join(filter(None, (self.roll, other.roll))), *columns)

    @property
    def _columns(self) -> list[np.ndarray]:
        return [self.hashes, self.rows, self.inverses, self.counts, self.sources]
