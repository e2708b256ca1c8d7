"""The loop around a trainer: validation after each epoch, and checkpoints."""

import ctypes
import platform
import time
from collections.abc import Callable

import torch
from torch import nn

from earmark.progress import Progress
from earmark.training.loop.run_folder import History, RunFolder
from earmark.training.loop.trainer import Trainer

_CHECKPOINT_SECONDS = 60


def fit(
    trainer: Trainer,
    network: nn.Module,
    validate: Callable[[], float] | None,
    measure: str,
    folder: RunFolder,
    progress: Progress,
) -> History:
    """`network` is the part of the task to keep: when `validate` is lowest, or at the end."""
    keep_freed_memory()
    torch.set_flush_denormal(True)  # tiny gradients would each cost a hundred normal ones
    history = folder.resume(trainer)
    if trainer.step:
        progress.note(f"Resuming at step {trainer.step} of {trainer.total_steps}.")
    saved_at, saving_time = time.monotonic(), 0.0
    losses = []
    for _ in progress.track(range(trainer.step, trainer.total_steps), "Training"):
        losses.append(trainer.advance())
        epoch, batch = divmod(trainer.step, trainer.steps_per_epoch)
        if batch == 0:
            error = validate() if validate else 0
            if error <= min(history.errors, default=1) and (
                validate or epoch == trainer.recipe.epochs
            ):
                weights = network.state_dict()
                history.best_weights = {name: value.clone() for name, value in weights.items()}
            history.errors.append(error)
            line = f"Epoch {epoch} of {trainer.recipe.epochs}: loss {sum(losses) / len(losses):.3f}"
            progress.note(f"{line}, {measure} {error:.2%}" if validate else line)
            losses.clear()
        now = time.monotonic()
        # Short epochs of a large network would otherwise be spent saving it.
        wait = min(20 * saving_time, _CHECKPOINT_SECONDS) if batch == 0 else _CHECKPOINT_SECONDS
        if now - saved_at > wait or trainer.step == trainer.total_steps:
            folder.save(trainer, history)
            saved_at = time.monotonic()
            saving_time = saved_at - now
    torch.set_flush_denormal(False)
    return history


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's buffers to the kernel, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)
