"""The RFC 6962 Merkle tree. Functions take leaf hashes, and a failed check raises."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Self

from earmark.errors import IntegrityError

HASH_BYTES = 32
EMPTY_ROOT = sha256().digest()


def leaf_hash(entry: bytes) -> bytes:
    return sha256(b"\x00" + entry).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


@dataclass(frozen=True)
class Frontier:
    """All that appending needs of a tree: one perfect subtree's root per set bit of its size."""

    size: int = 0
    peaks: tuple[bytes, ...] = ()  # largest subtree first

    def extended(self, leaves: Sequence[bytes]) -> Frontier:
        peaks = list(self.peaks)
        for size, node in enumerate(leaves, self.size):
            # As in binary addition, each trailing 1 carries: two equal subtrees become one.
            while size & 1:
                node = node_hash(peaks.pop(), node)
                size >>= 1
            peaks.append(node)
        return Frontier(self.size + len(leaves), tuple(peaks))

    def to_json(self) -> list[Any]:
        return [self.size, *(peak.hex() for peak in self.peaks)]

    @classmethod
    def from_json(cls, saved: list[Any]) -> Self:
        return cls(saved[0], tuple(map(bytes.fromhex, saved[1:])))

    @property
    def root(self) -> bytes:
        *larger, node = self.peaks or (EMPTY_ROOT,)
        for peak in reversed(larger):
            node = node_hash(peak, node)
        return node


def tree_root(leaves: Sequence[bytes]) -> bytes:
    return Frontier().extended(leaves).root


class Tree:
    """Every node, for proving inclusion. A level is one string of hashes, to stay small."""

    def __init__(self, leaves: Sequence[bytes]) -> None:
        self.size, self._levels, level = len(leaves), [], b"".join(leaves)
        while len(level) > HASH_BYTES:
            self._levels.append(level)
            paired = len(level) & -64
            parents = [
                sha256(b"\x01" + level[at : at + 64]).digest() for at in range(0, paired, 64)
            ]
            level = b"".join(parents) + level[paired:]  # a node without a sibling moves up as it is
        self.root = level or EMPTY_ROOT

    def proof(self, index: int) -> list[bytes]:
        if not 0 <= index < self.size:
            raise ValueError(f"a tree of {self.size} leaves has no leaf {index}")
        return [
            sibling
            for height, level in enumerate(self._levels)
            if (sibling := level[(at := (index >> height ^ 1) * HASH_BYTES) : at + HASH_BYTES])
        ]


def verify_inclusion(
    leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes
) -> None:
    if not 0 <= index < size:
        raise IntegrityError(f"a tree of {size} leaves has no leaf {index}")
    # A path has a sibling at each level until it meets the last leaf's, and then only left ones.
    below = (index ^ size - 1).bit_length()
    _check_shape([leaf, *proof], 1 + below + (index >> below).bit_count())
    node, on_left = leaf, index | -1 << below
    for sibling in proof:
        node = sha256(b"\x01" + (sibling + node if on_left & 1 else node + sibling)).digest()
        on_left >>= 1
    if node != root:
        raise IntegrityError("the inclusion proof does not lead to the root")


def consistency_proof(old: Frontier, added: Sequence[bytes]) -> list[bytes]:
    """Needs no old leaf: each left sibling is an old peak, and each right one is all new."""
    if old.size == 0:
        raise ValueError("every tree extends the empty one")
    if not added:
        return []
    level, index = _last_peak(old.size)
    *peaks, last = old.peaks
    path = [
        peaks.pop() if on_left else tree_root(added[start - old.size : start - old.size + width])
        for (start, width), on_left in _siblings(level, index, old.size + len(added))
    ]
    return [last, *path] if index else path


def _last_peak(size: int) -> tuple[int, int]:
    """The level and index of a tree's smallest perfect subtree."""
    level = (size & -size).bit_length() - 1
    return level, (size >> level) - 1


def _siblings(level: int, index: int, size: int) -> list[tuple[tuple[int, int], bool]]:
    """From a node up to the root: each sibling's first leaf and width, and if it is on the left."""
    siblings = []
    while 1 << level < size:
        start = (index ^ 1) << level
        if start < size:
            siblings.append(((start, 1 << level), bool(index & 1)))
        level, index = level + 1, index >> 1
    return siblings


def _check_shape(hashes: Sequence[bytes], length: int) -> None:
    if len(hashes) != length or {*map(len, hashes)} - {HASH_BYTES}:
        raise IntegrityError("the proof has the wrong shape for the tree's size")
