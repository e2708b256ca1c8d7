"""One person's skin as a single mesh: a draw of the head model, with their own ears set into it."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree

from earmark.anatomy import Floats
from earmark.rendering.ears import PLACES, pair_of_shapes
from earmark.rendering.mesh import EAR_CENTRE, Indices, ear_coordinates, load_model, on_head, seam
from earmark.rendering.pinna import pinna


class Skin(NamedTuple):
    """The head model's vertices come first."""

    vertices: Floats
    rest: Floats  # the same points of the average head
    triangles: Indices
    ear: Floats  # from 0 on the head to 1 on an ear
    shown: list[Indices]  # each ear's vertices that can be seen from the side, the left's first


def grafted(rng: Generator, variety: float) -> Skin:
    model = load_model()
    moves = (rng.standard_normal(len(model.modes), np.float32) @ model.modes).reshape(-1, 3)
    vertices, rest, triangles = model.rest + moves, model.rest, [model.triangles]
    on_ear: list[Floats] = [np.zeros(len(moves), np.float32)]
    shown = []
    # The head bends both ears alike, as its two sides differ only as scans' errors do.
    edge = model.holes[0]
    bend = RBFInterpolator(ear_coordinates(model.rest[edge]), moves[edge], smoothing=0.1)
    scanned = moves[_scanned_ear()].mean(1) - bend(PLACES[:, :2])
    scanned = np.column_stack([ear_coordinates(scanned + EAR_CENTRE), scanned[:, 0]])
    shapes = pair_of_shapes(rng, scanned, variety)
    for sign, hole, shape in zip((1, -1), model.holes, shapes, strict=True):
        ear, flip, first = pinna(shape), np.array([sign, 1, 1], np.float32), len(vertices)
        bent = bend(ear_coordinates(np.concatenate([model.rest[hole], ear.vertices]))) * flip
        bent += (moves[hole] - bent[: len(hole)]).mean(0)
        vertices[hole] = model.rest[hole] + bent[: len(hole)]
        vertices = np.concatenate([vertices, ear.vertices * flip + bent[len(hole) :]])
        rest = np.concatenate([rest, ear.rest * flip])
        triangles += [first + ear.triangles[:, ::sign], seam(hole, first + ear.border, rest)]
        on_ear.append(ear.ear)
        shown.append(first + ear.shown)
    return Skin(vertices, rest, np.concatenate(triangles), np.concatenate(on_ear), shown)


@cache
def _scanned_ear() -> Indices:
    """For each of `PLACES`, the nearest vertices of the head model's own ear."""
    nearest: Indices = KDTree(load_model().rest).query(on_head(PLACES), k=4)[1]
    return nearest
