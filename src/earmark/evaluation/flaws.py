"""Flaws that poor photos share. Each is the same on every photo, as one camera's would be.

A flaw takes a square close-up, in which the ear is upright, in the middle and 0.6 of the side long.
"""

import io
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from earmark.anatomy import Floats
from earmark.photos import PhotoSource, load_photo
from earmark.recognition.aligning import mean_colour
from earmark.recognition.detections import Box

SIDE = 320
_EAR_SHARE = 0.6

Flaw = Callable[[Image.Image], Image.Image]


def close_up(photo: PhotoSource, box: Box) -> Image.Image:
    side = round(max(box.width, box.height) / _EAR_SHARE)
    left, top = box.x + (box.width - side) // 2, box.y + (box.height - side) // 2
    image = load_photo(photo).image
    ground = Image.new("RGB", (side, side), mean_colour(image))
    ground.paste(image, (-left, -top))
    return ground.resize((SIDE, SIDE), Image.Resampling.BICUBIC)


def _of_pixels(change: Callable[[Floats], Floats]) -> Flaw:
    return lambda image: Image.fromarray(
        change(np.asarray(image, np.float32)).clip(0, 255).astype(np.uint8)
    )


def _drawn(draw: Callable[[ImageDraw.ImageDraw], object]) -> Flaw:
    def flaw(image: Image.Image) -> Image.Image:
        draw(ImageDraw.Draw(copy := image.copy(), "RGBA"))
        return copy

    return flaw


def _noise(pixels: Floats, deviation: float) -> Floats:
    """Seeded by the picture, so that no two photos share their grain."""
    rng = np.random.default_rng(int(pixels.sum(dtype=float)))
    return pixels + deviation * rng.standard_normal(pixels.shape, np.float32)


def _compressed(image: Image.Image) -> Image.Image:
    image.reduce(2).save(file := io.BytesIO(), "JPEG", quality=5)
    return Image.open(file).convert("RGB")


def _strands(pen: ImageDraw.ImageDraw) -> None:
    for top, bottom in np.random.default_rng(0).normal(160, 45, (30, 2)):
        pen.line([top, 0, bottom, SIDE], (30, 20, 15, 220), 2)


def _fence(pen: ImageDraw.ImageDraw) -> None:
    for start in range(-SIDE, SIDE, 44):
        pen.line([start, 0, start + SIDE, SIDE], "silver", 3)
        pen.line([start + SIDE, 0, start, SIDE], "silver", 3)


def _watermark(pen: ImageDraw.ImageDraw) -> None:
    pen.multiline_text((70, 80), "CAM 04\n12:31:07\nGATE B", (255, 255, 255, 200), font_size=44)


_y, _x = (np.indices((SIDE, SIDE), np.float32)[..., None] + 0.5) / SIDE * 2 - 1
_STRIPES: Floats = np.where(np.sin(30 * _y) > 0, 1, 0.5)
_GLARE: Floats = 230 * np.exp(-9 * (_x**2 + (_y + 0.2) ** 2))
_GREEN: Floats = np.array([0.4, 1, 0.6], np.float32)

# The shipped models train on flaws of these kinds.
TRAINED: dict[str, Flaw] = {
    "none": lambda image: image,
    "on its side": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "upside down": lambda image: image.transpose(Image.Transpose.ROTATE_180),
    "white oval": _drawn(lambda pen: pen.ellipse([130, 125, 190, 205], "white")),
    "top covered": _drawn(lambda pen: pen.rectangle([0, 0, SIDE, 140], (35, 30, 28))),
    "strands of hair": _drawn(_strands),
    "dark and noisy": _of_pixels(lambda pixels: _noise(0.12 * pixels, 8)),
    "overexposed": _of_pixels(lambda pixels: 2 * pixels + 20),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(5)),
    "shaken": lambda image: image.filter(ImageFilter.BoxBlur((11, 0))),
    "tiny": lambda image: image.reduce(8),
    "striped shadow": _of_pixels(lambda pixels: pixels * _STRIPES),
    "colour cast": _of_pixels(lambda pixels: pixels * _GREEN),
    "compressed": _compressed,
    "oversharpened": lambda image: image.filter(ImageFilter.UnsharpMask(6, 700, 0)),
}
UNTRAINED: dict[str, Flaw] = {
    "text": _drawn(_watermark),
    "wire fence": _drawn(_fence),
    "skin-coloured plaster": _drawn(lambda pen: pen.rectangle([100, 150, 220, 200], "tan")),
    "ring": _drawn(lambda pen: pen.ellipse([120, 110, 200, 210], None, "black", 9)),
    "glare": _of_pixels(lambda pixels: pixels + _GLARE),
    "fog": lambda image: ImageEnhance.Contrast(image).enhance(0.12),
    "pixelated": lambda image: image.reduce(10).resize(image.size, Image.Resampling.NEAREST),
    "posterised": partial(ImageOps.posterize, bits=2),
    "negative": ImageOps.invert,
    "stretched": lambda image: image.resize((SIDE * 8 // 5, SIDE)),
}
FLAWS = TRAINED | UNTRAINED
