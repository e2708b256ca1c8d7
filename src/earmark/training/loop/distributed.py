"""The processes of one run, when `torchrun` starts several."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed

from earmark.errors import InputError


def rank() -> int:
    """Process 0 writes the run's files."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def wait() -> None:
    if distributed.is_initialized():
        distributed.barrier()


@contextmanager
def join(device_name: str | None) -> Iterator[torch.device]:
    """Meet the other processes, if there are any, and give this one's device."""
    launched = distributed.is_torchelastic_launched()
    try:
        device = torch.device(device_name or ("cuda" if torch.cuda.is_available() else "cpu"))
        if launched and device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError) as error:  # a CPU-only build asserts
        raise InputError(f"the device {device_name} is not available here") from error
    torch.backends.cudnn.benchmark = True  # a run's batches all have one shape
    if not launched:
        yield device
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()
