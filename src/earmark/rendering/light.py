"""One lamp and a sky, falling on skin."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from earmark.anatomy import Floats
from earmark.rendering.mesh import unit
from earmark.rendering.surfaces import Surfaces

_SCATTER = (0.12, 0.05, 0.04)  # how far red, green and blue travel under the skin, in cm


@dataclass(frozen=True)
class Light:
    """Directions are the camera's: right, down and ahead."""

    lamp: Floats  # toward it
    softness: float  # its angular radius
    ambient: float  # the sky's strength beside the lamp's
    bright_side: Floats  # of the sky
    colour: Floats
    roughness: float
    fill: float  # from 0 to 1: how much light reaches hollows

    @classmethod
    def draw(cls, rng: Generator, spread: float = 0.8) -> Self:
        """The lamp strays further from the camera as `spread` grows. At 0 it is a flash."""
        stray = spread * rng.choice([0.15, 1, 1, 1.6])
        warmth = rng.normal(0, 0.11)
        return cls(
            lamp=unit(np.array([0, -0.45, 0]) * stray + rng.normal(0, stray, 3) - [0, 0, 0.9]),
            softness=float(rng.choice([0.02, 0.12, 0.3])),
            ambient=float(rng.lognormal(-0.8, 0.9)),
            bright_side=rng.normal([0, -0.4, -0.2], 0.45),
            colour=np.exp([warmth, rng.normal(0, 0.025), -warmth]),
            roughness=rng.uniform(0.27, 0.5),
            fill=rng.random(),
        )


def shade(surfaces: Surfaces, light: Light, rng: Generator) -> Floats:
    """Linear RGB, as (height, width, 3), scaled so that the well-lit parts of the ear are 1."""
    camera, normals, albedo = surfaces.camera, surfaces.normals, surfaces.albedo
    shape, lamp = camera.size[::-1], (light.lamp @ camera.axes).astype(np.float32)

    def blurred(values: Floats, centimetres: float, most: int = 8) -> Floats:
        width = min(centimetres / camera.pixel_size, most)
        smooth: Floats = ndimage.gaussian_filter(values.reshape(shape), width, truncate=2.5)
        return smooth.ravel()

    facing = normals @ lamp
    lit = _unshadowed(surfaces, lamp, light.softness, rng)
    lit = blurred(lit, camera.pixel_size + 0.25 * light.softness)
    wrap = 0.1 + light.softness
    direct = lit * ((facing + wrap) / (1 + wrap)).clip(0)
    opening = surfaces.sky[:, 0]
    sky = surfaces.sky @ np.array([1, *(light.bright_side @ camera.axes)], np.float32)
    # A broad lamp is partly hidden from a crease, by more than one shadow ray can tell.
    direct *= (opening * (1.4 + 0.8 * light.fill)).clip(0, 1) ** (0.6 + 2 * light.softness)
    incident = direct + light.ambient * np.maximum(sky, 0.15 * opening) * opening**0.2
    # Hollows are filled by light from the skin around them, which makes them red.
    bounce = (
        (1 - opening) * (0.03 + (0.7 + 0.9 * light.fill) * opening) * blurred(incident, 0.5, 24)
    )
    scattered = np.stack([blurred(incident, reach) for reach in _SCATTER], 1)
    diffuse = incident[:, None] + 0.45 * surfaces.skin[:, None] * (scattered - incident[:, None])
    radiance = albedo * (diffuse + 1.3 * albedo * bounce[:, None])

    # GGX highlights, on a surface that reflects 3% head-on.
    alpha = (light.roughness**2 + light.softness**2 / 2) ** 2
    halfway = (normals @ unit(lamp - camera.axes[2])).clip(0, 1)
    highlight = 0.011 * alpha / (halfway * halfway * (alpha - 1) + 1) ** 2 * lit
    grazing = (1 - np.abs(normals @ camera.axes[2])) ** 3
    sheen = light.ambient * opening * (0.012 + 0.08 * grazing)
    radiance += (surfaces.gloss * (highlight + sheen))[:, None]

    subject = surfaces.ear > 0.5 if surfaces.ear.sum() > 50 else surfaces.cover >= 0
    level = np.percentile(radiance[subject, 0][::7], 85) + 1e-3
    # A camera makes up for only part of a dark subject.
    level *= (0.6 / (albedo[subject, 0].mean() + 0.02)) ** 0.4
    image: Floats = (radiance * (light.colour / level).astype(np.float32)).reshape(*shape, 3)
    return image


def _unshadowed(surfaces: Surfaces, lamp: Floats, softness: float, rng: Generator) -> Floats:
    """One ray to a random point of the lamp, for each block of 2×2 pixels."""
    width, height = surfaces.camera.size
    pixels = np.arange(width * height).reshape(height, width)[::2, ::2]
    starts = surfaces.positions[pixels.ravel()] + 0.04 * surfaces.normals[pixels.ravel()]
    toward = lamp + 0.6 * softness * rng.standard_normal(starts.shape, np.float32)
    head, worn = (solid.blocks(starts, toward) for solid in surfaces.solids)
    lit = (~(head | worn)).astype(np.float32).reshape(pixels.shape)
    return lit.repeat(2, 0).repeat(2, 1)[:height, :width].ravel()
