"""Rays against triangles, on Embree."""

from typing import Any

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from numpy.typing import NDArray
from scipy import sparse

from earmark.anatomy import Floats

FAR = 1e6  # the distance given for a ray that hits nothing


class Solid:
    def __init__(self, vertices: Floats, triangles: NDArray[np.integer]) -> None:
        self._triangles, self._vertices = triangles.astype(np.int32), len(vertices)
        self._scene = EmbreeScene()
        TriangleMesh(self._scene, vertices.astype(np.float32), self._triangles)

    def hits(self, origins: Floats, directions: Floats) -> tuple[Floats, Any]:
        """Each ray's length, and a sparse matrix that interpolates vertex values where it ends."""
        found = self._scene.run(*_rays(origins, directions), output=1)
        hit = found["primID"] >= 0
        u, v = np.where(hit, found["u"], 0), np.where(hit, found["v"], 0)
        weights = np.stack([hit - u - v, u, v], 1).ravel()
        corners = self._triangles.take(found["primID"], axis=0).ravel()
        starts = np.arange(0, len(weights) + 1, 3, dtype=np.int32)
        blend = sparse.csr_array((weights, corners, starts), (len(hit), self._vertices))
        return np.where(hit, found["tfar"], np.float32(FAR)), blend

    def blocks(self, origins: Floats, directions: Floats) -> NDArray[np.bool_]:
        blocked: NDArray[np.bool_] = (
            self._scene.run(*_rays(origins, directions), query="OCCLUDED") != -1
        )
        return blocked


def _rays(origins: Floats, directions: Floats) -> list[Floats]:
    both = np.broadcast_arrays(origins, directions)
    return [np.ascontiguousarray(part, np.float32) for part in both]
