"""Calibrating a describer on several cameras, and taking the worst."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from earmark.errors import PhotoError
from earmark.evaluation.datasets import Dataset
from earmark.evaluation.searches import RememberingMatcher, Sample
from earmark.evaluation.shots import describe
from earmark.evaluation.splits import Protocol, by_subject
from earmark.folders import LabelledPhoto
from earmark.networks.describer import GRID
from earmark.progress import Progress
from earmark.recognition.bundle import Bundle, GridPart
from earmark.recognition.calibration import Calibration
from earmark.recognition.grids import cell_weights
from earmark.recognition.model import Model
from earmark.rendering.people import Framing, Person
from earmark.training.export.calibrating import (
    FEWEST_PEOPLE,
    score_calibration,
    vector_calibration,
    worst,
)
from earmark.training.plan import Plan
from earmark.training.recipes.describing import DescriberRecipe
from earmark.training.rendered import VALIDATION

_MOST_PEOPLE, _MOST_PHOTOS = 150, 600  # of one camera
_RENDERED = "rendered people"


def calibrated(
    bundle: Bundle, plan: Plan, recipe: DescriberRecipe, progress: Progress
) -> tuple[Bundle, str]:
    """The bundle with its calibrations, and what they rest on."""
    grid = GridPart(*GRID, recipe.vector_share, Calibration(0, 0.1))
    model = Model(replace(bundle, grid=grid).pack())
    drawn = _rendered(recipe.validation_people, progress)
    cameras = {_RENDERED: _described(model, drawn)}
    for dataset, photos in _real(plan, recipe):
        samples = describe(model, photos, dataset.cropped, progress)
        cameras[f"{dataset.name} ({dataset.credit.rstrip('.')})"] = list(samples.values())
    grid = replace(grid, clear_weight=_clear_weight(cameras.values(), plan))
    bundle = replace(bundle, grid=grid)
    found = {name: both for name, own in cameras.items() if (both := _calibrations(bundle, own))}
    for name, (_, own) in found.items():
        progress.note(f"Strangers among {name} score {own.level:.3f} ± {own.spread:.3f}.")
    vector, score = (worst(own, recipe.allowance) for own in zip(*found.values(), strict=True))
    score, start, basis = replace(score, narrowing=recipe.narrowing), plan.start, list(found)
    if start and start.grid and not plan.calibration_sets:
        # Few or no real strangers were seen, so decisions may only become stricter.
        stated = start.calibration, start.grid.calibration
        before = _calibrations(start, _described(Model(start.pack()), drawn)) or stated
        inherited = map(_drifted, stated, before, found.get(_RENDERED, before))
        vector, score = map(Calibration.no_looser_than, (vector, score), inherited)
        basis.append("the starting model's people")
    grid = replace(grid, calibration=score)
    return replace(bundle, calibration=vector, grid=grid), "; ".join(basis) + "."


def _calibrations(bundle: Bundle, samples: list[Sample]) -> tuple[Calibration, ...]:
    """Of the vector and of the score. None without two people."""
    if len({sample.subject for sample in samples if sample.template}) < 2:
        return ()
    return vector_calibration(samples), score_calibration(RememberingMatcher(bundle), samples)


def _clear_weight(cameras: Iterable[list[Sample]], plan: Plan) -> float:
    """What most photos of the best camera reach. Fine-tuning keeps that of its starting model."""
    if plan.start and plan.start.grid and not plan.calibration_sets:
        return plan.start.grid.clear_weight
    drawn, *real = (
        [float(cell_weights(own.grid, GRID).mean()) for _, own, *_ in samples if own] or [0]
        for samples in cameras
    )
    return float(max(np.quantile(own, 0.25) for own in real or [drawn]))


def _rendered(people: int, progress: Progress) -> list[list[Image.Image]]:
    """Sharp and alike in pose and light, as one careful site's photos are."""
    numbers = progress.track(range(people), "Rendering")
    drawn = (Person(VALIDATION, number, Framing.CROP, easy=True) for number in numbers)
    return [[person.photo(photo, "right").image for photo in range(4)] for person in drawn]


def _described(model: Model, people: list[list[Image.Image]]) -> list[Sample]:
    return [
        Sample(str(number), None if isinstance(ear, PhotoError) else ear.template)
        for number, photos in enumerate(people)
        for ear in model.try_ears(photos, cropped=True, keep=False)
    ]


def _real(plan: Plan, recipe: DescriberRecipe) -> Iterator[tuple[Dataset, list[LabelledPhoto]]]:
    sets = [(dataset, dataset.photos) for dataset in plan.calibration_sets]
    if plan.dataset and recipe.protocol == Protocol.UNSEEN_PEOPLE:
        sets.append((plan.dataset, plan.split.validation))
    for dataset, photos in sets:
        if dataset.standard_split:
            photos = [own for own in photos if own.path in dataset.enrolled | dataset.probes]
        people = list(by_subject(photos).values())[:_MOST_PEOPLE]
        if len(people) >= FEWEST_PEOPLE:
            each = min(20, _MOST_PHOTOS // len(people))
            yield dataset, [photo for own in people for photo in own[:: -(-len(own) // each)]]


def _drifted(stated: Calibration, before: Calibration, now: Calibration) -> Calibration:
    """A calibration, moved as far as rendered strangers' scores have moved up."""
    risen, widened = max(now.level - before.level, 0), max(now.spread / before.spread, 1)
    return replace(stated, level=stated.level + risen, spread=stated.spread * widened)
