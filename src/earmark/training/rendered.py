"""Rendered people, kept on disk in shards so that runs and processes share the work."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from filelock import FileLock, Timeout
from torch import Tensor

from earmark.files import replace_file
from earmark.progress import Progress
from earmark.rendering.examples import Arrays

TRAINING, VALIDATION = 1001, 1002  # seeds, apart from those that `render` is likely to be given
_SHARD = 50  # people
_EDITION = 3  # of what is drawn, so that an earlier release's shards are not taken for it


def rendered(
    draw: Callable[[int, int], Arrays],
    seed: int,
    people: int,
    cache: Path,
    progress: Progress,
    device: torch.device | None = None,
) -> dict[str, Tensor]:
    """What `draw` gives for each person, stacked."""
    cache.mkdir(parents=True, exist_ok=True)
    shards = [range(start, min(start + _SHARD, people)) for start in range(0, people, _SHARD)]
    prefix = f"{draw.__name__}-{_EDITION}-{seed}"
    files = [cache / f"{prefix}-{own.start}-{own.stop}.safetensors" for own in shards]

    def fill(shard: range, file: Path, *, wait: bool) -> None:
        with suppress(Timeout), FileLock(file.with_suffix(".lock"), blocking=wait):
            if not file.exists():
                drawn = [draw(seed, person) for person in shard]
                arrays = {name: np.array([own[name] for own in drawn]) for name in drawn[0]}
                replace_file(file, safetensors.numpy.save(arrays))

    for shard, file in progress.track(list(zip(shards, files, strict=True)), "Rendering"):
        fill(shard, file, wait=False)  # another process may have it in hand
    stacked: dict[str, Tensor] = {}
    for shard, file in zip(shards, files, strict=True):
        fill(shard, file, wait=True)
        for name, array in safetensors.numpy.load_file(file).items():
            part = torch.from_numpy(array)
            if name not in stacked:
                stacked[name] = part.new_empty(people, *part.shape[1:], device=device)
            stacked[name][shard.start : shard.stop] = part
    return stacked
