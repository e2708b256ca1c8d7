"""How one person's ear departs from the head model's, whose folds vary too little."""

from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from earmark.anatomy import Floats
from earmark.rendering.mesh import HALF_LENGTH, ear_coordinates, ear_direction, load_mesh
from earmark.rendering.noise import field, ramp

_HELIX = [(0.36, -0.3), (0.36, -0.65), (0.1, -0.9), (-0.25, -0.85), (-0.47, -0.5), (-0.52, 0.0)]
_GROOVE = [(0.25, -0.6), (0.12, -0.77), (-0.17, -0.74), (-0.38, -0.42), (-0.41, 0.05), (-0.27, 0.5)]
_SCAPHA = [(-0.05, -0.78), (-0.28, -0.62), (-0.38, -0.25), (-0.38, 0.15), (-0.27, 0.5)]
# Lines along which the skin swells or sinks: the line, its width, and the mean and spread of the
# height in centimetres.
_FOLDS = {
    "helix": (_HELIX, 0.06, 0.04, 0.03),
    "helix tail": ([(-0.52, 0.0), (-0.45, 0.3), (-0.3, 0.6)], 0.08, 0.035, 0.04),
    "helix root": ([(0.33, -0.25), (0.2, -0.1), (0.0, -0.03), (-0.1, 0.02)], 0.055, 0.11, 0.07),
    "scapha": (_SCAPHA, 0.055, -0.03, 0.04),
    "scapha's end": ([(-0.33, 0.35), (-0.2, 0.58), (-0.02, 0.66)], 0.06, -0.04, 0.06),
    "antihelix": ([(-0.2, -0.3), (-0.25, -0.05), (-0.22, 0.2), (-0.1, 0.36)], 0.08, 0.06, 0.06),
    "superior crus": ([(-0.2, -0.25), (-0.15, -0.5), (-0.02, -0.74)], 0.08, 0.08, 0.07),
    "inferior crus": ([(-0.15, -0.25), (0.05, -0.38), (0.28, -0.4)], 0.045, 0.04, 0.04),
    "triangular fossa": ([(0.02, -0.5), (0.2, -0.58)], 0.09, -0.12, 0.07),
    "cymba": ([(-0.08, -0.15), (0.12, -0.24)], 0.075, -0.16, 0.08),
    "cavum": ([(0.02, 0.18), (0.2, 0.22)], 0.13, -0.17, 0.1),
    "canal": ([(0.26, 0.1), (0.26, 0.22)], 0.07, -0.20, 0.10),
    "tragus": ([(0.38, 0.12), (0.37, 0.3)], 0.07, 0.04, 0.04),
    "antitragus": ([(-0.02, 0.4), (0.12, 0.44)], 0.08, 0.06, 0.06),
    "lobe": ([(0.0, 0.78), (0.18, 0.8)], 0.17, 0.03, 0.07),
    "lobe's dimple": ([(0.05, 0.62), (0.22, 0.66)], 0.08, -0.02, 0.05),
}
# Parts that are pulled sideways: their place and width, and the mean and spread of (u, v).
_PULLS = {
    "lobe": ((0.05, 0.98), 0.30, (-0.025, 0.02), (0.045, 0.06)),
    "lobe's attachment": ((0.36, 0.9), 0.16, (0.0, -0.01), (0.035, 0.06)),
    "notch": ((0.28, 0.48), 0.10, (0.0, 0.05), (0.025, 0.04)),
    "antitragus": ((0.06, 0.4), 0.11, (0.015, -0.045), (0.03, 0.035)),
    "tragus": ((0.36, 0.22), 0.11, (-0.025, 0.0), (0.025, 0.025)),
    "antihelix": ((-0.2, 0.1), 0.2, (0.0, 0.0), (0.035, 0.02)),
    "inferior crus": ((0.08, -0.35), 0.17, (0.0, 0.0), (0.025, 0.035)),
    "top": ((-0.05, -0.95), 0.3, (0.0, 0.0), (0.035, 0.025)),
    "shoulder": ((-0.45, -0.7), 0.3, (0.0, 0.0), (0.03, 0.03)),
    "waist": ((-0.42, 0.5), 0.22, (0.0, 0.0), (0.04, 0.02)),
}


def swelling(rng: Generator) -> tuple[Floats, Floats]:
    """For the vertices around an ear: the average person's height along the normal, and a draw."""
    mesh, profiles = load_mesh(), _fold_profiles()
    rest, left = mesh.rest[mesh.around[0]], mesh.around[0]
    means, spreads = np.array([fold[2:] for fold in _FOLDS.values()], np.float32).T
    # A fold's height also changes along its length.
    heights = 0.8 * rng.standard_normal(len(_FOLDS), np.float32)
    heights = spreads * (heights + 0.6 * field(rng, rest, 0.7, len(_FOLDS)))
    bumps = 0.02 * field(rng, rest, 0.3)[:, 0] + 0.005 * field(rng, rest, 0.15)[:, 0]
    own = (profiles * heights).sum(1) + (bumps + rng.normal(0, 0.012)) * mesh.ear[left]
    return profiles @ means, own


