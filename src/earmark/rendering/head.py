"""One person's head: all that stays the same from photo to photo."""

from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from earmark.anatomy import Floats, Side
from earmark.rendering import ears
from earmark.rendering.hair import hairline
from earmark.rendering.mesh import EAR_CENTRE, Indices, ear_coordinates, load_mesh
from earmark.rendering.noise import field, ramp
from earmark.rendering.rays import Solid
from earmark.rendering.skin import Marks

SIDES: tuple[Side, Side] = ("left", "right")
_ASYMMETRY = 0.3  # how much of an ear's own shape the other ear does not share
_SKY_RAYS = 20


class Head:
    """With less `variety`, the folds of the ears stay nearer the average person's."""

    def __init__(self, seed: int, person: int, variety: float = 1) -> None:
        rng = np.random.default_rng([seed, person])
        self.mesh = mesh = load_mesh()
        weights = rng.standard_normal(len(mesh.modes), np.float32)
        vertices = mesh.refine @ (mesh.mean + (weights @ mesh.modes).reshape(-1, 3))
        # The head model's two ears differ as scans' errors do, so one is made from the other.
        left, right = mesh.around
        mirror = np.array([-1, 1, 1], np.float32)
        twin = vertices[left] * mirror
        twin += (vertices[right] - twin).mean(0)
        near = ramp(np.linalg.norm(mesh.rest[left] - EAR_CENTRE, axis=1), 4.6, 3.2)[:, None]
        vertices[right] += 0.6 * near * (twin - vertices[right])

        (usual_warp, warp), (usual_swelling, swelling) = ears.warp(rng), ears.swelling(rng)
        normals, shared = mesh.normals(vertices), variety * (1 - _ASYMMETRY**2) ** 0.5
        for around, flip in zip(mesh.around, (np.ones(3), mirror), strict=True):
            moved = usual_warp + shared * warp + _ASYMMETRY * ears.warp(rng)[1]
            raised = usual_swelling + shared * swelling + _ASYMMETRY * ears.swelling(rng)[1]
            vertices[around] += moved * flip + normals[around] * raised[:, None]

        volume = rng.uniform(0.1, 1.4) ** 2 * (1 + 0.3 * field(rng, mesh.rest, 2.0))
        vertices += normals * volume * ramp(hairline(), 0.8, 5)[:, None]
        self.vertices: Floats = vertices.astype(np.float32)
        self.normals = mesh.normals(self.vertices)
        self.solid = Solid(self.vertices, mesh.triangles)
        self.marks = Marks.draw(rng, mesh)

    def landmarks(self, side: Side) -> Floats:
        return np.asarray(self.vertices[self.mesh.landmarks[SIDES.index(side)]])

    def points(self, side: Side) -> Indices:
        """The vertices that stand for the same places on everybody's ear."""
        points: Indices = self.mesh.points[SIDES.index(side)]
        return points

    @cached_property
    def sky(self) -> Floats:
        """(vertices, 4): the open share of each vertex's sky, and that sky's mean direction."""
        sky = np.column_stack([np.ones(len(self.normals), np.float32), self.normals * 2 / 3])
        places = ear_coordinates(self.mesh.rest[self.mesh.around[0]])
        near = self.mesh.around[:, np.hypot(places[:, 0] / 0.9, places[:, 1] / 1.3) < 1].ravel()
        steps = np.arange(2 * _SKY_RAYS) + 0.5  # a Fibonacci sphere
        turned = Rotation.from_euler("zy", np.c_[np.arccos(1 - steps / _SKY_RAYS), steps * 2.4])
        directions = turned.apply([0, 1, 0]).astype(np.float32)
        cosines = (self.normals[near] @ directions.T).clip(0)
        cosines /= cosines.sum(1, keepdims=True)
        vertex, ray = np.nonzero(cosines)
        starts = self.vertices[near] + 0.03 * self.normals[near]
        cosines[vertex, ray] *= ~self.solid.blocks(starts[vertex], directions[ray])
        sky[near] = np.column_stack([cosines.sum(1), cosines @ directions])
        corners = self.mesh.corners  # one pass of smoothing hides how few the rays are
        smooth: Floats = corners @ (corners.T @ sky) / (3 * corners.sum(axis=1).clip(1)[:, None])
        return smooth
