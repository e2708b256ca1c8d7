"""The photos of a run: split first, then decoded once and held in memory."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from earmark.errors import InputError, NoEarError, PhotoError
from earmark.evaluation.datasets import Dataset
from earmark.evaluation.splits import Protocol, by_subject, split_people, split_photos
from earmark.folders import LabelledPhoto
from earmark.progress import Progress
from earmark.recognition.crops import Finder, align_ear, crop_ear
from earmark.training.recipes.splitting import Splitting

_MOST_COMPARED = 2000


@dataclass(frozen=True)
class LabelledCrops:
    subjects: NDArray[np.str_]
    crops: Tensor  # uint8 (photos, height, width, 3)
    labels: Tensor  # people, numbered from 0

    @property
    def people(self) -> int:
        return int(self.labels.max()) + 1


Reader = Callable[[Sequence[LabelledPhoto], tuple[int, int]], LabelledCrops]


class Split(NamedTuple):
    """A training run never decodes the test photos."""

    training: list[LabelledPhoto]
    validation: list[LabelledPhoto]
    test: list[LabelledPhoto]


def split_for_training(dataset: Dataset, recipe: Splitting) -> Split:
    if recipe.protocol == Protocol.CLOSED_SET:
        # As AWE's own lists have it. A plain folder of that name has none.
        if dataset.name == "AWE" and dataset.enrolled and recipe.shares == [0.6, 0, 0.4]:
            listed = [photo for photo in dataset.photos if photo.path in dataset.enrolled]
            rest = [photo for photo in dataset.photos if photo.path not in dataset.enrolled]
            return Split(listed, [], rest)
        return Split(*split_photos(dataset.photos, recipe.shares, recipe.seed))
    people = len(by_subject(dataset.photos))
    validating = max(2, round(people * recipe.validation_share))
    if people - validating < 2:
        raise InputError(
            f"{dataset.name} has too few people: training needs 2, besides {validating} to validate"
        )
    others, validation = split_people(dataset.photos, validating, recipe.seed)
    testing = min(round(people * recipe.test_share), people - validating - 2)
    # One person alone cannot be tested, so they might as well be trained on.
    training, test = split_people(others, testing if testing > 1 else 0, recipe.seed)
    return Split(training, validation, test)


def thin(photos: Sequence[LabelledPhoto]) -> list[LabelledPhoto]:
    """Few enough photos to compare all pairs after each epoch, spread evenly over the people."""
    people = list(by_subject(photos).values())[: _MOST_COMPARED // 4]
    return [
        photo
        for person in people
        for photo in person[:: math.ceil(len(person) * len(people) / _MOST_COMPARED)]
    ]


def load_crops(
    photos: Sequence[LabelledPhoto],
    size: tuple[int, int],
    progress: Progress,
    find: Finder | None = None,
    *,
    aligned: bool = False,
) -> LabelledCrops:
    """Cropped as recognition will crop them, or `aligned`: grey, upright and facing right.

    A photo with no ear to find is taken as a crop.
    """

    def pixels(photo: LabelledPhoto) -> NDArray[np.uint8]:
        with suppress(NoEarError):
            if find and aligned:
                return align_ear(photo.path, *size, find).pixels[..., None]
            return crop_ear(photo.path, *size, find).pixels
        return crop_ear(photo.path, *size).pixels

    kept: list[str] = []
    crops = np.empty((len(photos), *size, 3), np.uint8)
    for photo in progress.track(photos, "Reading photos"):
        try:
            crops[len(kept)] = pixels(photo)
        except PhotoError as error:
            progress.bad_photo(error)
        else:
            kept.append(photo.subject)
    names, labels = np.unique(kept, return_inverse=True)
    if len(names) < 2:
        raise InputError("too few usable photos: training and validation each need two people")
    return LabelledCrops(
        np.array(kept), torch.from_numpy(crops[: len(kept)]), torch.from_numpy(labels)
    )
