"""Templates as they are stored and compared: one signed byte a dimension.

Integer products are exact, so a score is the same on any processor and in any batch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numkong
import numpy as np
from numpy.typing import ArrayLike, NDArray

from earmark.anatomy import Side
from earmark.errors import InputError

Rows = NDArray[np.int8]
Scores = NDArray[np.float32]

# Above this cosine two templates come from one picture, perhaps saved twice in different ways.
_SAME_PICTURE = 0.999


class Template(NamedTuple):
    """What is kept of one photo for matching."""

    vector: Rows  # (dimensions,)
    grid: bytes = b""  # local descriptors, if the model makes them
    side: Side | None = None  # which of the person's ears, if the model tells
    flaw: float = 0  # of a probe; it is not stored
    softness: float = 0  # likewise: a flaw that counts only in naming someone


def side_means(templates: Sequence[Template]) -> Rows:
    """One person's rows in a shortlist's index: the mean direction of each side's vectors."""
    sides: dict[Side | None, list[Rows]] = {}
    for template in templates:
        sides.setdefault(template.side, []).append(template.vector)
    rows = np.array([vector for own in sides.values() for vector in own])
    return person_rows(rows, [len(own) for own in sides.values()])


def checked_templates(array: ArrayLike, dimensions: int) -> Rows:
    """A caller's templates, of any length, in their stored form."""
    try:
        templates = np.atleast_2d(np.asarray(array, np.float32))
    except (TypeError, ValueError) as error:
        raise InputError(f"templates must be an array of numbers ({error})") from error
    if templates.ndim != 2 or templates.shape[1] != dimensions:
        raise InputError(f"templates must have the shape (n, {dimensions}), not {templates.shape}")
    if len(bad := np.flatnonzero(~np.isfinite(templates).all(axis=1) | ~templates.any(axis=1))):
        raise InputError(f"template {bad[0]} is all zero, or holds NaN or infinity")
    return quantise(templates)


def quantise(templates: NDArray[np.floating]) -> Rows:
    # Only the direction matters, so each row uses the full range and its scale is not kept.
    peaks = np.abs(templates).max(axis=1, keepdims=True)
    rows: Rows = np.rint(templates / np.where(peaks, peaks, 1) * 127).astype(np.int8, order="C")
    return rows


def as_rows(stored: Sequence[bytes | memoryview], dimensions: int) -> Rows:
    return np.frombuffer(b"".join(stored), np.int8).reshape(-1, dimensions)


def inverse_lengths(rows: Rows) -> Scores:
    squares = np.asarray(numkong.dot(rows, rows) if len(rows) else [])
    inverses: Scores = 1 / np.sqrt(np.maximum(squares, 1), dtype=np.float32)
    return inverses


def person_rows(rows: Rows, counts: Sequence[int]) -> Rows:
    """Each person's mean direction, from templates that are grouped by person."""
    if len(rows) == len(counts):
        return rows
    starts = np.cumsum([0, *counts[:-1]])
    return quantise(np.add.reduceat(rows * inverse_lengths(rows)[:, None], starts))


class Probes:
    """Templates laid out once for the kernel, to be scored against many blocks of rows."""

    def __init__(self, rows: Rows) -> None:
        self.count, self.inverses = len(rows), inverse_lengths(rows)
        self.rows, self._packed = rows, numkong.dots_pack(rows)

    def cosines(self, rows: Rows) -> Scores:
        """Shaped (rows, probes)."""
        return self.in_blocks([rows], inverse_lengths(rows))

    def in_blocks(self, blocks: Sequence[Rows], inverses: Scores) -> Scores:
        """The cosines of all the blocks' rows, given 1 / the length of each."""
        if self.count == 1:  # the packed kernel would pad it to a whole tile
            parts = [numkong.cdist(rows, self.rows, "dot", out_dtype="float32") for rows in blocks]
        else:
            parts = [numkong.dots_packed(rows, self._packed) for rows in blocks]
        scores: Scores = np.concatenate(list(map(np.asarray, parts)), dtype=np.float32)
        scores *= inverses[:, None]
        scores *= self.inverses
        return scores


def novel(rows: Rows, known: int) -> list[bool]:
    """For each of a person's templates after the first `known`, whether none before it is alike."""
    alike = Probes(rows).cosines(rows[known:]) >= _SAME_PICTURE
    return [not row[:place].any() for place, row in enumerate(alike, known)]
