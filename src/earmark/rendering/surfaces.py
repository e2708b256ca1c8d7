"""What a camera sees at each pixel, before any light falls on it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from earmark.anatomy import Floats
from earmark.rendering.camera import Camera
from earmark.rendering.hair import Hair
from earmark.rendering.head import Head
from earmark.rendering.mesh import unit
from earmark.rendering.props import Worn, props
from earmark.rendering.rays import FAR, Solid
from earmark.rendering.skin import skin_colour, skin_detail


@dataclass(frozen=True)
class Appearance:
    """All of a person's looks that recognition must ignore."""

    tone: float
    oiliness: float
    hair: Hair
    worn: Worn

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        return cls(rng.random() ** 1.4, rng.uniform(0.25, 1.2), Hair.draw(rng), Worn.draw(rng))


@dataclass(frozen=True)
class Surfaces:
    """Each array has a row for each pixel."""

    camera: Camera
    solids: tuple[Solid, Solid]
    depths: Floats
    positions: Floats
    rest: Floats  # the same point on the average head
    normals: Floats
    sky: Floats  # as `Head.sky`
    albedo: Floats
    gloss: Floats
    skin: Floats  # the share that is bare skin
    ear: Floats  # the share that is bare ear
    cover: Floats  # the share that is not background


def trace(head: Head, appearance: Appearance, camera: Camera, infrared: bool = False) -> Surfaces:
    hair, rays, pixel = appearance.hair, camera.rays(), camera.pixel_size
    depths, blend = head.solid.hits(camera.eye, rays)
    rest, normals, sky, tint, scalp, ear = (
        blend @ values
        for values in (head.rest, head.normals, head.sky, head.marks.tint, head.scalp, head.ear)
    )
    detail, tilt = skin_detail(head.marks, rest, pixel, hair.seed)
    # Melanin hardly absorbs infrared, so all skin is pale in it.
    albedo = skin_colour(appearance.tone * (0.3 if infrared else 1)) * tint * detail
    hairy, hair_albedo = hair.layer(rest, scalp, pixel)
    hairy *= (1 - 3 * ear).clip(0)
    albedo += (hair_albedo - albedo) * hairy[:, None]
    normals, skin = unit(normals + tilt), (1 - hairy) * (depths < FAR)
    gloss = appearance.oiliness * (skin + hairy * hair_albedo[:, 0] * 0.25 / float(hair.colour[0]))

    columns, triangles = props(head, appearance.worn)
    worn = Solid(columns[:, :3], triangles)
    nearer, blend = worn.hits(camera.eye, rays)
    front = np.flatnonzero(nearer < depths)
    seen = blend[front] @ columns
    depths[front], skin[front], normals[front] = nearer[front], 0, unit(seen[:, 3:6])
    albedo[front], gloss[front] = seen[:, 6:9], 3 * seen[:, 9]
    sky[front] = 0.85 * np.column_stack([np.ones(len(front)), seen[:, 3:6] * 2 / 3])

    solid = (depths < FAR).astype(np.float32)
    image = depths.reshape(camera.size[::-1])
    loose, colour = hair.strands(head.roots, camera, image, ear)
    loose, cover = loose.ravel(), 1 - (1 - solid) * (1 - loose.ravel())
    share = (loose / (cover + 1e-6))[:, None]
    albedo += (colour.reshape(-1, 3) - albedo) * share
    facing = -camera.axes[2]
    normals += (facing - normals) * share * 0.7
    sky += (np.array([0.9, *(0.6 * facing)], np.float32) - sky) * share
    skin *= 1 - loose
    positions = camera.eye + rays * np.where(solid, depths, camera.distance)[:, None]
    return Surfaces(
        camera, (head.solid, worn), depths, positions, rest, normals, sky, albedo,
        gloss * (1 - 0.7 * loose), skin, skin * (ear > 0.7), cover,
    )  # fmt: skip
