"""What is worn on and around a head, and its eyes and shoulders, as meshes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.interpolate import CubicSpline

from earmark.anatomy import LANDMARKS, Floats, Side
from earmark.rendering.head import SIDES, Head
from earmark.rendering.mesh import Indices, unit

_METALS = [(0.6, 0.6, 0.62), (0.7, 0.5, 0.16), (0.8, 0.78, 0.74), (0.02, 0.02, 0.02)]
_PLASTICS = [(0.85, 0.85, 0.85), (0.015, 0.015, 0.015), (0.1, 0.05, 0.03), (0.3, 0.5, 0.7)]
_RINGS, _SPOKES = 20, 12


class Part(NamedTuple):
    vertices: Floats  # (rings, spokes, 3)
    normals: Floats
    colour: Floats  # albedo, for the part or for each ring
    gloss: float


@dataclass(frozen=True)
class Worn:
    earring: bool = False
    glasses: bool = False
    earbud: bool = False
    mask: bool = False
    seed: int = 0

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        earring, glasses, earbud, mask = (rng.random(4) < [0.2, 0.14, 0.07, 0.07]).tolist()
        return cls(earring, glasses, earbud, mask, int(rng.integers(2**30)))


def props(head: Head, worn: Worn) -> tuple[Floats, Indices]:
    """Each vertex's place, normal, albedo and gloss; and the triangles."""
    shirt = np.random.default_rng(worn.seed).random(4)
    torso = _ball(np.array([0, -30, -2.5]), (23, 19.5, 12.5))
    parts = [Part(*torso, shirt[0] ** 2 * (0.4 + 0.6 * shirt[1:]), 0)]
    for side in SIDES:
        parts += _one_side(head, side, worn)
    columns = [
        np.concatenate(
            [
                part.vertices,
                part.normals,
                np.broadcast_to(part.colour, part.normals.shape),
                np.full((_RINGS, _SPOKES, 1), part.gloss),
            ],
            2,
        )
        for part in parts
    ]
    grid = np.arange(len(parts) * _RINGS * _SPOKES).reshape(-1, _RINGS, _SPOKES)
    beside = np.roll(grid, 1, 2)
    quads = np.stack([grid[:, :-1], beside[:, :-1], beside[:, 1:], grid[:, 1:]], -1).reshape(-1, 4)
    triangles = np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]])
    return np.reshape(columns, (-1, 10)).astype(np.float32), triangles


def _one_side(head: Head, side: Side, worn: Worn) -> list[Part]:
    rng = np.random.default_rng(worn.seed)  # both sides wear the same
    flip = np.array([1 if side == "left" else -1, 1, 1])
    at = dict(zip(LANDMARKS, head.landmarks(side) * flip, strict=True))

    def skin(rest: Sequence[float], offset: Sequence[float] = (0, 0, 0)) -> Floats:
        """This person's place for a place on the average head."""
        gaps = head.rest - np.array(rest * flip, np.float32)
        place: Floats = head.vertices[np.einsum("ij,ij->i", gaps, gaps).argmin()] * flip + offset
        return place

    eye = (skin((3.2, 3.9, 9.6)) + skin((3.2, 3.0, 9.5))) / 2
    iris = np.interp(range(_RINGS), [0, 1, 2, 3, 4], [0.01, 0.01, 0.1, 0.06, 0.55])
    parts = [Part(*_ball(eye - [0, 0, 1.3], (1.3, 1.3, 1.3)), iris[:, None, None], 1)]
    metal, plastic = rng.choice(_METALS), rng.choice(_PLASTICS, 3)
    if worn.earring:
        hole = (at["lobe bottom"] + at["lobe back"] + at["antitragus"] + at["lobe front"]) / 4
        hole[0] = max(at[name][0] for name in ("lobe bottom", "lobe back", "antitragus"))
        radius = rng.uniform(0.12, 0.4)
        if rng.random() < 0.6:
            parts.append(Part(*_ball(hole, (radius,) * 3), metal, 1.5))
        else:
            turn = np.linspace(0, 2 * np.pi, 9)[:, None]
            hoop = np.sin(turn) * [0.8, 0, 0.6] + (np.cos(turn) - 1) * [0, 1, 0]
            parts.append(
                Part(*_tube(hole + 4 * radius * hoop, rng.uniform(0.05, 0.14)), metal, 1.5)
            )
    if worn.earbud:
        bowl = (at["tragus"] + at["antitragus"]) / 2 + [-0.1, 0.3, -0.15]
        parts.append(Part(*_ball(bowl, rng.uniform(0.6, 0.95, 3)), plastic[0], 0.8))
        if rng.random() < 0.6:
            stem = bowl + np.array([(0.4, 0, 0), (0.6, -1.2, 0.6), (0.55, -2.6, 1.2)])
            parts.append(Part(*_tube(stem, 0.28), plastic[0], 0.8))
    over, behind = skin((7.6, 3.4, 0.5), (0.25, 0.1, 0)), skin((6.9, 1.2, -1.2), (0.15, 0, 0))
    around = skin((7.4, 3.0, -1.1), (0.15, 0, 0))
    if worn.glasses:
        thickness, lens = rng.uniform(0.06, 0.25), np.add(eye, [0.2, 0, 1.7])
        turn = np.linspace(0, 2 * np.pi, 9)[:, None]
        rim = lens + np.cos(turn) * [2.7, 0, -0.4] + np.sin(turn) * [0, rng.uniform(1.5, 2.3), 0]
        temple = skin((7.3, 3.9, 4.5), (0.55, 0, 0))
        arm = np.array([rim[0] + [0.6, 0.5, -0.2], temple, over, around, behind])
        parts += [Part(*_tube(line, thickness), plastic[1], 1) for line in (rim, arm)]
    if worn.mask:
        top, bottom = skin((6.4, 0.8, 6)), skin((5.2, -5, 5))
        upper = [top, skin((7.5, 2.3, 3)), over - [0.2, 0, 0], around, behind]
        lower = [behind, skin((6.6, -2.2, 1.0)), skin((6.2, -3.4, 3)), bottom]
        for strap in (upper, lower):
            parts.append(Part(*_tube(np.add(strap, [0.15, 0, 0]), 0.13), plastic[2], 0))
        mouth = skin((0, -3.4, 11.5), (1, 0.3, -3.6))
        parts.append(Part(*_ball(mouth, (5.9, 5.6, 5.9)), plastic[2], 0))
    return [
        part._replace(vertices=part.vertices * flip, normals=part.normals * flip) for part in parts
    ]


def _ball(centre: Floats, radii: Floats | tuple[float, ...]) -> tuple[Floats, Floats]:
    """Its first ring is the pole that faces forward."""
    down = np.linspace(0, np.pi, _RINGS)[:, None]
    around = np.linspace(0, 2 * np.pi, _SPOKES, endpoint=False)
    axes = np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)
    sphere = np.stack(np.broadcast_arrays(*axes), -1)
    return centre + sphere * radii, unit(sphere / radii)


def _tube(through: Floats, radius: float) -> tuple[Floats, Floats]:
    curve = CubicSpline(np.linspace(0, 1, len(through)), through, bc_type="natural")
    steps = np.linspace(0, 1, _RINGS)
    along = unit(curve(steps, 1))
    first = unit(np.cross(along, [0.7, 0.1, -0.7]))
    around = np.linspace(0, 2 * np.pi, _SPOKES, endpoint=False)[:, None]
    normals = np.cos(around) * first[:, None] + np.sin(around) * np.cross(along, first)[:, None]
    return curve(steps)[:, None] + radius * normals, normals
