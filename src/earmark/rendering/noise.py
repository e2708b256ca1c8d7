"""Smooth random patterns."""

from functools import cache

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from earmark.anatomy import Floats

_SIDE, _FEATURE = 1024, 12  # of the table and of one blob in it, in cells


@cache
def _table() -> Floats:
    white = np.random.default_rng(0).standard_normal((_SIDE, _SIDE), np.float32)
    smooth = ndimage.gaussian_filter(white, _FEATURE / 4, mode="wrap")
    table: Floats = (smooth / smooth.std()).ravel()
    return table


def noise(across: Floats, down: Floats, seed: int) -> Floats:
    """Standard normal values that change over about one unit of each coordinate."""
    column = ((across * _FEATURE).astype(np.int32) + seed % 1021) & (_SIDE - 1)
    row = ((down * _FEATURE).astype(np.int32) + seed % 1019) & (_SIDE - 1)
    values: Floats = _table().take(row * _SIDE + column)
    return values


def field(rng: Generator, places: Floats, width: float, channels: int = 1) -> Floats:
    """A Gaussian random field over points in space, by random Fourier features."""
    waves = 40
    frequencies = rng.standard_normal((places.shape[1], waves), np.float32) / np.float32(width)
    phases = rng.random(waves, np.float32) * np.float32(2 * np.pi)
    weights = rng.standard_normal((waves, channels), np.float32) * (2 / waves) ** 0.5
    values: Floats = np.cos(places @ frequencies + phases) @ weights
    return values


def ramp(values: Floats, start: float, end: float) -> Floats:
    """0 at `start`, rising smoothly to 1 at `end`."""
    share = ((values - float(start)) / float(end - start)).clip(0, 1)
    eased: Floats = share * share * (3 - 2 * share)
    return eased
