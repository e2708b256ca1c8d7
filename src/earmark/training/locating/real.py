"""Scenes for the locator from real photos, which have no landmarks of their own."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from earmark.anatomy import OUTLINE, Floats, compose, invert, length_of, project
from earmark.errors import PhotoError
from earmark.folders import LabelledPhoto
from earmark.photos import load_photo
from earmark.progress import Progress
from earmark.recognition.aligning import cut
from earmark.recognition.locating import Locator
from earmark.recognition.scaling import ScaledPhoto
from earmark.rendering.examples import SCENE_SIDE
from earmark.training.locating.boxes import Boxes
from earmark.training.locating.scenes import Scenes

_SIZE, _HALF = (SCENE_SIDE, SCENE_SIDE), SCENE_SIDE // 2
_EAR_LENGTHS = (16, 24, 36, 55, 100)  # in the scenes that are cut around each box
_SURE = 0.5  # the score from which the teacher's frame is taken as the truth

Scene = tuple[NDArray[Any], ...]


def real_scenes(
    marked: Boxes, crops: Sequence[LabelledPhoto], teacher: Locator, seed: int, progress: Progress
) -> Scenes | None:
    """Boxes teach where ears are. Crops are labelled by an earlier locator."""
    rng, scenes = np.random.default_rng(seed), []
    for photo in progress.track([*marked, *crops], "Reading photos"):
        try:
            own = (
                _around_boxes(photo, marked[photo], rng)
                if photo in marked
                else _taught(photo, teacher)
            )
            scenes += list(own)
        except PhotoError as error:
            progress.bad_photo(error)
    columns = (torch.from_numpy(np.array(column)) for column in zip(*scenes, strict=True))
    return Scenes(*columns) if scenes else None


def _around_boxes(
    source: LabelledPhoto, boxes: list[list[float]], rng: np.random.Generator
) -> Iterator[Scene]:
    photo = load_photo(source.path, shortest_side=1000)
    frames = [
        np.array([[right - left, 0, left + right], [0, bottom - top, top + bottom]]) / 2
        for left, top, right, bottom in boxes
    ]
    main = frames[rng.integers(len(frames))]
    shots = [(main[:, 2], length) for length in _EAR_LENGTHS]
    # Whatever else the photo holds is seen closely too, as no ear.
    shots += [(rng.uniform(0.15, 0.85, 2) * photo.size, length) for length in (35, 100)]
    for centre, length in shots:
        step = length_of(main) / (length * rng.uniform(0.85, 1.2))
        corner = centre - step * (_HALF + rng.normal(0, 15 if length < 70 else 4, 2))
        to_photo = np.column_stack([step * np.eye(2), corner])
        own = [compose(invert(to_photo), frame) for frame in frames]
        inside = [frame for frame in own if np.abs(frame[:, 2] - _HALF).max() < _HALF]
        labels = np.zeros((_HALF, _HALF, 3), np.uint8)
        yield _scene(cut(photo, to_photo, _SIZE), labels, inside, exact=False)


def _taught(source: LabelledPhoto, teacher: Locator) -> Iterator[Scene]:
    scaled = ScaledPhoto(source.path)
    for ear in teacher.in_crop(scaled):
        if ear.score < _SURE or (found := np.array(ear.frame))[1, 1] < 0:  # crops are upright
            continue
        step = length_of(found) / 110
        to_photo = np.column_stack([step * np.eye(2), found[:, 2] - step * _HALF])
        frame = compose(invert(to_photo), found)
        mask = Image.new("L", (_HALF, _HALF))
        outline = project(invert(to_photo), np.array([*ear.landmarks.values()][: len(OUTLINE)]))
        ImageDraw.Draw(mask).polygon((outline / 2).ravel().tolist(), 255)
        pixels = np.indices((_HALF, _HALF)).T * 2 + 1.5
        places = (project(invert(frame), pixels) * 100 + 128).clip(0, 255).round()
        labels = np.dstack([np.asarray(mask), places]).astype(np.uint8)
        yield _scene(cut(scaled.photo, to_photo, _SIZE), labels, [frame], exact=True)


def _scene(
    image: Image.Image, labels: NDArray[np.uint8], ears: list[Floats], *, exact: bool
) -> Scene:
    frames = np.full((2, 2, 3), np.nan, np.float32)
    frames[: len(ears)] = np.reshape(ears[:2], (-1, 2, 3))
    return np.asarray(image), labels, frames, np.full(2, np.nan, np.float32), np.array(exact)
