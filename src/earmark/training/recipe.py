"""Every setting of a training run."""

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
    head: str = "margin"
    scale: float = 24.0
    margin: float = 0.2
    label_smoothing: float = 0.1
    epochs: int = 8
    batch_size: int = 48
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    protocol: str = Protocol.UNSEEN_PEOPLE.value
    validation_share: float = 0.125
    test_share: float = 0.125
    seed: int = 0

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


_CHOICES: dict[str, list[str]] = {"head": ["margin", "softmax"], "protocol": [*Protocol]}
_RANGES = {
    "height": (32, 1024),
    "width": (32, 1024),
    "dimensions": (8, 4096),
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
