"""Clutter to stand behind a head."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from earmark.anatomy import Floats


def clutter(rng: Generator, size: tuple[int, int]) -> Image.Image:
    """Overlapping shapes, curves and letters of all sizes, which have a photo's statistics."""
    base, variety = rng.uniform(10, 245), rng.uniform(8, 90)

    def colour() -> tuple[int, ...]:
        if rng.random() < 0.15:  # like skin, so that colour alone makes no ear
            return tuple((np.array([225, 165, 135]) * rng.uniform(0.3, 1.1)).astype(int).tolist())
        levels = base + variety * (rng.normal() + 0.4 * rng.normal(size=3))
        return tuple(levels.clip(0, 255).astype(int).tolist())

    image = Image.new("RGB", size, colour())
    pen = ImageDraw.Draw(image)
    for reach in np.sort(max(size) * 0.6 * rng.uniform(0.2, 1, rng.choice([0, 6, 50])) ** 3)[::-1]:
        centre, half = rng.random(2) * size, reach * rng.uniform(0.3, 1, 2) + 1
        box, kind = [*(centre - half), *(centre + half)], rng.integers(6)
        if kind == 0:
            pen.rectangle(box, colour())
        elif kind == 1:
            pen.polygon((centre + reach * rng.normal(size=(3, 2))).ravel().tolist(), colour())
        elif kind == 2:
            start = rng.uniform(0, 360)
            pen.arc(box, start, start + rng.uniform(90, 360), colour(), int(1 + reach / 6))
        elif kind == 3:
            letters = bytes(rng.integers(48, 123, 5).tolist()).decode()
            pen.text((box[0], box[1]), letters, colour(), font_size=int(8 + reach))
        else:
            pen.ellipse(box, colour())
    return image.filter(ImageFilter.GaussianBlur(max(size) / 200 * float(rng.choice([0.3, 1, 4]))))


def background(rng: Generator, size: tuple[int, int]) -> Floats:
    """In linear light."""
    linear: Floats = 1.6 * (np.asarray(clutter(rng, size), np.float32) / 255) ** 2
    return linear
