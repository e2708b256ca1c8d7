"""A person, a camera and a light, put together as a labelled picture."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from earmark.anatomy import Floats, Side, compose, fit_frame, invert
from earmark.recognition.aligning import upright
from earmark.rendering.camera import Camera, Sensor
from earmark.rendering.head import Head
from earmark.rendering.light import Light, shade
from earmark.rendering.mesh import HALF_LENGTH, ear_coordinates
from earmark.rendering.surfaces import Appearance, trace

_WIDTH_SEEN, _SHEAR_SEEN = 0.7, 0.15  # by the shipped locators, on rendered ears


@dataclass(frozen=True)
class Pose:
    side: Side  # the ear that the camera is aimed at
    turn: float  # degrees: 0 in profile, and 90 facing the camera
    tilt: float  # degrees by which the camera looks down
    distance: float  # centimetres

    @classmethod
    def draw(cls, rng: Generator, side: Side, turned: float = 0.35) -> Self:
        """The share `turned` are taken as portraits are, with the face toward the camera."""
        if rng.random() < turned:
            return cls(side, rng.uniform(20, 72), rng.normal(0, 12), rng.uniform(50, 200))
        distance = 5 * 40 ** rng.beta(2, 2)
        return cls(side, min(max(rng.normal(7, 19), -30), 65), rng.normal(0, 15), distance)

    def camera(self, head: Head) -> Camera:
        target = head.landmarks(self.side).mean(0)
        return Camera.aimed(target, self.side, self.turn, self.tilt, self.distance)


def photo_camera(
    head: Head,
    pose: Pose,
    size: tuple[int, int],
    ear_length: float,
    roll: float = 0,
    place: tuple[float, float] = (0.5, 0.5),
) -> Camera:
    """An average ear would be `ear_length` pixels long. `place` is in shares of the picture."""
    cos, sin = np.cos(np.radians(roll)), np.sin(np.radians(roll))
    turned = np.array([[cos, -sin], [sin, cos]]) * 2 * HALF_LENGTH / (ear_length * pose.distance)
    window = np.column_stack([turned, -turned @ np.multiply(place, size)])
    return pose.camera(head).framed(window, size)


def aligned_camera(head: Head, pose: Pose, size: tuple[int, int], to_ear: Floats) -> Camera:
    """One whose pixels fall near the ear coordinates that the affine map `to_ear` gives them."""
    camera, points = pose.camera(head), head.points(pose.side)
    frame = fit_frame(
        ear_coordinates(head.rest[points]),
        camera.project(head.vertices[points])[0],
        0.1 + (head.normals[points] @ -camera.axes[2]).clip(0),
    )
    return camera.framed(compose(as_located(frame), to_ear), size)


def as_located(frame: Floats) -> Floats:
    """A locator sees little of an ear's true shear, and only part of its foreshortening."""
    (width, _, _), (shear, _, _) = compose(invert(turned := upright(frame)), frame)
    width = np.sign(width) + _WIDTH_SEEN * (width - np.sign(width))
    return compose(turned, np.array([[width, 0, 0], [_SHEAR_SEEN * shear, 1, 0]]))


class Scene:
    def __init__(
        self, head: Head, appearance: Appearance, camera: Camera, infrared: bool = False
    ) -> None:
        self.head, self.camera = head, camera
        self._surfaces = trace(head, appearance, camera, infrared)
        self._shape = camera.size[::-1]

    def radiance(self, light: Light, background: Floats, rng: Generator) -> Floats:
        cover = self._surfaces.cover.reshape(*self._shape, 1)
        return shade(self._surfaces, light, rng) * cover + background * (1 - cover)

    def photograph(
        self, light: Light, background: Floats, sensor: Sensor, rng: Generator
    ) -> NDArray[np.uint8]:
        return sensor.develop(self.radiance(light, background, rng), rng)

    def mask(self, side: Side) -> Floats:
        """The share of each pixel that shows this ear, bare."""
        own = (self._surfaces.rest[:, 0] > 0) == (side == "left")
        shares: Floats = (self._surfaces.ear * own).reshape(self._shape)
        return shares

    @cached_property
    def coordinates(self) -> Floats:
        """Each pixel's ear coordinates, as (height, width, 2)."""
        return ear_coordinates(self._surfaces.rest).reshape(*self._shape, 2)

    def frame(self, side: Side) -> Floats | None:
        """None if hardly any of the ear shows."""
        mask = self.mask(side)
        rows, columns = np.nonzero(mask > 0.3)
        points = self.coordinates[rows, columns]
        if len(rows) < 12 or (points.std(0) < [0.1, 0.25]).any():
            return None
        return fit_frame(points, np.c_[columns, rows] + 0.5, mask[rows, columns])

    def landmarks(self, side: Side) -> Floats:
        return self.camera.project(self.head.landmarks(side))[0]

    def points(self, side: Side) -> Floats:
        """For each of `Head.points`, its pixel and whether it shows."""
        pixels, depths = self.camera.project(self.head.vertices[self.head.points(side)])
        column, row = pixels.astype(int).clip(0, np.subtract(self.camera.size, 1)).T
        nearest = self._surfaces.depths.reshape(self._shape)[row, column]
        shown = (np.abs(depths - nearest) < 0.3) & (self.mask(side)[row, column] > 0.5)
        return np.column_stack([pixels, shown])
