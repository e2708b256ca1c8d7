"""The optimisation of one network, a step at a time, with state that can be saved."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from earmark.errors import InputError
from earmark.training.loop import distributed
from earmark.training.recipes.schedule import Schedule


class Task(nn.Module):
    """A network together with its examples and its loss."""

    examples: int  # in an epoch

    def forward(self, rows: Tensor, progress: float, device: torch.device) -> Tensor:
        """The loss of the numbered examples, when the run is the share `progress` done."""
        raise NotImplementedError


class Trainer:
    """All randomness derives from seed and step, so a resumed run equals an unbroken one."""

    def __init__(self, task: Task, recipe: Schedule, device: torch.device) -> None:
        self.network, self.recipe, self.device = task.to(device), recipe, device
        self.network.to(memory_format=torch.channels_last)
        self._loss = DistributedDataParallel(task) if distributed.size() > 1 else task
        self.optimiser = _optimiser([w for w in task.parameters() if w.requires_grad], recipe)
        self.batch_size = min(recipe.batch_size, task.examples)
        if self.batch_size < 2 * distributed.size():
            raise InputError(f"a batch of {self.batch_size} is too small for so many processes")
        self.steps_per_epoch = task.examples // self.batch_size
        self.total_steps = self.steps_per_epoch * recipe.epochs
        self.step = 0

    def advance(self) -> float:
        """Train on the next batch and return its loss."""
        recipe = self.recipe
        epoch, batch = divmod(self.step, self.steps_per_epoch)
        order = np.random.default_rng([recipe.seed, epoch]).permutation(self.network.examples)
        rows = torch.from_numpy(order[batch * self.batch_size :][: self.batch_size])
        # The CPU generator keeps only the low 32 bits of a seed, so the pair is hashed.
        seeds = np.random.SeedSequence([recipe.seed, self.step]).generate_state(distributed.size())
        torch.manual_seed(int(seeds[distributed.rank()]))
        progress = (self.step + 0.5) / self.total_steps
        for group in self.optimiser.param_groups:
            group["lr"] = recipe.learning_rate * learning_rate_factor(progress, recipe.warm_up)
        self.network.train()
        for module in self.network.modules():
            if isinstance(module, nn.BatchNorm2d) and not _trains(module):
                module.eval()  # a frozen layer keeps its statistics too
        loss: Tensor = self._loss(
            rows[distributed.rank() :: distributed.size()], progress, self.device
        )
        if not loss.isfinite():
            raise InputError("training diverged; start a new run with a lower learning rate")
        self.optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        if recipe.gradient_clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), recipe.gradient_clip)
        self.optimiser.step()
        self.step += 1
        return loss.item()

    def state(self) -> dict[str, Tensor]:
        """Flat, so that safetensors can hold it: nothing is pickled."""
        state = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            state |= {f"optimiser/{index}/{name}": value for name, value in moments.items()}
        return state | {"step": torch.tensor(self.step)}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.step = int(state["step"])
        self.network.load_state_dict(section(state, "network"))
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        weights = [weight for group in self.optimiser.param_groups for weight in group["params"]]
        for key, value in section(state, "optimiser").items():
            index, name = key.split("/")
            # The fused optimiser pairs numbers by their place in memory, so layouts must agree.
            like = weights[int(index)] if value.ndim else value
            moments[int(index)][name] = torch.empty_like(like).copy_(value)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})


def _trains(module: nn.Module) -> bool:
    return all(weight.requires_grad for weight in module.parameters())


def _optimiser(weights: list[nn.Parameter], recipe: Schedule) -> torch.optim.Optimizer:
    decay = recipe.weight_decay
    if recipe.optimiser != "adamw":
        nesterov = recipe.optimiser == "nesterov"
        return torch.optim.SGD(
            weights, momentum=0.9, weight_decay=decay, nesterov=nesterov, fused=True
        )
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in weights if weight.ndim > 1]},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, weight_decay=decay, fused=True)


def section(state: dict[str, Tensor], name: str, separator: str = "/") -> dict[str, Tensor]:
    prefix = name + separator
    return {key[len(prefix) :]: value for key, value in state.items() if key.startswith(prefix)}


def learning_rate_factor(progress: float, warm_up: float) -> float:
    """A linear warm-up, then a cosine decay to zero."""
    if progress < warm_up:
        return progress / warm_up
    return (1 + math.cos(math.pi * (progress - warm_up) / (1 - warm_up))) / 2


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16, where the processor has instructions for it."""
    native = torch.cpu._is_avx512_bf16_supported
    fast = torch.cuda.is_bf16_supported() if device.type == "cuda" else native()
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)
