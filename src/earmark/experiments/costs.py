"""What a recipe costs, measured on random pixels."""

import time

import torch
from torch.utils.flop_counter import FlopCounterMode

from earmark.networks.describer import DescriberNetwork
from earmark.rendering.examples import aligned_views
from earmark.training.data import LabelledCrops
from earmark.training.describing.pairs import RenderedEars
from earmark.training.describing.task import Describing
from earmark.training.embedding.building import build_embedder
from earmark.training.embedding.classification import Classification
from earmark.training.loop.fitting import keep_freed_memory
from earmark.training.loop.trainer import Task, Trainer
from earmark.training.recipes.classification import Recipe
from earmark.training.recipes.describing import DescriberRecipe


def seconds_a_step(recipe: Recipe | DescriberRecipe, device: torch.device) -> float:
    keep_freed_memory()
    trainer = Trainer(_one_batch(recipe), recipe, device)
    trainer.advance()
    trainer.step, started = 0, time.perf_counter()
    trainer.advance()
    return time.perf_counter() - started


@torch.no_grad()
def multiply_adds(recipe: Recipe) -> int:
    """In the convolutions and matrix products, for one image."""
    embedder = build_embedder(recipe, download=False).eval()
    with FlopCounterMode(display=False) as counter:
        embedder(torch.zeros(1, 3, *embedder.size))
    return int(counter.get_total_flops()) // 2


def _one_batch(recipe: Recipe | DescriberRecipe) -> Task:
    count = recipe.batch_size
    if isinstance(recipe, DescriberRecipe):
        arrays = map(torch.from_numpy, aligned_views(0, 0).values())
        ears = RenderedEars(*(array.expand(count, *array.shape) for array in arrays))
        return Describing(DescriberNetwork(download=False), ears, None, recipe)
    labels = torch.arange(count)
    crops = torch.randint(256, (count, recipe.height, recipe.width, 3), dtype=torch.uint8)
    data = LabelledCrops(labels.numpy().astype(str), crops, labels)
    return Classification(build_embedder(recipe, download=False), data, recipe)
