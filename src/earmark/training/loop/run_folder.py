"""The folder of one training run: its resolved config, its checkpoint and its history."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import safetensors.torch
from filelock import FileLock, Timeout
from torch import Tensor

from earmark.errors import InputError
from earmark.files import replace_file
from earmark.training.loop import distributed
from earmark.training.loop.trainer import Trainer, section


@dataclass
class History:
    """The validation error after each epoch, and the weights that had the lowest."""

    errors: list[float] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.json"
        self.checkpoint = path / "checkpoint.safetensors"
        self.bundle = path / "model.earmark"

    @classmethod
    @contextmanager
    def claim(cls, path: Path, config: dict[str, Any]) -> Iterator[Self]:
        """Lock the folder and save the resolved config, unless it holds another run's progress."""
        folder = cls(path)
        if distributed.rank():
            distributed.wait()
            yield folder
            return
        path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(path / "lock").acquire(blocking=False)
        except Timeout as error:
            raise InputError(f"{path}: another process is training in this folder") from error
        with lock:
            if folder.checkpoint.exists():
                saved = json.loads(folder.config.read_bytes())
                # A switch that is newer than the run was off.
                if changed := [name for name in config if saved.get(name, False) != config[name]]:
                    raise InputError(
                        f"{path} holds a run with other settings ({', '.join(changed)}). "
                        "Repeat its settings to resume it, or choose another folder"
                    )
            replace_file(folder.config, json.dumps(config, indent=2).encode() + b"\n")
            distributed.wait()
            yield folder

    def save(self, trainer: Trainer, history: History) -> None:
        if distributed.rank():
            return
        best = {f"best/{name}": value for name, value in history.best_weights.items()}
        state = {name: value.contiguous() for name, value in (trainer.state() | best).items()}
        metadata = {"errors": json.dumps(history.errors)}
        replace_file(self.checkpoint, safetensors.torch.save(state, metadata))

    def resume(self, trainer: Trainer) -> History:
        if not self.checkpoint.exists():
            return History()
        try:
            with safetensors.safe_open(self.checkpoint, "pt") as file:
                state = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
                errors = json.loads(file.metadata()["errors"])
        except safetensors.SafetensorError as error:
            raise InputError(f"{self.checkpoint} is damaged; remove it to start again") from error
        trainer.restore(state)
        return History(errors, section(state, "best"))
