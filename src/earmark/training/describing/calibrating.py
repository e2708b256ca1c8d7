"""Calibrating a describer on several cameras, and taking the worst."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, replace

import numpy as np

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
_ON_RENDERED = "on_rendered"  # in a bundle's config: its levels and spreads on rendered people


def calibrated(
    bundle: Bundle, plan: Plan, recipe: DescriberRecipe, progress: Progress
) -> tuple[Bundle, str]:
    """The bundle with its calibrations, and what they rest on."""
    grid = GridPart(*GRID, recipe.vector_share, Calibration(0, 0.1))
    model = Model(replace(bundle, grid=grid).pack())
    cameras = {"rendered people": list(_rendered(model, recipe.validation_people, progress))}
    for dataset, photos in _real(plan, recipe):
        samples = describe(model, photos, dataset.cropped, progress)
        cameras[f"{dataset.name} ({dataset.credit.rstrip('.')})"] = list(samples.values())
    grid = replace(grid, clear_weight=_clear_weight(cameras.values(), plan))
    bundle = replace(bundle, grid=grid)
    found: dict[str, tuple[Calibration, ...]] = {
        name: (vector_calibration(own), score_calibration(RememberingMatcher(bundle), own))
        for name, own in cameras.items()
        if len({sample.subject for sample in own if sample.template}) > 1
    }
    for name, (_, own) in found.items():
        progress.note(f"Strangers among {name} score {own.level:.3f} ± {own.spread:.3f}.")
    drawn = found.get("rendered people", ())
    vector, score = (worst(own, recipe.allowance) for own in zip(*found.values(), strict=True))
    score, start, basis = replace(score, narrowing=recipe.narrowing), plan.start, list(found)
    if start and start.grid and not plan.calibration_sets:
        # Few or no real strangers were seen, so decisions may only become stricter.
        before = start.config[_ON_RENDERED]
        stated = start.calibration, start.grid.calibration
        inherited = map(_drifted, stated, before, drawn or stated)
        vector, score = map(Calibration.no_looser_than, (vector, score), inherited)
        basis.append("the starting model's people")
    grid = replace(grid, calibration=score)
    config = {_ON_RENDERED: [astuple(own)[:2] for own in drawn]}
    return replace(bundle, calibration=vector, grid=grid, config=config), "; ".join(basis) + "."


def _clear_weight(cameras: Iterable[list[Sample]], plan: Plan) -> float:
    """What most photos of the best camera reach. Fine-tuning keeps that of its starting model."""
    if plan.start and plan.start.grid and not plan.calibration_sets:
        return plan.start.grid.clear_weight
    drawn, *real = (
        [float(cell_weights(own.grid, GRID).mean()) for _, own, *_ in samples if own] or [0]
        for samples in cameras
    )
    return float(max(np.quantile(own, 0.25) for own in real or [drawn]))


def _rendered(model: Model, people: int, progress: Progress) -> Iterator[Sample]:
    """Sharp and alike in pose and light, as one careful site's photos are."""
    for number in progress.track(range(people), "Rendering"):
        person = Person(VALIDATION, number, Framing.CROP, easy=True)
        photos = [person.photo(photo, "right").image for photo in range(4)]
        for ear in model.try_ears(photos, cropped=True, keep=False):
            yield Sample(str(number), None if isinstance(ear, PhotoError) else ear.template)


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


def _drifted(stated: Calibration, before: Sequence[float], now: Calibration) -> Calibration:
    """A calibration, moved as far as rendered strangers' scores have moved up."""
    level, spread = before
    risen, widened = max(now.level - level, 0), max(now.spread / spread, 1)
    return replace(stated, level=stated.level + risen, spread=stated.spread * widened)
