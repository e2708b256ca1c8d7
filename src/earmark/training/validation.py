"""How well a network does on the photos that it does not train on."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from earmark.errors import InputError
from earmark.evaluation.metrics import Templates, count_pairs
from earmark.evaluation.splits import Protocol, by_subject
from earmark.networks.templates import TemplateNetwork
from earmark.progress import Progress
from earmark.recognition.calibration import Calibration
from earmark.recognition.templates import Probes, Rows, person_rows, quantise
from earmark.training.data import LabelledCrops, Split, load_crops, thin
from earmark.training.recipe import Recipe


@torch.no_grad()
def templates_of(embedder: nn.Module, crops: Tensor) -> NDArray[np.float32]:
    network = TemplateNetwork(embedder).eval()
    device = next(embedder.parameters()).device
    return torch.cat([network(batch.to(device)).cpu() for batch in torch.split(crops, 32)]).numpy()


@dataclass(frozen=True)
class Validation:
    """Probes are compared with each other or, in a closed set, with training photos."""

    probes: LabelledCrops
    references: LabelledCrops | None

    @classmethod
    def load(cls, split: Split, recipe: Recipe, progress: Progress) -> Self:
        size = recipe.height, recipe.width
        probes = load_crops(thin(split.validation), size, progress)
        if recipe.protocol == Protocol.CLOSED_SET:
            people = by_subject(thin(split.validation))
            known = [photo for photo in split.training if photo.subject in people]
            return cls(probes, load_crops(thin(known), size, progress))
        if len(probes.labels) == probes.people:
            raise InputError("the people drawn for validation need two photos each")
        return cls(probes, None)

    def templates(self, embedder: nn.Module) -> list[Templates]:
        parts = filter(None, (self.probes, self.references))
        return [Templates(templates_of(embedder, part.crops), part.subjects) for part in parts]

    def calibrate(self, embedder: nn.Module) -> Calibration:
        photos = reduce(Templates.joined, self.templates(embedder))
        names, person, counts = np.unique(photos.subjects, return_inverse=True, return_counts=True)
        rows = quantise(photos.rows)
        people = person_rows(rows[np.argsort(person, stable=True)], counts.tolist())

        def strangers(probes: Rows, own: np.ndarray) -> np.ndarray:
            others = own[:, None] != np.arange(len(names))
            return np.reshape(Probes(people).cosines(probes)[others], (len(probes), -1))

        return Calibration.fit(strangers(rows, person), strangers(people, np.arange(len(names))))

    def error(self, embedder: nn.Module) -> float:
        return count_pairs(*self.templates(embedder)).curve().equal_error_rate()
