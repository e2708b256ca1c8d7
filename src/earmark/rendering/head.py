"""One person's head: all that stays the same from photo to photo."""

from functools import cache, cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import Delaunay, KDTree
from scipy.spatial.transform import Rotation

from earmark.anatomy import OUTLINE, POINTS, Floats, Side
from earmark.rendering.grafting import grafted
from earmark.rendering.hair import Roots, hairline
from earmark.rendering.mesh import Indices, ear_coordinates, load_model, unit
from earmark.rendering.noise import field, ramp
from earmark.rendering.rays import Solid
from earmark.rendering.skin import Marks

SIDES: tuple[Side, Side] = ("left", "right")
_SKY_RAYS = 12


class Head:
    """With less `variety`, the ears stay nearer the average person's."""

    def __init__(self, seed: int, person: int, variety: float = 1) -> None:
        rng = np.random.default_rng([seed, person])
        vertices, self.rest, self.triangles, self.ear, shown = grafted(rng, variety)
        self._landmarks, self._points = (
            [own[KDTree(ear_coordinates(self.rest[own])).query(places)[1]] for own in shown]
            for places in (POINTS, _surface_points())
        )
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
        self.roots = Roots(*(part[: len(load_model().rest)] for part in own))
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
        counts = 3 * corners.sum(axis=1).clip(1)[:, None]
        for _ in range(2):
            sky = corners @ (corners.T @ sky) / counts
        return sky

    def _normals(self, vertices: Floats) -> Floats:
        a, b, c = (vertices.take(corner, axis=0) for corner in self.triangles.T)
        normals = self._corners @ np.cross(b - a, c - a)
        return unit(self._corners @ (self._corners.T @ normals))  # smoothed once


@cache
def _surface_points() -> Floats:
    """Ear coordinates, spread evenly within the outline."""
    rows, columns = np.mgrid[-9:10, -6:7].reshape(2, -1)
    places = np.column_stack([columns + rows % 2 / 2, rows * 0.87]) * 0.1235  # 112 fall inside
    inside: Floats = places[Delaunay(OUTLINE).find_simplex(places) >= 0]
    return inside
