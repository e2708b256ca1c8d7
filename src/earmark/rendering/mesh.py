"""ICT-FaceKit's head, with a hole for each ear.

Lengths are centimetres. y is up, z is forward, and the left ear is at positive x.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.anatomy import Floats

Indices = NDArray[np.integer]

EAR_CENTRE = np.array([8.0, 0.8, 0.15], np.float32)
HALF_LENGTH = 2.85
PATCH = np.array([(-0.8, -1.2), (0.72, 1.3)])  # the ear coordinates of a hole's corners
_LEAN = np.radians(14)  # the average ear's top leans back by this much
# Steps in u and in v, as (y, z).
_AXES = np.array([(np.sin(_LEAN), np.cos(_LEAN)), (-np.cos(_LEAN), np.sin(_LEAN))], np.float32)


def ear_coordinates(rest: Floats) -> Floats:
    """(u, v) of points on the average head."""
    places: Floats = (rest[..., 1:] - EAR_CENTRE[1:]) @ (_AXES.T / HALF_LENGTH)
    return places


def on_head(points: Floats) -> Floats:
    """From rows of u, v and x."""
    beside = points[:, :2] @ _AXES * HALF_LENGTH + EAR_CENTRE[1:]
    return np.column_stack([points[:, 2], beside]).astype(np.float32)


@dataclass(frozen=True)
class HeadModel:
    rest: Floats  # the average head's vertices
    modes: Floats  # (100, vertices × 3)
    triangles: Indices
    holes: list[Indices]  # the vertices around each, in order; the left one is first


@cache
def load_model() -> HeadModel:
    with np.load(Path(__file__).with_name("head.npz")) as saved:
        rest, modes, quads = saved["mean"], saved["modes"], saved["quads"]
    places = ear_coordinates(rest)
    inside = ((places > PATCH[0] - 0.03) & (places < PATCH[1] + 0.03)).all(1)
    cut = [(inside & (side * rest[:, 0] > 4.5))[quads].any(1) for side in (1, -1)]
    kept = quads[~np.any(cut, 0)]
    return HeadModel(
        rest.astype(np.float32),
        modes.reshape(len(modes), -1).astype(np.float32),
        np.concatenate([kept[:, :3], kept[:, [0, 2, 3]]]).astype(np.int32),
        [_border(quads[own]) for own in cut],
    )


def seam(hole: Indices, border: Indices, rest: Floats) -> Indices:
    """Triangles between a hole's edge and the border of the patch that fills it."""
    outer, inner = (np.angle(ear_coordinates(rest[own]) @ (1, 1j)) for own in (hole, border))
    outer = np.unwrap(outer)
    way = np.sign(outer[-1] - outer[0])
    outer, inner = (
        np.maximum.accumulate(way * (outer - outer[0])),
        way * (inner - outer[0]) % (2 * np.pi),
    )
    border = border[inner.argsort()]
    order = np.concatenate([outer, np.sort(inner)]).argsort(kind="stable")
    on_hole = order < len(hole)
    first, second = on_hole.cumsum() - 1, (~on_hole).cumsum() - 1
    before = np.where(on_hole, hole[first - 1], border[second - 1])
    return np.column_stack([before, hole[first], border[second]])


def unit(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    scaled: Floats = vectors / (lengths + 1e-12)
    return scaled


def _border(quads: Indices) -> Indices:
    edges = set(zip(quads.ravel().tolist(), np.roll(quads, -1, 1).ravel().tolist(), strict=True))
    following = {start: end for start, end in edges if (end, start) not in edges}
    loop = [min(following)]
    while len(loop) < len(following):
        loop.append(following[loop[-1]])
    return np.array(loop)
