"""Augmented copies of photos, stored as files: the habit that leaks if it precedes the split."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PIL import ImageEnhance, ImageOps

from earmark.evaluation.datasets import Dataset
from earmark.folders import LabelledPhoto
from earmark.photos import load_photo
from earmark.training.data import Split, split_for_training
from earmark.training.recipes.classification import Recipe

VERSIONS = 4


def split_with_copies(dataset: Dataset, recipe: Recipe, when: str, folder: Path) -> Split:
    """`when` is "after" the split or, to leak test photos into training, "before" it."""
    if when == "before":
        copied = replace(dataset, name="copies", photos=_versions(dataset.photos, folder))
        return split_for_training(copied, recipe)
    split = split_for_training(dataset, recipe)
    return split._replace(training=_versions(split.training, folder))


def _versions(photos: Sequence[LabelledPhoto], folder: Path) -> list[LabelledPhoto]:
    """Each photo as it is, and with each of the three changes that EARNet's paper names."""
    rng, versions = random.Random(0), list(photos)
    for photo in photos:
        image = load_photo(photo.path).image
        margins = [int(rng.uniform(0, 0.15) * side) for side in image.size * 2]
        for copy in (
            ImageOps.equalize(image),
            ImageOps.crop(image, (margins[0], margins[1], margins[2], margins[3])),
            ImageEnhance.Brightness(image).enhance(rng.uniform(1.1, 1.4)),
        ):
            copy.save(path := folder / f"{len(versions):07}.bmp")
            versions.append(LabelledPhoto(photo.subject, path))
    return versions
