"""CFDCNet beside its textbook form, and the cost of AccDrop. Nothing is compiled."""

import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks import textbook
from benchmarks.timing import RATIO, heading, python, race, ratio, row, timed
from earmark.networks import CFDCNet, EARNet
from earmark.training.loop.fitting import keep_freed_memory
from earmark.training.loop.trainer import mixed_precision

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def stepper(
    network: nn.Module, batch: int, side: int, forward: Callable[[Tensor], Tensor] | None = None
) -> Callable[[], object]:
    """One step of SGD or, if the network is in evaluation mode, one inference."""
    images, labels = torch.randn(batch, 3, side, side).to(DEVICE), torch.arange(batch).to(DEVICE)
    optimiser = torch.optim.SGD(network.to(DEVICE).parameters(), 1e-4, momentum=0.9, fused=True)

    def step() -> float:
        with torch.set_grad_enabled(network.training), mixed_precision(images.device):
            loss = F.cross_entropy((forward or network)(images), labels)
        if network.training:
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
        return loss.item()

    step()
    return step


def cfdcnet(form: str, mode: str, side: str) -> Callable[[], object]:
    network = CFDCNet().train(mode == "training")
    forward = partial(textbook.cfdcnet, network) if form == "textbook" else None
    return stepper(network, 16, int(side), forward)


def main(scratch: Path, options: Namespace) -> None:
    keep_freed_memory()
    heading(f"CFDCNet on {DEVICE}, batch 16, beside the textbook form", *RATIO)
    for case in ("training", "224"), ("training", "96"), ("inference", "224"):
        forms = "ours", "textbook"
        times = race(*(cfdcnet(form, *case) for form in forms), repeats=3)
        peaks = (python("-m", "benchmarks.networks", form, *case).megabytes for form in forms)
        ratio(" at ".join(case), *(own._replace(megabytes=next(peaks)) for own in times))

    # Timed alone, as its cost is less than the noise in a whole step.
    network, maps = EARNet(), torch.randn(32, 256, 6, 6, device=DEVICE, requires_grad=True)
    step = timed(stepper(network, 32, 224), 3)
    drop = timed(lambda: network.regulariser(maps).sum().backward() or maps.grad.sum().item(), 21)
    heading("EARNet, batch 32", "AccDrop", "whole step", "share")
    row("training", drop, step, f"{drop.seconds / step.seconds:.1%}")


if __name__ == "__main__":
    cfdcnet(*sys.argv[1:])
