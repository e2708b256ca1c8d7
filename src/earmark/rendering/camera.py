"""A pinhole camera, and the faults of a real one."""

import io
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from earmark.anatomy import Floats, Side, invert, project


@dataclass(frozen=True)
class Camera:
    eye: Floats
    axes: Floats  # rows: right, down and ahead
    distance: float  # to what it is aimed at
    window: Floats  # 2×3, from pixels to the plane one unit ahead
    size: tuple[int, int]  # width and height

    @classmethod
    def aimed(cls, target: Floats, side: Side, turn: float, tilt: float, distance: float) -> Self:
        """With no window yet. In degrees, `turn` is 0 beside the head and 90 before the face."""
        yaw = (turn - 90) * (1 if side == "right" else -1)
        rotation = Rotation.from_euler("xy", [-tilt, yaw], degrees=True)
        axes = rotation.apply(np.diag([1.0, -1, -1])).astype(np.float32)
        return cls(target - distance * axes[2], axes, distance, np.eye(2, 3), (0, 0))

    def framed(self, window: Floats, size: tuple[int, int]) -> Self:
        return replace(self, window=window, size=size)

    @property
    def pixel_size(self) -> float:
        """In centimetres, at the target."""
        return self.distance * float(np.hypot(*self.window[:, 1]))

    def rays(self) -> Floats:
        """One through the centre of each pixel, row by row, each one unit deep."""
        across, down, corner = np.vstack([self.window, [0, 0, 1]]).T @ self.axes
        columns, rows = (np.arange(length)[:, None] + 0.5 for length in self.size)
        rays = (corner + rows * down).astype("f4")[:, None] + (columns * across).astype("f4")
        flat: Floats = rays.reshape(-1, 3)
        return flat

    def project(self, points: Floats) -> tuple[Floats, Floats]:
        """Pixels and depths."""
        seen = (points - self.eye) @ self.axes.T
        depths = seen[:, 2].clip(0.01)
        return project(invert(self.window).astype("f4"), seen[:, :2] / depths[:, None]), depths

    def shows(self, points: Floats, margin: float = 0) -> NDArray[np.bool_]:
        places, _ = self.project(points)
        return np.asarray(((places > -margin) & (places < np.add(self.size, margin))).all(1))


@dataclass(frozen=True)
class Sensor:
    exposure: float = 0.7  # the linear level of well-lit skin
    gamma: float = 1.8
    blur: float = 0.55  # pixels
    noise: float = 0.004
    quality: int = 0  # of JPEG compression; 0 for none
    infrared: bool = False

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        return cls(
            exposure=float(rng.lognormal(-0.45, 0.35)),
            gamma=rng.uniform(1.4, 2.2),
            blur=0.5 + 1.2 * rng.random() ** 4,
            noise=0.003 + 0.03 * rng.random() ** 4,
            quality=int(rng.integers(40, 96)),
            infrared=rng.random() < 0.08,
        )

    def develop(self, radiance: Floats, rng: Generator) -> NDArray[np.uint8]:
        """From (height, width, channels) of linear light, in which well-lit skin is 1."""
        light = ndimage.gaussian_filter(radiance * self.exposure, (self.blur, self.blur, 0))
        if self.infrared:
            light = light[..., :1].repeat(radiance.shape[2], 2)
        squared = light * light
        light = light / np.sqrt(np.sqrt(1 + squared * squared))  # highlights roll off
        levels = light.clip(0) ** (1 / self.gamma)
        levels += self.noise * rng.standard_normal((*levels.shape[:2], 1), np.float32)
        pixels: NDArray[np.uint8] = (levels * 255 + 0.5).clip(0, 255).astype(np.uint8)
        if not self.quality:
            return pixels
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=self.quality)
        return np.asarray(Image.open(file))
