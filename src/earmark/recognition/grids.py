"""The likeness of two grids of local descriptors, after one smooth warp.

A stored grid is int8 (rows, columns, descriptor + 1). Each descriptor has the length 127, and
the last number is the cell's weight, from 0 to 127: how clearly it shows ear.
"""

from collections.abc import Sequence
from functools import cache
from math import gcd
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earmark.anatomy import Floats

_REACH = 3  # cells, within which a descriptor seeks its twin
_TOLERANCES = (2.0, 1.2, 0.8)  # cells, by which a twin may miss the warp, in each round of fitting
_STIFFNESS = np.diag([0.05, 0.1, 0.1, 0.15, 0.15, 0.15]).astype(np.float32)
_CHOICES = 64  # more than the cells within that reach
_RUN = 4  # cells that share one matrix product
_SAMPLES_AT_ONCE = 600  # whose corners stay in the processor's cache
_FAINT = 0.1  # a cell with less weight is left out
_LEAST_OVERLAP = 0.12  # of the cells: below about this, likeness fades to nothing


def pack_grid(cells: Floats) -> bytes:
    """From unit descriptors, each followed by a weight from 0 to 1."""
    return np.rint(cells * 127).astype(np.int8).tobytes()


def cell_weights(grid: bytes, shape: tuple[int, int]) -> Floats:
    return np.frombuffer(grid, np.int8).reshape(*shape, -1)[..., -1] / 127


class Correspondences(NamedTuple):
    """Of a probe's cells, in each of several grids. Places are (column, row)."""

    places: Floats  # (cells, 2)
    warped: Floats  # (grids, cells, 2)
    cosines: Floats  # (grids, cells)
    weights: Floats


class ProbeGrid:
    """A grid laid out once, to be matched with many.

    Neighbouring cells say much the same, so only every other one is used, unless it is `whole`.
    No sum that rounds spans several grids, so a score is the same in any batch.
    """

    def __init__(self, grid: bytes, shape: tuple[int, int], *, whole: bool = False) -> None:
        self._shape, layout = shape, _layout(shape)
        cells = _cells([grid], shape)[:, 0]
        used = layout.chequers | whole
        shown = used & (cells[:, -1] > 127 * _FAINT)
        self._least = _LEAST_OVERLAP * np.count_nonzero(used)
        self._cells = cells[shown] / 127
        self._places, self._terms = layout.places[shown], layout.terms[shown]
        self._anchors = _Anchors(cells, np.flatnonzero(shown & layout.anchors), layout)

    def likeness(self, grids: Sequence[bytes]) -> Floats:
        """The mean cosine over what both grids show. Little overlap earns little."""
        _, _, cosines, weights = self.correspondences(grids)
        scores: Floats = (cosines * weights).sum(1) / np.maximum(weights.sum(1), self._least)
        return scores

    def correspondences(self, grids: Sequence[bytes]) -> Correspondences:
        others = _cells(grids, self._shape)
        warped = self._places.T + self._anchors.warps(others) @ self._terms.T
        sampled = _sampled(others, warped.swapaxes(0, 1), self._shape)
        descriptors = sampled[..., :-1]
        lengths = np.sqrt(np.vecdot(descriptors, descriptors)) + 1e-3
        cosines = np.vecdot(descriptors, self._cells[:, :-1]) / lengths
        weights = sampled[..., -1] * (self._cells[:, -1] / 127)
        return Correspondences(self._places, warped.mT, cosines, weights)


