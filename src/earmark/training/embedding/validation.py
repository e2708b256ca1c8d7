"""How well a network does on the photos that it does not train on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from earmark.errors import InputError
from earmark.evaluation.metrics import count_pairs
from earmark.evaluation.searches import Sample
from earmark.evaluation.splits import Protocol, by_subject
from earmark.recognition.calibration import Calibration
from earmark.recognition.crops import crop_ear
from earmark.recognition.templates import Template, quantise
from earmark.rendering.people import Framing, Person
from earmark.training.data import LabelledCrops, Reader, Split, thin
from earmark.training.export.calibrating import FEWEST_PEOPLE, vector_calibration, worst
from earmark.training.recipes.classification import Recipe
from earmark.training.rendered import VALIDATION

_RENDERED_PEOPLE = 24


@torch.no_grad()
def templates_of(network: nn.Module, crops: Tensor) -> NDArray[np.float32]:
    """`network` is one that a bundle could hold: it maps crops to unit templates."""
    device = next(network.eval().parameters()).device
    return torch.cat([network(batch.to(device)).cpu() for batch in torch.split(crops, 32)]).numpy()


@dataclass(frozen=True)
class Validation:
    """Probes are compared with each other or, in a closed set, with training photos."""

    probes: LabelledCrops
    references: LabelledCrops | None
    unseen: bool = True  # whether the probes were kept out of training

    @classmethod
    def load(cls, split: Split, recipe: Recipe, read: Reader) -> Self:
        size = recipe.height, recipe.width
        if not split.validation:  # nothing is chosen then, but a bundle needs a calibration
            return cls(read(thin(split.training), size), None, unseen=False)
        probes = read(thin(split.validation), size)
        if recipe.protocol == Protocol.CLOSED_SET:
            people = by_subject(thin(split.validation))
            known = [photo for photo in split.training if photo.subject in people]
            return cls(probes, read(thin(known), size))
        if len(probes.labels) == probes.people:
            raise InputError("the people drawn for validation need two photos each")
        return cls(probes, None)

    def halved(self) -> Self:
        """Quicker to measure after every epoch, if there are photos to spare."""
        probes = self.probes
        if len(probes.labels) < 20 * probes.people:
            return self
        half = LabelledCrops(probes.subjects[::2], probes.crops[::2], probes.labels[::2])
        return replace(self, probes=half)

    def calibrate(self, network: nn.Module) -> Calibration:
        parts = [part for part in (self.probes, self.references) if part]
        subjects = [subject for part in parts for subject in part.subjects.tolist()]
        fitted = _calibration(network, torch.cat([part.crops for part in parts]), subjects)
        if self.unseen and not self.references and self.probes.people >= FEWEST_PEOPLE:
            return fitted
        # These people are few, or were pushed apart, so they understate how alike strangers can be.
        height, width = self.probes.crops.shape[1:3]
        people = (
            Person(VALIDATION, own, Framing.CROP, easy=True) for own in range(_RENDERED_PEOPLE)
        )
        photos = (person.photo(photo, "right").image for person in people for photo in range(3))
        crops = torch.from_numpy(np.stack([crop_ear(own, height, width).pixels for own in photos]))
        strangers = _calibration(network, crops, [str(row // 3) for row in range(len(crops))])
        return worst([fitted, strangers], fitted.allowance)

    def error(self, network: nn.Module) -> float:
        probes, references = self.probes, self.references
        rows = templates_of(network, probes.crops)
        columns = templates_of(network, references.crops) if references else rows
        others = references.subjects if references else None
        return count_pairs(rows @ columns.T, probes.subjects, others).curve().equal_error_rate()


def _calibration(network: nn.Module, crops: Tensor, subjects: list[str]) -> Calibration:
    templates = map(Template, quantise(templates_of(network, crops)))
    return vector_calibration(list(map(Sample, subjects, templates)))
