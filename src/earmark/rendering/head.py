"""One person's head: all that stays the same from photo to photo."""

from functools import cache, cached_property

import numpy as np
from scipy import sparse
from scipy.interpolate import RBFInterpolator
from scipy.spatial import Delaunay, KDTree
from scipy.spatial.transform import Rotation

from earmark.anatomy import OUTLINE, POINTS, Floats, Side
from earmark.rendering.ears import PLACES, pair_of_shapes
from earmark.rendering.hair import Roots, hairline
from earmark.rendering.mesh import (
    EAR_CENTRE,
    Indices,
    ear_coordinates,
    load_model,
    on_head,
    seam,
    unit,
)
from earmark.rendering.noise import field, ramp
from earmark.rendering.pinna import pinna
from earmark.rendering.rays import Solid
from earmark.rendering.skin import Marks

SIDES: tuple[Side, Side] = ("left", "right")
_SKY_RAYS = 12


class Head:
    """With less `variety`, the ears stay nearer the average person's."""

    def __init__(self, seed: int, person: int, variety: float = 1) -> None:
        rng, model = np.random.default_rng([seed, person]), load_model()
        moves = (rng.standard_normal(len(model.modes), np.float32) @ model.modes).reshape(-1, 3)
        vertices, triangles = model.rest + moves, [model.triangles]
        self.rest, self.ear = model.rest, np.zeros(len(moves), np.float32)
        self._landmarks, self._points = [], []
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
            self.rest = np.concatenate([self.rest, ear.rest * flip])
            self.ear = np.concatenate([self.ear, ear.ear])
            triangles += [
                first + ear.triangles[:, ::sign],
                seam(hole, first + ear.border, self.rest),
            ]
            shown = KDTree(ear_coordinates(ear.rest[ear.shown]))
            self._landmarks.append(first + ear.shown[shown.query(POINTS)[1]])
            self._points.append(first + ear.shown[shown.query(_surface_points())[1]])

        self.triangles = np.concatenate(triangles)
        starts = np.arange(0, self.triangles.size + 1, 3)
        ones = np.ones(self.triangles.size, np.float32)
        # Sums the triangles around each vertex.
        self._corners = sparse.csc_array((ones, self.triangles.ravel(), starts))
        self.scalp = hairline(self.rest) - 9 * self.ear
        volume = rng.uniform(0.1, 1.4) ** 2 * (1 + 0.3 * field(rng, self.rest, 2.0))
        vertices += self._normals(vertices) * volume * ramp(self.scalp, 0.8, 5)[:, None]
        self.vertices: Floats = vertices.astype(np.float32)
        self.normals = self._normals(self.vertices)
        own = (self.vertices, self.normals, self.rest, self.scalp)
        self.roots = Roots(*(part[: len(moves)] for part in own))
        self.solid = Solid(self.vertices, self.triangles)
        self.marks = Marks.draw(rng, self.rest, self.ear)

    def landmarks(self, side: Side) -> Floats:
        return np.asarray(self.vertices[self._landmarks[SIDES.index(side)]])

    def points(self, side: Side) -> Indices:
        """The vertices that stand for the same places on everybody's ear."""
        points: Indices = self._points[SIDES.index(side)]
        return points

    @cached_property
    def sky(self) -> Floats:
        """(vertices, 4): the open share of each vertex's sky, and that sky's mean direction."""
        sky = np.column_stack([np.ones(len(self.normals), np.float32), self.normals * 2 / 3])
        near = slice(len(load_model().rest), None)
        steps = np.arange(2 * _SKY_RAYS) + 0.5  # a Fibonacci sphere
        turned = Rotation.from_euler("zy", np.c_[np.arccos(1 - steps / _SKY_RAYS), steps * 2.4])
        directions = turned.apply([0, 1, 0]).astype(np.float32)
        cosines = (self.normals[near] @ directions.T).clip(0)
        cosines /= cosines.sum(1, keepdims=True) + 1e-6
        vertex, ray = np.nonzero(cosines)
        starts = self.vertices[near] + 0.03 * self.normals[near]
        cosines[vertex, ray] *= ~self.solid.blocks(starts[vertex], directions[ray])
        sky[near] = np.column_stack([cosines.sum(1), cosines @ directions])
        corners = self._corners  # smoothing hides how few the rays are
        for _ in range(2):
            sky = corners @ (corners.T @ sky) / (3 * corners.sum(axis=1).clip(1)[:, None])
        return sky

    def _normals(self, vertices: Floats) -> Floats:
        a, b, c = (vertices.take(corner, axis=0) for corner in self.triangles.T)
        normals = self._corners @ np.cross(b - a, c - a)
        return unit(self._corners @ (self._corners.T @ normals))  # smoothed once


@cache
def _scanned_ear() -> Indices:
    """For each of `PLACES`, the nearest vertices of the head model's own ear."""
    nearest: Indices = KDTree(load_model().rest).query(on_head(PLACES), k=4)[1]
    return nearest


@cache
def _surface_points() -> Floats:
    """Ear coordinates, spread evenly within the outline."""
    rows, columns = np.mgrid[-9:10, -6:7].reshape(2, -1)
    places = np.column_stack([columns + rows % 2 / 2, rows * 0.87]) * 0.1235  # 112 fall inside
    return places[Delaunay(OUTLINE).find_simplex(places) >= 0]
