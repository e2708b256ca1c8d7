"""The likeness of two grids of local descriptors, after one smooth warp.

A stored grid is int8 (rows, columns, descriptor + 1). Each descriptor has the length 127, and
the last number is the cell's weight, from 0 to 127: how clearly it shows ear.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earmark.anatomy import Floats

_REACH = 3  # cells, within which a descriptor seeks its twin
_TOLERANCES = (2.0, 1.2, 0.8)  # cells, by which a twin may miss the warp, in each round of fitting
_STIFFNESS = np.diag([0.05, 0.1, 0.1, 0.15, 0.15, 0.15]).astype(np.float32)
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
    """

    def __init__(self, grid: bytes, shape: tuple[int, int], *, whole: bool = False) -> None:
        self._shape, self._layout = shape, _layout(shape)
        cells = self._cells([grid])[0].astype(np.float32) / 127
        used = self._layout.chequers | whole
        self._shown = np.flatnonzero(used & (cells[:, -1] > _FAINT))
        self._least = _LEAST_OVERLAP * np.count_nonzero(used)
        self._descriptors, self._weights = cells[self._shown, :-1], cells[self._shown, -1]
        self._anchors = np.flatnonzero(self._layout.anchors[self._shown])

    def likeness(self, grids: Sequence[bytes]) -> Floats:
        """The mean cosine over what both grids show. Little overlap earns little."""
        _, _, cosines, weights = self.correspondences(grids)
        scores: Floats = (cosines * weights).sum(1) / np.maximum(weights.sum(1), self._least)
        return scores

    def correspondences(self, grids: Sequence[bytes]) -> Correspondences:
        others, layout = self._cells(grids), self._layout
        places, (rows, columns) = layout.places[self._shown], self._shape
        warped = places + layout.terms[self._shown] @ self._warps(others)
        # Bilinear sampling.
        inner = warped.clip(0, np.array([columns - 1.001, rows - 1.001], np.float32))
        corner = inner.astype(np.intp)
        across, down = np.moveaxis(inner - corner.astype(np.float32), -1, 0)
        first = corner[..., 1] * columns + corner[..., 0]
        first += np.arange(len(others))[:, None] * rows * columns
        flat, blend = others.reshape(-1, others.shape[2]), np.float32(0)
        for step, share in zip(
            (0, 1, columns, columns + 1),
            ((1 - across) * (1 - down), across * (1 - down), (1 - across) * down, across * down),
            strict=True,
        ):
            blend = blend + flat.take(first + step, axis=0) * share[..., None]
        sampled = np.asarray(blend)
        descriptors = sampled[..., :-1]
        lengths = np.sqrt(np.einsum("nkc,nkc->nk", descriptors, descriptors)) + 1e-3
        cosines = np.einsum("nkc,kc->nk", descriptors, self._descriptors) / lengths
        return Correspondences(places, warped, cosines, sampled[..., -1] / 127 * self._weights)

    def _warps(self, others: NDArray[np.int8]) -> Floats:
        """For each grid, a quadratic displacement, fitted robustly to the anchors' best twins."""
        layout, anchors = self._layout, self._shown[self._anchors]
        descriptors = others[..., :-1].astype(np.float32)
        products = descriptors @ self._descriptors[self._anchors].T  # (grids, cells, anchors)
        near = layout.neighbours[anchors]
        flat = near * len(anchors) + np.arange(len(anchors))[:, None]
        cosines = products.reshape(len(others), -1).take(flat, axis=1) / 127
        best = cosines.argmax(2)
        twins = near[np.arange(len(anchors)), best]
        steps = layout.places[twins] - layout.places[anchors]
        sure = np.take_along_axis(cosines, best[..., None], 2)[..., 0].clip(0) ** 2
        sure *= self._weights[self._anchors]
        terms, warps = layout.terms[anchors], np.zeros((len(others), 6, 2), np.float32)
        for tolerance in _TOLERANCES:
            misses = np.square(terms @ warps - steps).sum(2)
            weighted = terms.T * (sure / (1 + misses / tolerance**2) ** 2)[:, None]
            warps = np.linalg.solve(weighted @ terms + _STIFFNESS, weighted @ steps)
        return warps

    def _cells(self, grids: Sequence[bytes]) -> NDArray[np.int8]:
        rows, columns = self._shape
        return np.frombuffer(b"".join(grids), np.int8).reshape(len(grids), rows * columns, -1)


class _Layout(NamedTuple):
    places: Floats
    terms: Floats  # (cells, 6): 1, x, y, x², xy and y², with x and y from −1 to 1
    chequers: NDArray[np.bool_]
    anchors: NDArray[np.bool_]  # those of them that the warp is fitted to
    neighbours: NDArray[np.intp]


@cache
def _layout(shape: tuple[int, int]) -> _Layout:
    row, column = np.indices(shape).reshape(2, -1)
    places = np.column_stack([column, row]).astype(np.float32)
    x, y = ((places + 0.5) / shape[::-1] * 2 - 1).T
    gaps = np.linalg.norm(places[:, None] - places, axis=2)
    count = np.count_nonzero(gaps < _REACH + 0.2, axis=1).max()
    return _Layout(
        places,
        np.column_stack([x**0, x, y, x * x, x * y, y * y]).astype(np.float32),
        (row + column) % 2 == 0,
        row * column % 2 == 1,
        np.argsort(gaps, axis=1, kind="stable")[:, :count],
    )
