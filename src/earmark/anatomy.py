"""The average ear, in ear coordinates.

An ear is upright and faces right: u grows toward the face and v toward the lobe, from the ear's
centre, in half lengths of the ear. A *frame* is a 2×3 matrix that takes (u, v, 1) to a pixel.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Side = Literal["left", "right"]
Floats = NDArray[np.floating]

LANDMARKS = {
    "helix front": (0.40, -0.55),
    "helix top": (0.10, -0.97),
    "helix upper": (-0.27, -0.91),
    "helix back": (-0.52, -0.52),
    "helix middle": (-0.56, 0.03),
    "helix tail": (-0.39, 0.55),
    "lobe back": (-0.13, 0.90),
    "lobe bottom": (0.18, 1.01),
    "lobe front": (0.38, 0.78),
    "intertragic notch": (0.33, 0.46),
    "tragus": (0.36, 0.22),
    "anterior notch": (0.33, -0.08),
    "helix root": (0.04, -0.07),
    "inferior crus": (0.10, -0.38),
    "antihelix": (-0.22, -0.10),
    "antitragus": (0.05, 0.42),
}
POINTS = np.array(list(LANDMARKS.values()))
OUTLINE = POINTS[:12]


def project(frame: Floats, points: Floats) -> Floats:
    pixels: Floats = points @ frame[:, :2].T + frame[:, 2]
    return pixels


def compose(outer: Floats, inner: Floats) -> Floats:
    """The affine map that applies `inner`, then `outer`."""
    both: Floats = outer @ np.vstack([inner, [0, 0, 1]])
    return both


def invert(frame: Floats) -> Floats:
    return np.linalg.inv(np.vstack([frame, [0, 0, 1]]))[:2]


def fit_frame(points: Floats, pixels: Floats, weights: Floats) -> Floats:
    """The weighted least-squares frame that takes these ear coordinates to these pixels."""
    design = np.column_stack([points, np.ones(len(points))])
    weighted = design.T * weights
    return np.linalg.solve(weighted @ design + 1e-9 * np.eye(3), weighted @ pixels).T


def side_of(frame: Floats) -> Side:
    """A right ear faces right in a photo that is not mirrored."""
    return "right" if np.linalg.det(frame[:, :2]) > 0 else "left"


def length_of(frame: Floats) -> float:
    """From the top of the ear to the lobe, in pixels."""
    return 2 * float(np.hypot(*frame[:, 1]))


def window(size: tuple[int, int], reach: tuple[float, float]) -> Floats:
    """From the pixels of an aligned picture to ear coordinates, of which it shows ±`reach`."""
    return np.column_stack([np.diag(2 * np.divide(reach, size)), np.negative(reach)])
