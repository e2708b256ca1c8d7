"""How well a network does on the photos that it does not train on."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from earmark.drawings import draw_ear
from earmark.errors import InputError
from earmark.evaluation.metrics import Templates, count_pairs
from earmark.evaluation.splits import Protocol, by_subject
from earmark.recognition.calibration import Calibration
from earmark.recognition.crops import crop_ear
from earmark.recognition.templates import Probes, Rows, quantise
from earmark.training.data import LabelledCrops, Reader, Split, thin
from earmark.training.recipe import Recipe

_DRAWN_PEOPLE = 40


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
        size = recipe.crop_size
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

    def templates(self, network: nn.Module) -> list[Templates]:
        parts = filter(None, (self.probes, self.references))
        return [Templates(templates_of(network, part.crops), part.subjects) for part in parts]

    def calibrate(self, network: nn.Module) -> Calibration:
        fitted = _calibration(reduce(Templates.joined, self.templates(network)))
        if self.unseen and not self.references:
            return fitted
        # Training pushed these people apart, so they understate how alike strangers can be.
        height, width = self.probes.crops.shape[1:3]
        drawn = [(person, photo) for person in range(_DRAWN_PEOPLE) for photo in range(3)]
        crops = np.stack([crop_ear(draw_ear(*which), height, width).pixels for which in drawn])
        rows = templates_of(network, torch.from_numpy(crops))
        strangers = _calibration(Templates(rows, np.array([str(person) for person, _ in drawn])))
        return Calibration(fitted.level, max(fitted.spread, strangers.spread))

    def error(self, network: nn.Module) -> float:
        return count_pairs(*self.templates(network)).curve().equal_error_rate()


def _calibration(photos: Templates) -> Calibration:
    names, person = np.unique(photos.subjects, return_inverse=True)
    rows, people = quantise(photos.rows), photos.people()

    def strangers(probes: Rows, own: np.ndarray) -> np.ndarray:
        others = own[:, None] != np.arange(len(names))
        return np.reshape(Probes(people).cosines(probes)[others], (len(probes), -1))

    return Calibration.fit(strangers(rows, person), strangers(people, np.arange(len(names))))
