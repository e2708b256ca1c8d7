"""What a run of `train` starts from, and what it hands back."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from earmark.evaluation.datasets import Dataset
from earmark.recognition.bundle import Bundle, LocatorPart
from earmark.recognition.locating import Locator
from earmark.training.data import Split
from earmark.training.recipes.schedule import Schedule


@dataclass(frozen=True)
class Plan:
    dataset: Dataset | None  # a describer can learn from rendered people alone
    split: Split
    start: Bundle | None
    locator: LocatorPart | None
    cache: Path  # of rendered people
    calibration_sets: Sequence[Dataset] = ()

    def finder(self) -> Locator | None:
        return Locator(self.locator) if self.locator else None

    def config(self, recipe: Schedule) -> dict[str, Any]:
        """All that decides the trained weights."""
        config = recipe.of_training()
        if self.dataset:
            config |= {"dataset": self.dataset.name, "dataset_sha256": self.dataset.sha256}
            config["locator_sha256"] = self.locator and _sha256(self.locator.weights)
        if self.start:
            config["start_sha256"] = _sha256(self.start.weights)
        return config


class Trained(NamedTuple):
    bundle: Bundle  # with no card, config, fingerprints or locator yet
    network: str
    facts: list[str]  # for the card


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