class _Anchors:
    """The cells of a probe that seek their twins in other grids."""

    def __init__(self, cells: Floats, anchors: NDArray[np.intp], layout: _Layout) -> None:
        self._weights, self._terms = cells[anchors, -1] / 127, layout.terms[anchors]
        self._squares = (self._terms[:, :, None] * self._terms[:, None]).reshape(-1, 36)
        self._steps, self._first_steps = layout.steps, anchors * layout.neighbours.shape[1]
        # Each run of a few cells is multiplied only with the anchors that may choose one of them.
        run = gcd(_RUN, len(cells))
        runs, within = np.divmod(layout.neighbours[anchors].T, run)  # (choices, anchors)
        wanted, each = np.zeros((len(cells) // run, len(anchors)), bool), np.arange(len(anchors))
        wanted[runs, each] = True
        slots = wanted.cumsum(1) - 1
        width = slots.max(initial=0) + 1
        self._seekers = np.zeros((len(wanted), width, cells.shape[1] - 1), np.float32)
        holders, held = np.nonzero(wanted)
        self._seekers[holders, slots[wanted]] = (_CHOICES * cells[anchors, :-1])[held]
        self._rows = (runs * width + slots[runs, each]) * run + within

    def warps(self, others: Floats) -> Floats:
        """For each grid, a quadratic displacement, fitted robustly: (grids, 2, terms)."""
        steps, cosines = self._twins(others)
        sure = np.square(np.maximum(cosines, 0)) * self._weights
        warps = np.zeros((len(sure), 2, 6), np.float32)
        for tolerance in _TOLERANCES:
            across, down = np.square(warps @ self._terms.T - steps).swapaxes(0, 1)
            trust = sure / np.square(1 + (across + down) / tolerance**2)
            normal = np.vecmat(trust, self._squares).reshape(-1, 6, 6) + _STIFFNESS
            warps = np.linalg.solve(normal, ((trust[:, None] * steps) @ self._terms).mT).mT.copy()
        return warps

    def _twins(self, others: Floats) -> tuple[Floats, Floats]:
        """The step to each anchor's best twin, as (grids, 2, anchors), and their cosine."""
        _, count, depth = others.shape
        products = self._seekers @ others.reshape(len(self._seekers), -1, depth)[..., :-1].mT
        choices = products.reshape(-1, count).take(self._rows, 0)
        # Products are whole multiples of _CHOICES, so their low bits can say which one won. That
        # is much quicker than `argmax`. The nearer of two equals wins.
        choices -= np.arange(len(choices), dtype=np.float32)[:, None, None]
        best = choices.max(0).T.copy()
        choice = -best.astype(np.intp) % _CHOICES
        steps = self._steps.take(self._first_steps + choice, 1).swapaxes(0, 1).copy()
        return steps, best / (_CHOICES * 127**2)


def _cells(grids: Sequence[bytes], shape: tuple[int, int]) -> Floats:
    """(cells, grids, descriptor + 1), with the values that are stored."""
    stored = np.frombuffer(b"".join(grids), np.int8).reshape(len(grids), shape[0] * shape[1], -1)
    return stored.swapaxes(0, 1).astype(np.float32, order="C")


def _sampled(cells: Floats, places: Floats, shape: tuple[int, int]) -> Floats:
    """Bilinearly, at places that are (2, grids, any number)."""
    (rows, columns), (_, count, depth) = shape, cells.shape
    inner = places.clip(0, np.array([columns - 1.001, rows - 1.001], np.float32)[:, None, None])
    corner = np.floor(inner)
    right, bottom = inner - corner
    left, top = 1 - right, 1 - bottom
    shares = np.stack([left * top, right * top, left * bottom, right * bottom], -1)
    first = (corner[1] * columns + corner[0]).astype(np.intp) * count + np.arange(count)[:, None]
    corners = np.stack([first + step * count for step in (0, 1, columns, columns + 1)], -1)
    flat, sampled = cells.reshape(-1, depth), np.empty((*first.shape, depth), np.float32)
    step = max(_SAMPLES_AT_ONCE // max(first.shape[1], 1), 1)
    for some in (slice(start, start + step) for start in range(0, count, step)):
        np.vecmat(shares[some], flat.take(corners[some], 0), out=sampled[some])
    return sampled


class _Layout(NamedTuple):
    places: Floats
    terms: Floats  # (cells, 6): 1, x, y, x², xy and y², with x and y from −1 to 1
    chequers: NDArray[np.bool_]
    anchors: NDArray[np.bool_]  # those of them that the warp is fitted to
    neighbours: NDArray[np.intp]  # (cells, choices), nearest first
    steps: Floats  # to each of those: (2, cells × choices)


@cache
def _layout(shape: tuple[int, int]) -> _Layout:
    row, column = np.indices(shape).reshape(2, -1)
    places = np.column_stack([column, row]).astype(np.float32)
    x, y = ((places + 0.5) / shape[::-1] * 2 - 1).T
    # Squared, in 16 bits, which NumPy sorts by radix. Every process that matches pays for this.
    gaps = sum(np.subtract.outer(own, own, dtype=np.int16) ** 2 for own in (row, column))
    count = np.count_nonzero(gaps < (_REACH + 0.2) ** 2, axis=1).max()
    neighbours = np.argsort(gaps, axis=1, kind="stable")[:, :count]
    return _Layout(
        places,
        np.column_stack([x**0, x, y, x * x, x * y, y * y]).astype(np.float32),
        (row + column) % 2 == 0,
        row * column % 2 == 1,
        neighbours,
        (places[neighbours] - places[:, None]).reshape(-1, 2).T.copy(),
    )
