"""How well a network does on the photos that it does not train on."""

from dataclasses import dataclass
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
from earmark.recognition.templates import Probes, person_rows, quantise
from earmark.training.data import LabelledCrops, Split, load_crops, thin
from earmark.training.recipe import Recipe

_ENROLMENTS, _PHOTOS_ENROLLED = 10, 5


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
        """From strangers' scores: each probe against everyone else, enrolled with a few photos."""
        probes, *references = self.templates(embedder)
        enrolled = references[0] if references else probes
        names, rng = np.unique(enrolled.subjects), np.random.default_rng(0)
        rounds = []
        for _ in range(_ENROLMENTS):
            own = [np.flatnonzero(enrolled.subjects == name) for name in names]
            drawn = [rng.permutation(rows)[:_PHOTOS_ENROLLED] for rows in own]
            people = person_rows(quantise(enrolled.rows[np.concatenate(drawn)]), [*map(len, drawn)])
            scores = Probes(people).cosines(quantise(probes.rows))
            strangers = probes.subjects[:, None] != names
            known = ~strangers.all(axis=1)
            rounds.append(scores[known][strangers[known]].reshape(-1, len(names) - 1))
        return Calibration.fit(np.concatenate(rounds))

    def error(self, embedder: nn.Module) -> float:
        return count_pairs(*self.templates(embedder)).curve().equal_error_rate()
