"""Every setting of a training run."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from earmark.errors import InputError
from earmark.evaluation.splits import Protocol

_SHIPPED = {path.stem: path for path in Path(__file__).with_name("recipes").glob("*.toml")}


@dataclass(frozen=True)
class Recipe:
    backbone: str = "efficientnet_b0.ra_in1k"
    pretrained: bool = True
    height: int = 128
    width: int = 96
    dimensions: int = 256
    neck: bool = True  # without one, the backbone's features are the embedding
    frozen: str = ""  # a regular expression for the backbone's weights that do not train
    aligner_steps: int = 0  # 0: no aligner
    made_up_people: int = 0  # for each real one
    partner: bool = False  # may blend templates with those of the model that the run starts from
    augmentation: str = "earmark"
    head: str = "margin"
    scale: float = 24.0
    margin: float = 0.2
    label_smoothing: float = 0.1
    epochs: int = 8
    batch_size: int = 48
    optimiser: str = "adamw"
    learning_rate: float = 2e-3
    warm_up: float = 0.08  # as a share of the run
    gradient_clip: float = 3.0  # 0: none
    weight_decay: float = 0.05
    protocol: str = Protocol.UNSEEN_PEOPLE.value
    split: str = "8:1:1"  # a closed set's photos, for training, validation and test
    validation_share: float = 0.125
    test_share: float = 0.125
    seed: int = 0
    # CFDCNet's switches
    dynamic: bool = True
    eca: bool = True
    eca_kernel: int = 0  # 0: by the number of channels
    pooling: str = "max"
    # EARNet's switches
    simam: bool = True
    e_lambda: float = 1e-4
    regulariser: str = "accdrop"
    block_size: int = 7
    keep_prob: float = 0.9
    z: float = 40.0

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kind = getattr(self, field.name), type(field.default)
            if not isinstance(value, int | float if kind is float else kind):
                raise InputError(f"{field.name} must be of type {kind.__name__}, not {value!r}")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be {' or '.join(choices)}")
        for name, (low, high) in _RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be from {low} to {high}")
        if not re.fullmatch(r"[1-9]\d*:\d+:\d+", self.split):
            raise InputError("split must be three whole numbers, such as 8:1:1")
        if self.eca_kernel and self.eca_kernel % 2 == 0:
            raise InputError("eca_kernel must be odd, or 0")
        if self.augmentation != "earmark" and (self.aligner_steps or self.made_up_people):
            raise InputError("aligner_steps and made_up_people need augmentation = earmark")
        if self.partner and not self.aligner_steps:
            raise InputError("partner needs aligner_steps")
        try:
            re.compile(self.frozen)
        except re.error as error:
            raise InputError(f"frozen must be a regular expression ({error})") from error

    @property
    def shares(self) -> list[float]:
        parts = [int(part) for part in self.split.split(":")]
        return [part / sum(parts) for part in parts]

    @property
    def crop_size(self) -> tuple[int, int]:
        """What the bundle takes. An aligner needs room around the network's view."""
        if self.aligner_steps:
            return self.height * 5 // 4, self.width * 3 // 2
        return self.height, self.width

    @classmethod
    def load(cls, name: str | Path | None = None, /, **overrides: Any) -> Self:
        """The defaults, then the settings of a shipped recipe or TOML file, then `overrides`."""
        path = name and _SHIPPED.get(str(name), Path(name))
        if path and not path.is_file():
            raise InputError(
                f"{path} is neither a file nor a shipped recipe ({', '.join(_SHIPPED)})"
            )
        try:
            saved = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
        except ValueError as error:
            raise InputError(f"{path}: not a TOML recipe ({error})") from error
        settings = saved | overrides
        known = [field.name for field in fields(cls)]
        if unknown := settings.keys() - known:
            raise InputError(f"unknown setting {min(unknown)}; there are {', '.join(known)}")
        return cls(**settings)


def parse_settings(assignments: Iterable[str]) -> dict[str, Any]:
    """Read NAME=VALUE pairs. A value is TOML, except that text needs no quotes."""
    settings = {}
    for assignment in assignments:
        name, _, value = map(str.strip, assignment.partition("="))
        try:
            settings[name] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[name] = value
    return settings


_CHOICES: dict[str, list[str]] = {
    "augmentation": ["earmark", "cfdcnet", "earnet", "none"],
    "head": ["margin", "softmax"],
    "optimiser": ["adamw", "sgd", "nesterov"],
    "protocol": [*Protocol],
    "pooling": ["max", "max+avg", "avg"],
    "regulariser": ["accdrop", "dropblock", "dropout", "none"],
}
_RANGES = {
    "height": (32, 1024),
    "width": (32, 1024),
    "dimensions": (8, 4096),
    "aligner_steps": (0, 10**6),
    "made_up_people": (0, 1000),
    "warm_up": (0, 0.9),
    "gradient_clip": (0, 1000),
    "eca_kernel": (0, 99),
    "e_lambda": (1e-12, 10),
    "block_size": (1, 99),
    "keep_prob": (0.01, 1),
    "z": (0, 100),
    "scale": (1, 256),
    "margin": (0, 1),
    "label_smoothing": (0, 1),
    "epochs": (1, 100_000),
    "batch_size": (2, 65_536),
    "learning_rate": (0, 10),
    "weight_decay": (0, 10),
    "validation_share": (0, 0.9),
    "test_share": (0, 0.9),
    "seed": (0, 2**31 - 1),
}