def warp(rng: Generator) -> tuple[Floats, Floats]:
    """The same, for a smooth displacement in space, which keeps the skin from crossing itself."""
    mesh = load_mesh()
    rest, ear = mesh.rest[mesh.around[0]], mesh.ear[mesh.around[0], None]
    places = ear_coordinates(rest)
    # A real outline is smooth, however the folds within it run.
    inner = 0.35 + 0.65 * ramp(np.hypot(places[:, 0] / 0.5, places[:, 1]), 0.95, 0.6)[:, None]
    mean, own = np.zeros((2, len(rest), 3), np.float32)
    for place, width, usual, spread in _PULLS.values():
        reach = _bell(np.linalg.norm(places - np.array(place, np.float32), axis=1), width)[:, None]
        mean += reach * ear_direction(*usual)
        own += reach * ear_direction(*rng.normal(0, spread))
    own += 0.06 * field(rng, rest, 1.2, 3) + 0.04 * field(rng, rest, 0.5, 3) * inner
    # The helix curls inward over the scapha, by more in some stretches than in others.
    curl = rng.normal(0, 0.025) + 0.02 * field(rng, rest, 0.9) + 0.007 * field(rng, rest, 0.3)
    own += _rolled_edge() * curl
    mean += _rolled_edge() * 0.04
    depth = rng.normal(0, 0.08) + 0.06 * field(rng, rest, 0.9)[:, 0]
    own[:, 0] -= _groove() * depth
    mean[:, 0] -= _groove() * 0.24
    # The ear's back stands off from the head, and so may its top or its lobe.
    levers = np.stack([ramp(places[:, 0], 0.4, -0.6), *(ramp(places[:, 1], 0, e) for e in (-1, 1))])
    own[:, 0] += (ear * levers.T) @ (rng.normal(0, [0.17, 0.12, 0.1]))
    mean[:, 0] += 0.15 * ear[:, 0] * levers[0]
    fade = ramp(np.hypot(places[:, 0] / 0.72, places[:, 1] / 1.08), 1.5, 1.0)[:, None]
    return mean * fade, own * fade


@cache
def _fold_profiles() -> Floats:
    """(vertices, folds)."""
    mesh = load_mesh()
    left = mesh.around[0]
    profiles = [_bell(_distances(line), width) for line, width, *_ in _FOLDS.values()]
    shaped: Floats = np.stack(profiles, 1).astype(np.float32) * mesh.front[left, None]
    return shaped


@cache
def _rolled_edge() -> Floats:
    """For each vertex, a step toward the ear's middle that is longest on the helix's inner lip."""
    mesh = load_mesh()
    left = mesh.around[0]
    rest, places = mesh.rest[left], ear_coordinates(mesh.rest[left])
    line = _along(_HELIX) * 0.9
    # The lip is the outermost skin at its place: the scapha lies beneath it.
    rim = KDTree(places).query(line * 1.06, k=25)[1]
    lip = np.column_stack([rest[rim, 0].max(1) / HALF_LENGTH, line])
    gaps = KDTree(lip).query(np.column_stack([rest[:, 0] / HALF_LENGTH, places]))[0]
    inward = np.stack([ear_direction(*step) for step in (0, -0.3) - places])
    inward /= np.linalg.norm(inward, axis=1, keepdims=True) / HALF_LENGTH
    steps: Floats = (_bell(gaps, 0.07)[:, None] * inward).astype(np.float32)
    return steps


@cache
def _groove() -> Floats:
    """For each vertex, from 1 in the groove under the helix to 0 on the helix itself."""
    mesh = load_mesh()
    left = mesh.around[0]
    lip = np.linalg.norm(_rolled_edge(), axis=1) / HALF_LENGTH
    fading = ramp(ear_coordinates(mesh.rest[left])[:, 1], 0.65, 0)
    share: Floats = _bell(_distances(_GROOVE), 0.06) * ramp(lip, 0.6, 0.25) * fading
    return np.asarray(share * mesh.ear[left], np.float32)


def _distances(line: list[tuple[float, float]]) -> Floats:
    mesh = load_mesh()
    gaps: Floats = KDTree(_along(line)).query(ear_coordinates(mesh.rest[mesh.around[0]]))[0]
    return gaps


def _along(line: list[tuple[float, float]]) -> Floats:
    steps = np.linspace(0, len(line) - 1, 80)
    return np.stack([np.interp(steps, range(len(line)), axis) for axis in np.transpose(line)], 1)


def _bell(distances: Floats, width: float) -> Floats:
    return np.exp(-((distances / width) ** 2))
