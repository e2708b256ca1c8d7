"""Whether an ear is seen well enough to enrol."""

import numpy as np
from PIL import Image

# On validation people, Rank-1 falls from 95% to about 80% at either limit, and steeply below it.
SHORTEST_EAR = 24  # pixels
LEAST_SHARPNESS = 0.3


def sharpness(ear: Image.Image) -> float:
    """The strength of fine ridges beside coarse ones, so that light and contrast cancel out.

    Even the fine ones are a twentieth of the ear's length, well above sensor noise.
    """
    fine = ear.convert("F").resize((32, 48), Image.Resampling.BILINEAR)
    return _ridges(fine) / (_ridges(fine.reduce(2)) + 0.1)


def _ridges(grey: Image.Image) -> float:
    values = np.asarray(grey)
    return float(np.abs(np.diff(values, 2, 0)).mean() + np.abs(np.diff(values, 2, 1)).mean())
