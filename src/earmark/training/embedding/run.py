"""A classifier's run, from split photos to a bundle."""

from functools import partial

import torch

from earmark.networks.cfdcnet import IMAGENET_WEIGHTS
from earmark.progress import Progress
from earmark.recognition.bundle import Bundle
from earmark.training.data import load_crops
from earmark.training.embedding.training import learn
from earmark.training.export.card import RENDERED, base_weights
from earmark.training.export.graphs import export
from earmark.training.loop import distributed
from earmark.training.loop.run_folder import RunFolder
from earmark.training.plan import Plan, Trained
from earmark.training.recipes.classification import Recipe, is_own

_TOLERANCE = 1e-3  # on each element of a unit template; storing one as int8 moves it as far


def train_classifier(
    plan: Plan, recipe: Recipe, folder: RunFolder, device: torch.device, progress: Progress
) -> Trained | None:
    """Only the first process of a run exports."""
    find = plan.finder() if plan.dataset and not plan.dataset.cropped else None
    read = partial(load_crops, progress=progress, find=find)
    learned = learn(plan, recipe, folder, device, read, progress)
    if distributed.rank():
        return None
    progress.note("Exporting.")
    network, choice = learned.best_templates(progress)
    crops = learned.validation.probes.crops[-7:]
    graph, weights = export(network.cpu(), crops, _TOLERANCE)
    calibration = learned.validation.calibrate(network)
    shape = recipe.height, recipe.width, recipe.dimensions
    bundle = Bundle(graph, *shape, calibration, "", {}, [], [], weights)
    base = {"earnet": None, "cfdcnet": IMAGENET_WEIGHTS}.get(recipe.backbone, recipe.backbone)
    if is_own(base) and not plan.start:
        origin = f"**Base weights:** whatever `{base}` loads."
    else:
        origin = base_weights(base if recipe.pretrained else None, plan.start)
    facts = [origin, f"**Choice:** {choice}"]
    if recipe.rendered_people:
        facts.append(f"**Rendered people:** {recipe.rendered_people:,}, {RENDERED}.")
    return Trained(bundle, recipe.backbone, facts)
