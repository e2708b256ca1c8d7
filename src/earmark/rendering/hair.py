"""Hair: a streaked layer on the scalp and jaw, and loose strands in front of it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from earmark.anatomy import Floats
from earmark.rendering.camera import Camera
from earmark.rendering.mesh import ear_coordinates, unit
from earmark.rendering.noise import noise, ramp

# The usual hairline seen from the side, from the nape to the brow: z, and the height there.
_HAIRLINE = np.transpose(
    [(-9, -6), (-4.5, -5), (-2.6, -1), (-1.9, 3.2), (0, 4), (1.6, 3), (2.2, 0.6), (3.3, 0.6),
     (4.2, 3.6), (6, 5.5), (7, 8.6), (12, 9.6)]
)  # fmt: skip
_BLACK, _BROWN, _FAIR = (0.012, 0.011, 0.011), (0.055, 0.03, 0.018), (0.33, 0.22, 0.11)
_RED, _GREY = (0.2, 0.07, 0.025), (0.36, 0.35, 0.34)


def hairline(rest: Floats) -> Floats:
    """For each point, how far it is inside the usual hairline, in centimetres."""
    line = np.stack([np.interp(np.linspace(0, 11, 70), range(12), axis) for axis in _HAIRLINE])
    gaps = np.abs((rest[:, 2] + 1j * rest[:, 1])[:, None] - (line[0] + 1j * line[1]).astype("c8"))
    inside: Floats = gaps.min(1) * np.sign(rest[:, 1] - np.interp(rest[:, 2], *_HAIRLINE))
    return inside.astype(np.float32)


class Roots(NamedTuple):
    """The vertices that hair may grow from."""

    vertices: Floats
    normals: Floats
    rest: Floats
    scalp: Floats  # as `hairline` gives it


@dataclass(frozen=True)
class Hair:
    colour: Floats
    length: float  # centimetres
    density: float
    recession: float  # how far its edge is inside the usual hairline
    sweep: float  # radians from straight down, toward the back
    curl: float
    lift: float  # how far loose strands stand off, and so how many fall over the ear
    beard: float
    seed: int

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        colour = rng.choice([_BLACK, _BROWN, _FAIR, _RED, _GREY], p=[0.42, 0.3, 0.13, 0.04, 0.11])
        length = rng.choice([0.2, 1.2, 3, 9], p=[0.2, 0.3, 0.2, 0.3]) * rng.uniform(0.7, 1.4)
        return cls(
            colour=(colour * rng.lognormal(0, 0.35)).astype(np.float32),
            length=float(length),
            density=rng.uniform(0, 0.9) if length < 0.5 else rng.uniform(0.9, 1.3),
            recession=rng.uniform(-0.3, 0.7),
            sweep=rng.normal(0.45, 0.45),
            curl=rng.random() ** 3,
            lift=rng.uniform(0.1, 0.5) if rng.random() < 0.85 else rng.uniform(0.6, 1.2),
            beard=rng.uniform(0.2, 1) * (rng.random() < 0.25),
            seed=int(rng.integers(2**30)),
        )

    def layer(self, rest: Floats, scalp: Floats, pixel: float) -> tuple[Floats, Floats]:
        """At each point of skin, the share that hair covers and the hair's albedo."""
        up, forward = rest[:, 1], rest[:, 2] - 0.4 * np.abs(rest[:, 0])
        cos, sin = float(np.cos(self.sweep)), float(np.sin(self.sweep))
        along = up * cos + forward * sin
        across = forward * cos - up * sin + 0.035 * along**2
        across += 0.3 * self.curl * np.sin(2.3 * along + 1.7 * across) + 0.1 * np.sin(along)
        fine = max(0.035, 1.2 * pixel)
        strands = noise(across / fine, along / max(0.4 * self.length, fine), self.seed)
        locks = noise(across / max(0.3, 3 * pixel), along / (0.5 + self.length), self.seed + 4321)
        edge = scalp - self.recession + 0.13 * locks + 0.2 * strands
        cover = ramp(edge, -0.4, 0.7) * self.density * (1 + 0.25 * strands)
        if self.beard:
            jaw = ramp(rest[:, 2] + 0.15 * up, 1.9, 3) * ramp(up + 0.3 * rest[:, 2], 2, 0.5)
            stubble = noise(across / fine, along / (fine + 0.15 * self.beard), self.seed + 99)
            cover += self.beard * jaw * ramp(up, -11, -8.5) * (0.7 + 0.35 * stubble)
        return cover.clip(0, 1), self.colour * np.exp(0.35 * strands + 0.3 * locks)[:, None]

    def strands(
        self, roots: Roots, camera: Camera, depth: Floats, ear: Floats
    ) -> tuple[Floats, Floats]:
        """Images of the share that loose strands cover, and of their albedo."""
        rng, (vertices, normals, rest, scalp) = np.random.default_rng(self.seed), roots
        far_from_ear = np.linalg.norm(ear_coordinates(rest), axis=1) > 1.05
        rooted = np.flatnonzero((scalp > self.recession) & far_from_ear & (rest[:, 2] < 7))
        locks, each = (260 if self.length > 1 else 60), 5
        chosen = rng.choice(rooted, locks).repeat(each)

        def scatter(spread: float) -> Floats:
            shared = rng.standard_normal((locks, 3), np.float32).repeat(each, 0)
            return spread * (shared + 0.4 * rng.standard_normal((len(chosen), 3), np.float32))

        out = normals[chosen]
        swept = np.array([0, -np.cos(self.sweep), -np.sin(self.sweep)], np.float32)
        heading: Floats = swept + scatter(0.14)
        heading = unit(heading - out * (heading * out).sum(1, keepdims=True))
        bend, starts = scatter(0.08 + 0.2 * self.curl), vertices[chosen] + scatter(0.2)
        lengths = self.length * rng.uniform(0.4, 1.1, (len(chosen), 1)).astype(np.float32)
        bend[:, 1] -= min(0.06 * self.length, 0.6)

        pixel = camera.pixel_size
        shown = camera.shows(starts + 0.5 * lengths * heading, margin=0.5 * self.length / pixel)
        steps = int(np.clip(1.2 * self.length / pixel, 3, 260))
        t = np.linspace(0, 1, steps, dtype=np.float32)
        # Each strand is a sum of three fixed curves: straight, bent, and rising off the scalp.
        rise = 1 - np.exp(-t * self.length / 1.2)
        controls = np.stack([starts, lengths * heading, lengths * bend, self.lift * out], 1)[shown]
        points = (np.stack([t**0, t, t * t, rise], 1) @ controls).reshape(-1, 3)
        places, distances = camera.project(points)
        column, row = (places + rng.random(places.shape, np.float32) - 0.5).astype(np.int32).T
        height, width = depth.shape
        inside = np.flatnonzero((column > 0) & (column < width) & (row > 0) & (row < height))
        cells = (row * width + column)[inside]
        seen = distances[inside] < depth.ravel()[cells] + 0.05
        # Most hair is cut around the ear, or tucked behind it.
        tucked = (rng.random(locks).repeat(each) > 0.5 * self.lift**4)[shown].repeat(steps)
        seen &= ~(tucked[inside] & (ear[cells] > 0.5))
        shine = np.exp(1.3 * scatter(0.4)[shown, 0]).repeat(steps)[inside][seen]
        count, bright = (
            ndimage.gaussian_filter(
                np.bincount(cells[seen], weights, depth.size).reshape(depth.shape).astype("f4"),
                0.55,
            )
            for weights in (None, shine)
        )
        # A strand stands for more hairs the further away the camera is.
        opacity = (0.3 + 2 * pixel) * self.length / (pixel * steps)
        return 1 - np.exp(-opacity * count), self.colour * (bright / (count + 1e-4))[..., None]
