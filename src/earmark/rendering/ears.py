"""One person's ear, as the curves and heights that its solid is built from.

Each row starts with a place in ear coordinates. The rest are centimetres, and a height is measured
from the middle of the average head.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from earmark.anatomy import Floats
from earmark.rendering.mesh import PATCH
from earmark.rendering.noise import field, ramp

_ASYMMETRY = 0.45  # how much of an ear's own shape the other ear does not share


class Shape(NamedTuple):
    helix: Floats  # the middle of its crest: height, half width, and rise above the skin within it
    lobe: Floats  # the rest of the outline: height and half thickness
    concha: Floats  # its rim: the floor's height, the overhang, and how far the edge is rounded
    relief: Floats  # the skin between those: height


AVERAGE = Shape(
    helix=np.array(
        [
            (-0.09, 0.06, 6.95, 0.14, 0.10),  # its root, in the concha
            (0.06, -0.03, 7.10, 0.19, 0.15),
            (0.22, -0.12, 7.42, 0.22, 0.30),
            (0.31, -0.31, 7.88, 0.23, 0.65),
            (0.32, -0.55, 8.26, 0.22, 0.85),
            (0.24, -0.77, 8.55, 0.25, 0.85),
            (0.05, -0.86, 8.74, 0.30, 0.80),  # the top
            (-0.21, -0.80, 8.86, 0.28, 0.72),
            (-0.42, -0.56, 8.84, 0.21, 0.60),
            (-0.50, -0.22, 8.66, 0.17, 0.46),
            (-0.47, 0.14, 8.38, 0.16, 0.32),
            (-0.36, 0.46, 8.04, 0.17, 0.16),
            (-0.21, 0.71, 7.72, 0.18, 0.02),  # its tail
        ]
    ),
    lobe=np.array(
        [
            (-0.05, 0.88, 7.56, 0.27),
            (0.16, 0.95, 7.38, 0.29),
            (0.32, 0.82, 7.18, 0.27),  # where it joins the cheek
            (0.42, 0.55, 7.16, 0.22),
            (0.52, 0.22, 7.32, 0.20),
            (0.44, -0.05, 7.36, 0.20),
        ]
    ),
    concha=np.array(
        [
            (0.28, -0.39, 7.00, 0.25, 0.08),  # the inferior crus, under the helix
            (0.11, -0.31, 6.95, 0.32, 0.10),
            (-0.06, -0.21, 7.00, 0.20, 0.20),
            (-0.16, -0.06, 7.05, 0.03, 0.55),  # the antihelix
            (-0.17, 0.13, 7.00, 0.03, 0.55),
            (-0.09, 0.27, 6.90, 0.12, 0.30),
            (0.05, 0.34, 6.75, 0.28, 0.18),  # the antitragus
            (0.16, 0.44, 6.70, 0.22, 0.16),
            (0.25, 0.53, 6.70, 0.08, 0.22),  # the intertragic notch
            (0.32, 0.47, 6.65, 0.10, 0.22),
            (0.31, 0.33, 6.55, 0.35, 0.16),
            (0.28, 0.20, 6.50, 0.45, 0.16),  # the tragus
            (0.31, 0.06, 6.65, 0.25, 0.22),
            (0.31, -0.09, 6.90, 0.08, 0.25),
            (0.32, -0.26, 7.00, 0.15, 0.15),
        ]
    ),
    relief=np.array(
        [
            (-0.25, 0.20, 8.10),  # the antihelix
            (-0.26, -0.08, 8.28),
            (-0.23, -0.38, 8.38),
            (-0.09, -0.62, 8.26),  # the superior crus
            (-0.34, -0.60, 8.20),  # the scapha
            (-0.41, -0.22, 8.18),
            (-0.38, 0.16, 8.05),
            (-0.25, 0.48, 7.84),
            (0.06, -0.50, 7.76),  # the triangular fossa
            (0.20, -0.56, 7.44),
            (-0.07, -0.30, 8.08),  # the inferior crus
            (0.10, -0.36, 7.80),
            (0.22, -0.42, 7.58),
            (-0.12, 0.37, 7.88),
            (0.06, 0.42, 7.88),  # the antitragus
            (0.04, 0.62, 7.60),  # the lobe
            (0.09, 0.78, 7.60),
            (0.27, 0.60, 7.32),
            (0.31, 0.23, 7.70),  # the tragus
            (0.34, 0.03, 7.40),
        ]
    ),
)
# How far each point of a part strays by itself: in place, in height, and in the log of each size.
_SPREADS = (
    (0.008, 0.01, 0.035, 0.17, 0.17),
    (0.011, 0.012, 0.04, 0.12),
    (0.015, 0.015, 0.08, 0.3, 0.3),
    (0.012, 0.014, 0.085),
)
# Parts that move as one: their place and width, and the spread of (u, v, height).
_PULLS = {
    "lobe": ((0.05, 0.98), 0.30, (0.05, 0.06, 0.18)),
    "lobe's attachment": ((0.34, 0.86), 0.19, (0.035, 0.06, 0.14)),
    "notch": ((0.27, 0.50), 0.14, (0.03, 0.05, 0.07)),
    "antitragus": ((0.06, 0.38), 0.14, (0.03, 0.045, 0.14)),
    "tragus": ((0.30, 0.20), 0.15, (0.032, 0.025, 0.13)),
    "antihelix": ((-0.15, 0.08), 0.22, (0.05, 0.035, 0.2)),
    "superior crus": ((-0.12, -0.55), 0.17, (0.03, 0.0, 0.14)),
    "inferior crus": ((0.18, -0.37), 0.15, (0.0, 0.05, 0.12)),
    "fork": ((-0.06, -0.24), 0.15, (0.035, 0.04, 0.1)),
    "root": ((0.03, -0.02), 0.14, (0.035, 0.04, 0.16)),
    "ascending helix": ((0.32, -0.5), 0.25, (0.035, 0.02, 0.12)),
    "top": ((0.0, -0.95), 0.32, (0.05, 0.03, 0.2)),
    "shoulder": ((-0.42, -0.7), 0.3, (0.04, 0.04, 0.14)),
    "waist": ((-0.40, 0.5), 0.25, (0.045, 0.025, 0.1)),
}
PLACES = np.concatenate([part[:, :3] for part in AVERAGE])  # of all the parts, with their heights


def pair_of_shapes(rng: Generator, scanned: Floats, variety: float) -> list[Shape]:
    """A left ear and a right one that resembles it. `scanned` moves the `PLACES` of both."""
    shared, share = _departure(rng, scanned), (1 - _ASYMMETRY**2) ** 0.5
    shapes = []
    for _ in range(2):
        parts = []
        for usual, both, own in zip(AVERAGE, shared, _departure(rng, 0), strict=True):
            step = variety * (share * both + _ASYMMETRY * own)
            part = np.hstack([(usual + step)[:, :3], (usual * np.exp(step))[:, 3:]])
            part[:, :2] = part[:, :2].clip(PATCH[0] + 0.12, PATCH[1] - 0.15)
            parts.append(part)
        shapes.append(Shape(*parts))
    return shapes


def _departure(rng: Generator, scanned: Floats | float) -> Shape:
    """A draw of the step from the average."""
    places = PLACES[:, :2]
    moves = scanned + field(rng, places, 0.45, 3) * (0.022, 0.022, 0.09)
    for place, width, spread in _PULLS.values():
        reach = np.exp(-np.square(places - place).sum(1, keepdims=True) / width**2)
        moves += reach * rng.normal(0, spread)
    # A real outline is smooth, however the folds within it run.
    moves[:, :2] *= 1 - 0.35 * ramp(np.hypot(*(places / (0.5, 1)).T), 0.6, 0.9)[:, None]
    moves[:, 2] += rng.normal(0, 0.22) * ramp(places[:, 0], 0.45, -0.7)  # standing off the head
    ends = np.cumsum([len(part) for part in AVERAGE])[:-1]
    parts = []
    for usual, move, spreads in zip(AVERAGE, np.split(moves, ends), _SPREADS, strict=True):
        step = rng.normal(0, spreads, usual.shape)
        step[:, :3] += move
        if sizes := usual.shape[1] - 3:
            step[:, 3:] += 0.17 * field(rng, usual[:, :2], 0.45, sizes) + rng.normal(0, 0.16, sizes)
        parts.append(step)
    return Shape(*parts)
