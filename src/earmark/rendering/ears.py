"""One person's ear, as the curves and heights that its solid is built from.

Each row starts with a place in ear coordinates. The rest are centimetres, and a height is measured
from the middle of the average head.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from earmark.anatomy import Floats
from earmark.rendering.noise import field, ramp

_ASYMMETRY = 0.35  # how much of an ear's own shape the other ear does not share


class Shape(NamedTuple):
    helix: Floats  # the middle of its crest: height, half width, and rise above the skin within it
    lobe: Floats  # the rest of the outline: height and half thickness
    concha: Floats  # its rim: the floor's height, the overhang, and how far the edge is rounded
    relief: Floats  # the skin between those: height


AVERAGE = Shape(
    helix=np.array(
        [
            (-0.10, 0.06, 6.85, 0.15, 0.10),  # its root, in the concha
            (0.06, -0.03, 7.03, 0.20, 0.15),
            (0.23, -0.12, 7.30, 0.23, 0.30),
            (0.32, -0.31, 7.68, 0.24, 0.50),
            (0.33, -0.55, 8.04, 0.23, 0.68),
            (0.26, -0.77, 8.42, 0.24, 0.72),
            (0.06, -0.87, 8.66, 0.30, 0.68),  # the top
            (-0.20, -0.81, 8.78, 0.30, 0.60),
            (-0.41, -0.56, 8.72, 0.23, 0.50),
            (-0.49, -0.22, 8.52, 0.19, 0.38),
            (-0.47, 0.14, 8.26, 0.18, 0.26),
            (-0.37, 0.47, 7.96, 0.19, 0.13),
            (-0.23, 0.72, 7.66, 0.18, 0.01),  # its tail
        ]
    ),
    lobe=np.array(
        [
            (-0.08, 0.88, 7.52, 0.27),
            (0.14, 0.94, 7.35, 0.29),
            (0.32, 0.82, 7.16, 0.27),  # where it joins the cheek
            (0.42, 0.55, 7.10, 0.22),
            (0.52, 0.22, 7.24, 0.20),
            (0.44, -0.05, 7.28, 0.20),
        ]
    ),
    concha=np.array(
        [
            (0.29, -0.39, 6.95, 0.25, 0.08),  # the inferior crus, under the helix
            (0.11, -0.31, 6.90, 0.32, 0.10),
            (-0.07, -0.22, 6.90, 0.24, 0.16),
            (-0.18, -0.06, 6.85, 0.06, 0.40),  # the antihelix
            (-0.19, 0.14, 6.75, 0.05, 0.40),
            (-0.11, 0.29, 6.65, 0.18, 0.22),
            (0.04, 0.34, 6.55, 0.35, 0.16),  # the antitragus
            (0.15, 0.44, 6.55, 0.25, 0.16),
            (0.24, 0.53, 6.60, 0.08, 0.22),  # the intertragic notch
            (0.32, 0.47, 6.55, 0.10, 0.22),
            (0.31, 0.33, 6.45, 0.35, 0.16),
            (0.28, 0.20, 6.40, 0.45, 0.16),  # the tragus
            (0.32, 0.06, 6.55, 0.25, 0.22),
            (0.32, -0.09, 6.85, 0.08, 0.25),
            (0.33, -0.26, 6.95, 0.15, 0.15),
        ]
    ),
    relief=np.array(
        [
            (-0.26, 0.20, 8.22),  # the antihelix
            (-0.27, -0.08, 8.45),
            (-0.23, -0.38, 8.55),
            (-0.09, -0.62, 8.38),  # the superior crus
            (-0.33, -0.60, 8.24),  # the scapha
            (-0.41, -0.22, 8.14),
            (-0.38, 0.16, 8.00),
            (-0.25, 0.48, 7.80),
            (0.06, -0.50, 7.85),  # the triangular fossa
            (0.20, -0.56, 7.48),
            (-0.07, -0.30, 8.30),  # the inferior crus
            (0.10, -0.36, 7.96),
            (0.22, -0.42, 7.68),
            (-0.13, 0.37, 7.93),
            (0.06, 0.42, 7.90),  # the antitragus
            (0.04, 0.62, 7.58),  # the lobe
            (0.08, 0.78, 7.58),
            (0.27, 0.60, 7.28),
            (0.31, 0.23, 7.58),  # the tragus
            (0.34, 0.03, 7.28),
        ]
    ),
)
# How far each point of a part strays by itself: in place, in height, and in the log of each size.
_SPREADS = (
    (0.007, 0.009, 0.03, 0.13, 0.13),
    (0.011, 0.013, 0.04, 0.1),
    (0.009, 0.009, 0.05, 0.2, 0.2),
    (0.01, 0.012, 0.05),
)
# Parts that move as one: their place and width, and the spread of (u, v, height).
_PULLS = {
    "lobe": ((0.05, 0.98), 0.30, (0.04, 0.055, 0.16)),
    "lobe's attachment": ((0.34, 0.86), 0.19, (0.025, 0.05, 0.12)),
    "notch": ((0.27, 0.50), 0.12, (0.02, 0.03, 0.05)),
    "antitragus": ((0.06, 0.38), 0.13, (0.02, 0.03, 0.11)),
    "tragus": ((0.30, 0.20), 0.14, (0.022, 0.015, 0.1)),
    "antihelix": ((-0.2, 0.05), 0.22, (0.03, 0.02, 0.15)),
    "superior crus": ((-0.12, -0.55), 0.17, (0.02, 0.0, 0.1)),
    "inferior crus": ((0.14, -0.35), 0.17, (0.0, 0.035, 0.08)),
    "root": ((0.03, -0.02), 0.14, (0.02, 0.025, 0.1)),
    "top": ((0.0, -0.95), 0.32, (0.035, 0.025, 0.16)),
    "shoulder": ((-0.42, -0.7), 0.3, (0.03, 0.03, 0.1)),
    "waist": ((-0.40, 0.5), 0.25, (0.035, 0.02, 0.08)),
}


def pair_of_shapes(rng: Generator, variety: float) -> list[Shape]:
    """A left ear and a right one that resembles it."""
    shared, share = _departure(rng), (1 - _ASYMMETRY**2) ** 0.5
    shapes = []
    for _ in range(2):
        parts = []
        for usual, both, own in zip(AVERAGE, shared, _departure(rng), strict=True):
            step = variety * (share * both + _ASYMMETRY * own)
            parts.append(np.hstack([(usual + step)[:, :3], (usual * np.exp(step))[:, 3:]]))
        shapes.append(Shape(*parts))
    return shapes


def _departure(rng: Generator) -> Shape:
    """A draw of the step from the average, with a mean of zero."""
    places = np.concatenate([part[:, :2] for part in AVERAGE])
    moves = field(rng, places, 0.45, 3) * (0.018, 0.018, 0.07)
    for place, width, spread in _PULLS.values():
        reach = np.exp(-np.square(places - place).sum(1, keepdims=True) / width**2)
        moves += reach * rng.normal(0, spread)
    moves[:, 2] += rng.normal(0, 0.3) * ramp(places[:, 0], 0.45, -0.7)  # standing off the head
    ends = np.cumsum([len(part) for part in AVERAGE])[:-1]
    parts = []
    for usual, move, spread in zip(AVERAGE, np.split(moves, ends), _SPREADS, strict=True):
        step = rng.normal(0, spread, usual.shape)
        step[:, :3] += move
        if sizes := usual.shape[1] - 3:
            step[:, 3:] += 0.13 * field(rng, usual[:, :2], 0.45, sizes) + rng.normal(0, 0.12, sizes)
        parts.append(step)
    return Shape(*parts)
