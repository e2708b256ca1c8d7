"""Labelled arrays of one rendered person, as the locator and the describer train on them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from earmark.anatomy import Floats, compose, invert, window
from earmark.rendering.backgrounds import background
from earmark.rendering.camera import Camera, Sensor
from earmark.rendering.head import SIDES, Head
from earmark.rendering.light import Light
from earmark.rendering.scenes import Pose, Scene, aligned_camera, as_located, photo_camera
from earmark.rendering.surfaces import Appearance

Arrays = dict[str, NDArray[Any]]

VIEW_SIZE, VIEW_REACH = (152, 216), (0.9, 1.3)  # with room to crop and turn
VIEW_SIDES = (0, 0, 0, 0, 0, 1, 1, 1)  # five views of one ear, and three of the other
SCENE_SIDE = 176
_VARIETIES = (1, 0.85, 0.7)  # real ears often differ in small things alone
_LUMA = np.array([0.4, 0.5, 0.1], np.float32)


def aligned_views(seed: int, person: int) -> Arrays:
    """Each view has new hair, skin and surroundings, so that only the ear tells who it is.

    `pixels` is grey, with a channel for each of two lights, which training mixes.
    """
    head = Head(seed, person, _VARIETIES[person % len(_VARIETIES)])
    rng = np.random.default_rng([seed, person, 1])
    views: list[Arrays] = []
    for other in VIEW_SIDES:
        side, frame = SIDES[(person + other) % 2], None
        while frame is None:
            pose, infrared = Pose.draw(rng, side), rng.random() < 0.1
            camera = aligned_camera(head, pose, VIEW_SIZE, window(VIEW_SIZE, VIEW_REACH))
            scene = Scene(head, Appearance.draw(rng), camera, infrared)
            frame = scene.frame(side)
        frame = compose(invert(camera.window), as_located(compose(camera.window, frame)))
        behind, luma = (
            background(rng, VIEW_SIZE),
            np.array([1, 0, 0], np.float32) if infrared else _LUMA,
        )
        lit = np.stack([scene.radiance(Light.draw(rng), behind, rng) @ luma for _ in range(2)], -1)
        views.append(
            {
                "pixels": Sensor(exposure=0.65, gamma=1.8, blur=0.5, noise=0).develop(lit, rng),
                "frame": frame.astype(np.float32),
                "mask": _reduced(scene.mask(side), 4),
                "points": scene.points(side).astype(np.float32),
            }
        )
    return _stacked(views)


def scenes(seed: int, person: int) -> Arrays:
    """Two close-ups and two heads.

    `labels` has the ear's mask, u and v at half size. `frames` and `turns` are the left ear's and
    the right's, with NaN for one that does not show.
    """
    head, rng = Head(seed, person), np.random.default_rng([seed, person, 2])
    return _stacked([_ear_scene(head, close, rng) for close in (True, True, False, False)])


def faces(seed: int, person: int) -> Arrays:
    """Four close-ups of a face, whose features are no ears. Labelled as `scenes` are."""
    head, rng = Head(seed, person), np.random.default_rng([seed, person, 3])
    size, shots = (SCENE_SIDE, SCENE_SIDE), []
    for _ in range(4):
        pose = Pose(SIDES[rng.integers(2)], rng.uniform(0, 90), rng.normal(0, 10), 80)
        camera = photo_camera(head, pose, size, 22 * 9 ** rng.random())
        feature = head.vertices[rng.choice(np.flatnonzero(head.rest[:, 2] > 8))]
        camera = replace(camera, eye=feature - pose.distance * camera.axes[2])
        shots.append(_labelled(head, pose, camera, Sensor.draw(rng), rng))
    return _stacked(shots)


def _ear_scene(head: Head, close: bool, rng: Generator) -> Arrays:
    side, size, sensor = SIDES[rng.integers(2)], (SCENE_SIDE, SCENE_SIDE), Sensor.draw(rng)
    pose = Pose.draw(rng, side, turned=0.45)
    if not close:
        pose = Pose(side, rng.uniform(-40, 85), pose.tilt, max(pose.distance, 40))
    length = rng.uniform(85, 135) if close else 18 * 3.6 ** rng.random()
    across, down = rng.normal(0.5, 0.03 if close else 0.1, 2)
    camera = photo_camera(head, pose, size, length, place=(across, down))
    return _labelled(head, pose, camera, sensor, rng)


def _labelled(head: Head, pose: Pose, camera: Camera, sensor: Sensor, rng: Generator) -> Arrays:
    side, size = pose.side, camera.size
    scene = Scene(head, Appearance.draw(rng), camera, sensor.infrared)
    mask = scene.mask("left") + scene.mask("right")
    places = scene.coordinates[1::2, 1::2] * 100 + 128
    frames = [scene.frame(own) for own in SIDES]
    return {
        "pixels": scene.photograph(Light.draw(rng), background(rng, size), sensor, rng),
        "labels": np.dstack([_reduced(mask, 2), places.clip(0, 255).round().astype(np.uint8)]),
        "frames": np.array(
            [np.full((2, 3), np.nan) if own is None else own for own in frames], np.float32
        ),
        "turns": np.array(
            [pose.turn if own == side else 180 - pose.turn for own in SIDES], np.float32
        ),
    }


def _reduced(shares: Floats, factor: int) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray((shares * 255).astype(np.uint8)).reduce(factor))


def _stacked(examples: list[Arrays]) -> Arrays:
    return {name: np.stack([own[name] for own in examples]) for name in examples[0]}
