"""Rendered people who keep their looks, in photos and in clips of a turning head."""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from earmark.anatomy import LANDMARKS, Floats, Side
from earmark.rendering.backgrounds import background
from earmark.rendering.camera import Sensor
from earmark.rendering.head import Head
from earmark.rendering.light import Light
from earmark.rendering.props import Worn
from earmark.rendering.scenes import Pose, Scene, photo_camera
from earmark.rendering.surfaces import Appearance


class Framing(StrEnum):
    CROP = "crop"  # little but the ear
    CLOSE = "close"  # as a phone or a desk's camera takes it
    HEAD = "head"


# The picture's width and height, an average ear's length in it, and the camera's distances.
_FRAMINGS = {
    Framing.CROP: ((160, 224), 168, (12, 80)),
    Framing.CLOSE: ((640, 480), 250, (8, 50)),
    Framing.HEAD: ((960, 720), 115, (50, 200)),
}
FRAMES_A_SECOND = 15


class Picture(NamedTuple):
    image: Image.Image
    mask: Image.Image  # of the bare ear
    labels: dict[str, Any]


class _Setting(NamedTuple):
    appearance: Appearance
    light: Light
    background: Floats
    sensor: Sensor
    roll: float


class Person:
    """With `easy`, the ear is bare, near profile and well lit, as a careful enrolment has it.

    `scale` is the pictures' size, as a share of the framing's.
    """

    def __init__(
        self, seed: int, number: int, framing: Framing, *, easy: bool = False, scale: float = 1
    ) -> None:
        self._head, self._key, self._easy = Head(seed, number), [seed, number], easy
        (width, height), length, self._distances = _FRAMINGS[framing]
        self._size, self._length = (round(scale * width), round(scale * height)), scale * length
        self._appearance = Appearance.draw(np.random.default_rng([*self._key, 4]))

    def photo(self, number: int, side: Side) -> Picture:
        rng = np.random.default_rng([*self._key, 5, number])
        spread = 0.5 if self._easy else 1
        turn, tilt = rng.normal([12, 0], np.multiply(spread, [17, 10]))
        pose = Pose(side, turn, tilt, rng.uniform(*self._distances))
        return self._picture(pose, self._setting(rng), rng)

    def clip(self, number: int, side: Side, seconds: float = 2) -> Iterator[Picture]:
        """The head turns toward the camera, by 20° to 40°."""
        rng = np.random.default_rng([*self._key, 6, number])
        setting, distance = self._setting(rng), rng.uniform(*self._distances)
        start, sweep, tilt = rng.normal(-3, 6), rng.uniform(20, 40), rng.normal(0, 6)
        for share in np.linspace(0, 1, round(seconds * FRAMES_A_SECOND)):
            turn = start + sweep * (1 - np.cos(np.pi * share)) / 2
            yield self._picture(
                Pose(side, turn, tilt + 2 * np.sin(5 * share), distance), setting, rng
            )

    def _setting(self, rng: Generator) -> _Setting:
        looks, behind = self._appearance, background(rng, self._size)
        if self._easy:
            looks = replace(looks, hair=replace(looks.hair, lift=0.2), worn=Worn())
            return _Setting(looks, Light.draw(rng, 0.4), behind, Sensor(), rng.normal(0, 4))
        today = replace(looks.worn, earbud=rng.random() < 0.05, mask=rng.random() < 0.05)
        looks = replace(looks, hair=replace(looks.hair, seed=int(rng.integers(2**30))), worn=today)
        return _Setting(looks, Light.draw(rng), behind, Sensor.draw(rng), rng.normal(0, 8))

    def _picture(self, pose: Pose, setting: _Setting, rng: Generator) -> Picture:
        camera = photo_camera(self._head, pose, self._size, self._length, setting.roll)
        scene = Scene(self._head, setting.appearance, camera, setting.sensor.infrared)
        pixels = scene.photograph(setting.light, setting.background, setting.sensor, rng)
        landmarks = scene.landmarks(pose.side).astype(float).round(1)
        labels = {
            "side": pose.side,
            **{name: round(getattr(pose, name), 1) for name in ("turn", "tilt", "distance")},
            "roll": round(setting.roll, 1),
            "infrared": bool(setting.sensor.infrared),
            "landmarks": dict(zip(LANDMARKS, landmarks.tolist(), strict=True)),
            "points": scene.points(pose.side).astype(float).round(1).tolist(),
        }
        mask = Image.fromarray((scene.mask(pose.side) * 255).round().astype(np.uint8))
        return Picture(Image.fromarray(pixels), mask, labels)
