"""Shaded synthetic ears. No real ear may ship, so the demo and the tests draw their own."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

Field = NDArray[np.floating]

_WIDTH, _HEIGHT = 144, 192
# Landmarks of an average ear, facing right: x grows toward the face and y downward.
_RIM = [(0.36, -0.42), (0.26, -0.72), (-0.06, -0.86), (-0.40, -0.70), (-0.53, -0.30),
        (-0.44, 0.14), (-0.22, 0.50), (0.00, 0.80), (0.24, 0.78), (0.36, 0.52)]  # fmt: skip
_ANTIHELIX = [(-0.05, -0.62), (-0.22, -0.38), (-0.25, -0.05), (-0.14, 0.24), (0.06, 0.33)]
_LOWER_CRUS = [(0.22, -0.42), (0.02, -0.36), (-0.18, -0.22)]
_HELIX_ROOT = [(0.34, -0.40), (0.24, -0.18), (0.02, -0.08)]
_CONCHA = [(0.10, -0.24), (0.00, -0.06), (0.08, 0.12), (0.22, 0.14), (0.22, 0.36)]
_TRAGUS = [(0.38, -0.04), (0.31, 0.10), (0.36, 0.28)]


def draw_ear(person: int, photo: int = 0) -> Image.Image:
    """`person` decides the ear's shape and colour, and `photo` the pose and light."""
    relief, albedo = _anatomy(person)
    rng = np.random.default_rng([person, photo])
    slope_y, slope_x = np.gradient(relief, 2 / _HEIGHT)
    light_x, light_y = rng.uniform(-0.25, 0.25), rng.uniform(-0.6, -0.3)
    lit = (1 - slope_x * light_x - slope_y * light_y) / np.sqrt(1 + slope_x**2 + slope_y**2)
    depth = np.clip(0.72 + 2.4 * relief, 0.1, 1)  # hollows get less light
    # Light that scatters under the skin keeps shadows red.
    shade = ((0.3 + 0.7 * lit.clip(0, 1.1)) * depth)[..., None] ** np.array([0.8, 1.05, 1.15])
    pixels = albedo * shade * rng.uniform(0.92, 1.08) + rng.normal(0, 2, (_HEIGHT, _WIDTH, 1))
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    image = image.rotate(rng.uniform(-5, 5), Image.Resampling.BICUBIC)
    left, top, right, bottom = rng.integers(8, 13, 4).tolist()
    return image.crop((left, top, _WIDTH - right, _HEIGHT - bottom))


def draw_portrait(person: int, photo: int = 0) -> Image.Image:
    """The ear on the side of a head, as a camera at a desk would frame it."""
    ear = draw_ear(person, photo).resize((210, 290), Image.Resampling.BICUBIC)
    # The skin and hair at the drawing's edges run on outward, to make the head.
    spread = np.pad(np.asarray(ear), ((95, 95), (215, 215), (0, 0)), "edge")
    head, outline = Image.fromarray(spread), Image.new("L", (640, 480))
    ImageDraw.Draw(outline).rounded_rectangle((215, 95, 425, 385), 60, 255)
    blurred = head.filter(ImageFilter.GaussianBlur(45))
    return Image.composite(head, blurred, outline.filter(ImageFilter.GaussianBlur(6)))


@lru_cache(maxsize=64)
def _anatomy(person: int) -> tuple[Field, Field]:
    """The height of the skin above the head, and its colour."""
    rng = np.random.default_rng(person)
    y, x = np.mgrid[-1.1 : 1.1 : _HEIGHT * 1j, -0.825 : 0.825 : _WIDTH * 1j]
    points = x + 1j * y
    # One smooth warp moves neighbouring folds together, so they differ but do not cross.
    for _ in range(8):
        centre, push = complex(*rng.uniform(-0.7, 0.7, 2)), complex(*rng.normal(0, 0.09, 2))
        points = points + push * _bell(np.abs(points - centre), 0.45)

    def curve(landmarks: list[tuple[float, float]]) -> NDArray[np.complexfloating]:
        return _smooth((landmarks + rng.normal(0, 0.03, (len(landmarks), 2))) @ np.array([1, 1j]))

    def fold(line: NDArray[np.complexfloating], width: float, height: float) -> Field:
        distance = np.abs(points[..., None] - line).min(axis=-1)
        return height * rng.uniform(0.6, 1.4) * _bell(distance, width * rng.uniform(0.7, 1.35))

    rim = curve(_RIM)
    rim = np.append(rim, np.linspace(rim[-1], rim[0], 40)[1:-1])  # closed along the cheek
    # The rim's winding number is 1 inside the ear and 0 outside.
    rays = rim - points[..., None]
    inside = np.abs(np.angle(np.roll(rays, 1, axis=-1) / rays).sum(axis=-1)) > np.pi
    edge = np.abs(rays).min(axis=-1) * np.where(inside, 1, -1)
    attached = np.clip((points.real - 0.2) / 0.25, 0, 1) * _bell(points.imag - 0.1, 0.7)
    lobe = np.clip((points.imag - rng.uniform(0.2, 0.45)) / 0.25, 0, 1)
    helix = rng.uniform(0.05, 0.1)
    curl = 0.05 * _bell(edge - helix / 2, helix) - 0.1 * _bell(edge - 1.7 * helix, 0.05)
    folds = 0.09 * np.tanh(edge / 0.035 + 0.6) - 0.02 + curl * (1 - lobe)
    relief = folds * (1 - attached) + 0.07 * attached
    relief += np.maximum(fold(curve(_ANTIHELIX), 0.08, 0.08), fold(curve(_LOWER_CRUS), 0.05, 0.07))
    relief += fold(curve(_CONCHA), 0.13, -0.2) + fold(curve(_HELIX_ROOT), 0.06, 0.08)
    relief += fold(curve(_TRAGUS), 0.07, 0.07)

    skin = np.array([238, 190, 162]) * rng.uniform(0.55, 1) ** np.array([1, 1.2, 1.35])
    hair = np.array([62, 48, 40]) * rng.uniform(0.4, 1.6)
    hairline = np.clip(-edge / 0.08, 0, 1) * np.clip(rng.uniform(0, 1.5) - 3 * x - 2.5 * y, 0, 1)
    return relief, skin + (hair - skin) * hairline[..., None]


def _bell(distance: Field, width: float) -> Field:
    return np.exp(-((distance / width) ** 2))


def _smooth(corners: NDArray[np.complexfloating]) -> NDArray[np.complexfloating]:
    """Chaikin's corner cutting, which tends to a quadratic spline."""
    for _ in range(4):
        cuts = corners[:-1, None] + np.diff(corners)[:, None] * np.array([0.25, 0.75])
        corners = np.concatenate([corners[:1], cuts.ravel(), corners[-1:]])
    return corners
