"""The settings of a run on labelled photos that say which of them are kept from training."""

import re
from dataclasses import dataclass

from earmark.errors import InputError
from earmark.evaluation.splits import Protocol
from earmark.training.recipes.schedule import Schedule, one_of, within


@dataclass(frozen=True)
class Splitting(Schedule):
    protocol: str = one_of(*(protocol.value for protocol in Protocol))
    split: str = "8:1:1"  # a closed set's photos, for training, validation and test
    validation_share: float = within(0.125, 0, 0.9)
    test_share: float = within(0.125, 0, 0.9)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"[1-9]\d*:\d+:\d+", self.split):
            raise InputError("split must be three whole numbers, such as 8:1:1")

    @property
    def shares(self) -> list[float]:
        parts = [int(part) for part in self.split.split(":")]
        return [part / sum(parts) for part in parts]
