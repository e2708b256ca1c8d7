"""The mesh that every head shares: ICT-FaceKit's, refined around the ears.

Lengths are centimetres. y is up, z is forward, and the left ear is at positive x.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import Delaunay, KDTree

from earmark.anatomy import OUTLINE, POINTS, Floats
from earmark.rendering.rays import Solid

Indices = NDArray[np.integer]

EAR_CENTRE = np.array([8.0, 0.8, 0.15], np.float32)
HALF_LENGTH = 2.85
_LEAN = np.radians(14)  # the average ear's top leans back by this much
_REFINED = 4.3  # the distance from an ear's centre within which quads are subdivided
_SURFACE_POINTS = 112


def ear_coordinates(rest: Floats) -> Floats:
    """(u, v) of points on the average head."""
    up, forward = rest[..., 1] - EAR_CENTRE[1], rest[..., 2] - EAR_CENTRE[2]
    cos, sin = np.array([np.cos(_LEAN), np.sin(_LEAN)], np.float32) / HALF_LENGTH
    return np.stack([forward * cos + up * sin, forward * sin - up * cos], -1)


def ear_direction(u: float, v: float, out: float = 0) -> Floats:
    """A step in ear coordinates, as a step on the left side of the head."""
    cos, sin = np.cos(_LEAN), np.sin(_LEAN)
    return HALF_LENGTH * np.array([out, u * sin - v * cos, u * cos + v * sin], np.float32)


@dataclass(frozen=True)
class Mesh:
    mean: Floats  # coarse (vertices, 3)
    modes: Floats  # coarse (100, vertices × 3)
    refine: Any  # a sparse matrix from coarse vertices to all of them
    rest: Floats  # the average head's vertices
    triangles: Indices
    corners: Any  # a sparse matrix that sums the triangles around each vertex
    around: Indices  # (2, n): the vertices around the left ear, and their mirror images
    ear: Floats  # for each vertex, from 0 on the head to 1 on an ear
    front: Floats  # the same, for the side of an ear that faces out
    landmarks: Indices  # (2, landmarks), left ear first
    points: Indices  # (2, points), spread evenly over each ear's front

    def normals(self, vertices: Floats) -> Floats:
        a, b, c = (vertices.take(corner, axis=0) for corner in self.triangles.T)
        return unit(self.corners @ np.cross(b - a, c - a))


def unit(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    scaled: Floats = vectors / (lengths + 1e-12)
    return scaled


@cache
def load_mesh() -> Mesh:
    with np.load(Path(__file__).with_name("head.npz")) as saved:
        mean, modes, quads = saved["mean"], saved["modes"], saved["quads"]
    folded = np.column_stack([np.abs(mean[:, 0]), mean[:, 1:]])
    near = (np.linalg.norm(folded - EAR_CENTRE, axis=1) < _REFINED)[quads].all(1)
    refine, fine = _subdivide(quads[near], len(mean))
    quads = np.concatenate([quads[~near], fine])
    triangles = np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]]).astype(np.int32)
    rest = refine @ mean

    left = np.flatnonzero(np.linalg.norm(rest - EAR_CENTRE, axis=1) < _REFINED + 0.6)
    around = np.stack([left, KDTree(rest).query(rest[left] * [-1, 1, 1])[1]])
    places = ear_coordinates(rest[left])
    outward = np.broadcast_to(np.array([1, 0, 0], np.float32), (len(left), 3))
    exposed = ~Solid(rest, triangles).blocks(rest[left] + 0.03 * outward, outward)
    inside = Delaunay(OUTLINE * 1.02).find_simplex(places) >= 0
    # The scalp shows inside the outline too, where the outline cuts a corner behind the ear.
    scalp = (places[:, 0] < 0.2) & (np.hypot(places[:, 0] / 0.45, places[:, 1] / 0.85) > 1)
    scalp &= rest[left, 0] < 7.55 - 0.45 * places[:, 1]
    shown = np.flatnonzero(exposed & inside & ~scalp)
    gap = KDTree(rest[left][shown]).query(rest[left])[0]
    ear, front = np.zeros((2, len(rest)), np.float32)
    ear[around], front[around] = (1.6 - gap / 0.35).clip(0, 1), (1 - gap / 0.25).clip(0, 1)

    landmarks = shown[KDTree(places[shown]).query(POINTS)[1]]
    points = shown[_spread(rest[left][shown] * [0.4, 1, 1], _SURFACE_POINTS)]
    return Mesh(
        mean,
        modes.reshape(len(modes), -1).astype(np.float32),
        refine,
        rest,
        triangles,
        _incidence(triangles, len(rest)).T.tocsr(),
        around,
        ear,
        front,
        around[:, landmarks],
        around[:, points],
    )


def _subdivide(quads: Indices, count: int) -> tuple[Any, Indices]:
    """One Catmull-Clark step. The patch's border stays where it is, so that no crack opens."""
    pairs = np.sort(np.stack([quads, np.roll(quads, -1, 1)], -1).reshape(-1, 2), 1)
    edges, which, uses = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    sides = which.reshape(-1, 4)
    of_faces, of_edges = _incidence(quads, count), _incidence(edges, count)
    faces, middles = _averaged(of_faces), _averaged(of_edges)
    beside = _averaged(_incidence(sides, len(edges)).T) @ faces
    on_edges = middles + sparse.diags((uses == 2) / 2) @ (beside - middles)
    valence = np.bincount(edges.ravel(), minlength=count)
    moves = valence > 0
    moves[edges[uses == 1]] = False
    own = sparse.identity(count)
    pull = _averaged(of_faces.T) @ faces + 2 * _averaged(of_edges.T) @ middles - 3 * own
    on_vertices = own + sparse.diags(moves / valence.clip(1)) @ pull
    centres = count + len(edges) + np.arange(len(quads))
    children = [
        np.stack([quads[:, k], count + sides[:, k], centres, count + sides[:, k - 1]], 1)
        for k in range(4)
    ]
    refine = sparse.vstack([on_vertices, on_edges, faces]).tocsr().astype(np.float32)
    return refine, np.concatenate(children)


def _incidence(members: Indices, count: int) -> Any:
    starts = np.arange(0, members.size + 1, members.shape[1])
    ones = np.ones(members.size, np.float32)
    return sparse.csr_array((ones, members.ravel(), starts), (len(members), count), copy=True)


def _averaged(matrix: Any) -> Any:
    return sparse.diags(1 / matrix.sum(axis=1).clip(1)) @ matrix


def _spread(places: Floats, count: int) -> list[int]:
    """Farthest-point sampling."""
    chosen, gaps = [0], np.full(len(places), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, np.linalg.norm(places - places[chosen[-1]], axis=1))
        chosen.append(int(gaps.argmax()))
    return chosen
