"""An ear's surface, with the skin around it, from the signed distance to its solid."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline, RBFInterpolator
from skimage.measure import marching_cubes

from earmark.anatomy import Floats
from earmark.rendering.ears import PLACES, Shape
from earmark.rendering.mesh import HALF_LENGTH, PATCH, Indices, ear_coordinates, load_model, on_head
from earmark.rendering.noise import ramp

_VOXEL = 0.085  # centimetres
_HEIGHTS = np.arange(5.3, 10.2, _VOXEL, dtype=np.float32)
_ACROSS, _DOWN = (np.arange(low, high, _VOXEL / HALF_LENGTH) for low, high in PATCH.T)
_PLACES = np.stack(np.meshgrid(_ACROSS, _DOWN, indexing="ij"), -1).reshape(-1, 2)
_RIM = 4  # the first of the helix's points that is on the outline


class Pinna(NamedTuple):
    """On the left side of the average head."""

    vertices: Floats
    rest: Floats  # the same points of the average ear
    triangles: Indices
    ear: Floats  # from 0 on the head to 1 on the ear
    shown: Indices  # the ear's vertices that can be seen from the side
    border: Indices


def pinna(shape: Shape) -> Pinna:
    distances, ear = _solid(shape)
    grid = (len(_ACROSS), len(_DOWN), len(_HEIGHTS))
    cells, triangles, *_ = marching_cubes(distances.reshape(grid), 0, allow_degenerate=False)
    places = PATCH[0] + cells[:, :2] * (_VOXEL / HALF_LENGTH)
    points = np.column_stack([places, _HEIGHTS[0] + cells[:, 2] * _VOXEL])
    on_ear = ndimage.map_coordinates(ear.reshape(grid), cells.T, order=1, mode="nearest")
    column = np.ravel_multi_index(tuple(cells[:, :2].round().astype(int).T), grid[:2])
    top = len(_HEIGHTS) - (distances[:, ::-1] < 0).argmax(1)
    own = np.concatenate([part[:, :3] for part in shape])
    back = RBFInterpolator(own[:, :2], PLACES - own, smoothing=0.01)(_PLACES)[column]
    return Pinna(
        on_head(points),
        on_head(points + back * on_ear[:, None]),
        triangles,
        on_ear,
        np.flatnonzero((cells[:, 2] > top[column] - 2) & (on_ear > 0.8)),
        np.flatnonzero(((cells[:, :2] == 0) | (cells[:, :2] == np.subtract(grid[:2], 1))).any(1)),
    )


def _solid(shape: Shape) -> tuple[Floats, Floats]:
    """As (places, heights): the distance outside the skin, and how far that is the ear's."""
    helix, lobe, concha, relief = shape
    rim = np.column_stack([helix[:, :2], helix[:, 2] - helix[:, 4], np.full(len(helix), 0.19)])
    rim = np.concatenate([rim[_RIM - 1 :], lobe])
    known = np.concatenate([rim[:, :3], relief])
    top = _columns(RBFInterpolator(known[:, :2], known[:, 2], smoothing=1e-4)(_PLACES))
    outside, _, thickness = _from_curve(rim, closed=True)
    beyond, floor, overhang, rounding = _from_curve(concha, closed=True)
    aside, crest, width, rise = _from_curve(helix, closed=False)
    # The scapha is a groove within the helix, and the concha's rim is a ridge.
    groove = np.exp(-(((aside + width + 0.06) / 0.22) ** 2)) * ramp(beyond, 0.15, 0.6)
    top += 0.07 * np.exp(-(((beyond - 0.15) / 0.25) ** 2)) - 0.17 * groove * ramp(rise, 0, 0.15)
    depth, head = top - _HEIGHTS, _HEIGHTS - _scalp()

    plate = np.hypot(outside.clip(0), depth - thickness) - thickness
    cup = np.maximum(beyond - 0.75 + 0.15 * depth, 0.15 - depth)
    hollow = beyond - overhang * ramp(depth, 0.15, 0.7)
    hollow = -_union(-hollow, _HEIGHTS - floor, 0.8)
    gap = _columns(np.linalg.norm(_PLACES - concha[11, :2] - (0.05, 0), axis=1) * HALF_LENGTH)
    canal = np.hypot(gap, (_HEIGHTS - 6.3).clip(0)) - 0.42
    hollow = _union(hollow, np.maximum(canal, 5.6 - _HEIGHTS), 0.3)
    body = -_union(-_union(_union(plate, cup, 0.15), head, 0.2), hollow, rounding)

    under = crest - 0.17 - _HEIGHTS
    lip = (np.hypot(aside / width, under / 0.17) - 1) * 0.17
    wall = np.hypot(aside - (width - 0.17).clip(0), under - under.clip(0, rise)) - 0.15
    # The helix merges with the cheek in front of it, and with the concha's floor.
    merging = np.maximum(ramp(aside, -0.1, 0.2) * ramp(crest, 8.3, 7.7), ramp(crest, 7.4, 7.0))
    distances = _union(body, _union(lip, wall, 0.06), 0.08 + 0.25 * merging)

    front = ramp(outside, 0.1, -0.1) * ramp(depth, 0.5, 0.3)
    ear = np.maximum(ramp(head, 0.05, 0.25), np.maximum(ramp(beyond, 0.7, 0.5), front))
    return distances, ear


def _from_curve(points: Floats, *, closed: bool) -> list[Floats]:
    """For each place, its distance outside the curve, and the curve's other columns near it."""
    points = np.concatenate([points, points[:1]]) if closed else points
    along = np.r_[0, np.linalg.norm(np.diff(points[:, :2], axis=0), axis=1).cumsum()]
    spline = CubicSpline(along, points, bc_type="periodic" if closed else "natural")
    steps = np.linspace(0, along[-1], 160)
    curve, heading = spline(steps).astype(np.float32), spline(steps, 1)[:, :2] @ (1, 1j)
    offsets = (_PLACES @ (1, 1j)).astype("c8")[:, None] - (curve[:, :2] @ (1, 1j)).astype("c8")
    gaps = np.abs(offsets)
    rows, nearest = np.arange(len(gaps)), gaps.argmin(1)
    side = np.sign((offsets[rows, nearest] / heading[nearest]).imag)
    weights = np.square(np.square(np.square(1 / (gaps + 0.02))))
    values = weights @ curve[:, 2:] / weights.sum(1, keepdims=True)
    return [_columns(own) for own in (gaps[rows, nearest] * side * HALF_LENGTH, *values.T)]


@cache
def _scalp() -> Floats:
    """The height of the head without its ear."""
    rest = load_model().rest
    places = ear_coordinates(rest)
    near = (rest[:, 0] > 4.5) & (np.abs(places) < (1.2, 1.7)).all(1)
    near &= np.hypot(places[:, 0] / 0.68, places[:, 1] / 1.2) > 1
    heights = RBFInterpolator(places[near], rest[near, 0], smoothing=1e-3)(_PLACES)
    # It dips under the triangular fossa, which it would otherwise fill.
    return _columns(heights - 0.45 * np.exp(-np.square((_PLACES - (0.08, -0.5)) / 0.27).sum(1)))


def _union(first: Floats, second: Floats, reach: float | Floats) -> Floats:
    """Of two solids, with the crease between them filled in."""
    blend = (reach - np.abs(first - second)).clip(0)
    joined: Floats = np.minimum(first, second) - blend * blend / (4 * reach)
    return joined


def _columns(values: Floats) -> Floats:
    return values.astype(np.float32)[:, None]
