"""The settings that every kind of run has, and how recipes are read."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from earmark.errors import InputError

_SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def within[Number: (int, float)](default: Number, low: float, high: float) -> Number:
    return field(default=default, metadata={"range": (low, high)})


def at_export[Number: (int, float)](default: Number, low: float, high: float) -> Number:
    """A setting that applies only after training."""
    return field(default=default, metadata={"range": (low, high)}, compare=False)


def one_of(*choices: str) -> str:
    """The first is the default."""
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class Schedule:
    pretrained: bool = True
    epochs: int = within(8, 1, 100_000)
    batch_size: int = within(48, 2, 65_536)
    optimiser: str = one_of("adamw", "sgd", "nesterov")
    learning_rate: float = within(2e-3, 0, 10)
    warm_up: float = within(0.08, 0, 0.9)  # as a share of the run
    gradient_clip: float = within(3.0, 0, 1000)  # 0: none
    weight_decay: float = within(0.05, 0, 10)
    seed: int = within(0, 0, 2**31 - 1)

    def __post_init__(self) -> None:
        for own in fields(self):
            value, kind = getattr(self, own.name), type(own.default)
            if not isinstance(value, int | float if kind is float else kind):
                raise InputError(f"{own.name} must be of type {kind.__name__}, not {value!r}")
            if (choices := own.metadata.get("choices")) and value not in choices:
                raise InputError(f"{own.name} must be {' or '.join(choices)}")
            if (limits := own.metadata.get("range")) and not limits[0] <= value <= limits[1]:
                raise InputError(f"{own.name} must be from {limits[0]} to {limits[1]}")

    def of_training(self) -> dict[str, Any]:
        """The settings that decide the weights. The rest may change when a run is resumed."""
        return {own.name: getattr(self, own.name) for own in fields(self) if own.compare}

    @classmethod
    def load(cls, name: str | Path | None = None, /, **overrides: Any) -> Self:
        """The defaults, then the settings of a shipped recipe or TOML file, then `overrides`."""
        settings = read_settings(name) | overrides
        known = [own.name for own in fields(cls)]
        if unknown := settings.keys() - known:
            raise InputError(f"unknown setting {min(unknown)}; there are {', '.join(known)}")
        return cls(**settings)


def read_settings(name: str | Path | None) -> dict[str, Any]:
    if not name:
        return {}
    path = _SHIPPED.get(str(name), Path(name))
    if not path.is_file():
        raise InputError(f"{path} is neither a file nor a shipped recipe ({', '.join(_SHIPPED)})")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path}: not a TOML recipe ({error})") from error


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
