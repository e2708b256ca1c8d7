"""The colour and fine relief of skin."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from earmark.anatomy import Floats
from earmark.rendering.mesh import ear_coordinates
from earmark.rendering.noise import field, noise, ramp

# Linear RGB albedo, from the lightest skin to the darkest.
_TONES = np.array([(0.72, 0.5, 0.42), (0.58, 0.38, 0.27), (0.33, 0.19, 0.12), (0.08, 0.046, 0.034)])


@dataclass(frozen=True)
class Marks:
    """What a person's skin shows in any light."""

    tint: Floats  # (vertices, 3): a factor for flush, mottling, lips, brows and the ear's canal
    moles: Floats  # (moles, 5): place on the average head, radius and darkness
    freckles: float
    wrinkles: float
    seed: int

    @classmethod
    def draw(cls, rng: Generator, rest: Floats, ear: Floats) -> Self:
        across, up, forward = np.abs(rest[:, 0]), *rest[:, 1:].T
        u, v = ear_coordinates(rest).T
        face = ramp(forward, 7, 9)
        lips = face * ramp(np.hypot(across / 2.6, (up + 3.6) / 1.0), 1.1, 0.8)
        arch = up - 5.4 + 0.07 * (across - 3.6) ** 2
        brows = face * ramp(np.hypot((across - 3.4) / 2.4, arch / 0.5), 1.2, 0.6)
        canal = ear * ramp(np.hypot(u - 0.33, (v - 0.17) / 1.5), 0.15, 0.03)
        canal *= ramp(across, 7.3, 6.8)
        flush = 0.05 * field(rng, rest, 0.8)[:, 0] + ear * rng.uniform(0, 0.2)
        flush += lips * rng.uniform(0.3, 0.9)
        shade = 0.04 * field(rng, rest, 0.6)[:, 0] + brows * rng.uniform(0.5, 2)
        shade += canal * rng.uniform(0, 1.8)
        tint = np.exp(-shade[:, None] - flush[:, None] * np.array([0.1, 1, 0.85], np.float32))

        count = rng.poisson(rng.choice([1.5, 8]))
        places = rest[rng.choice(np.flatnonzero(np.hypot(u, v) < 1.7), count)]
        moles = np.c_[places, 0.04 * rng.lognormal(0.2, 0.4, count), rng.uniform(0.3, 1.3, count)]
        freckles, wrinkles = rng.random(2) ** 3
        return cls(tint, moles.astype(np.float32), freckles, wrinkles, int(rng.integers(2**30)))


def skin_colour(tone: float) -> Floats:
    """`tone` runs from 0, the lightest, to 1."""
    steps = np.linspace(0, 1, len(_TONES))
    return np.array([np.interp(tone, steps, channel) for channel in _TONES.T], np.float32)


def skin_detail(marks: Marks, rest: Floats, pixel: float, seed: int) -> tuple[Floats, Floats]:
    """A factor for the albedo and a tilt for the normal. `pixel` is a pixel's size in cm."""
    across, down = rest[:, 2] + 0.6 * rest[:, 0], rest[:, 1] + 0.4 * rest[:, 0]

    def pattern(width: float, height: float, own: int) -> Floats:
        # A pattern that is finer than a pixel averages out.
        return noise(across / width, down / height, own) * min(1, 0.6 * width / pixel)

    pores, grain = pattern(0.05, 0.05, seed), pattern(0.06, 0.06, seed + 77_777)
    creases = np.exp(-np.square(4 * noise(across / 0.45, down / 2.2, marks.seed)))
    creases *= marks.wrinkles * ramp(pattern(1.3, 1.3, marks.seed + 999), 0.2, 1.2)
    dark = 0.022 * pores + 0.02 * pattern(0.2, 0.2, marks.seed + 5) + 0.22 * creases
    dark += 0.3 * marks.freckles * ramp(pattern(0.17, 0.17, marks.seed + 31_313), 1.3, 2.6)
    for *place, radius, darkness in marks.moles.tolist():
        band = np.flatnonzero(np.abs(rest[:, 1] - place[1]) < 2 * radius)
        gaps = np.linalg.norm(rest[band] - place, axis=1) / radius
        dark[band] += darkness * ramp(gaps, 1.4, 0.6)
    tilt = np.stack([pores + grain, grain, pores + 3 * creases], 1) * np.float32(0.035)
    return np.exp(-dark[:, None] * np.array([0.85, 1.1, 1.2], np.float32)), tilt
