"""A describer's run, from rendered people and split photos to a bundle."""

import torch

from earmark.errors import InputError
from earmark.networks.describer import DIMENSIONS, DescriberNetwork
from earmark.networks.resnet import BASE_WEIGHTS
from earmark.progress import Progress
from earmark.recognition.bundle import Bundle
from earmark.recognition.calibration import Calibration
from earmark.recognition.locating import Locator
from earmark.rendering.examples import aligned_views
from earmark.training.describing.calibrating import calibrated
from earmark.training.describing.pairs import RealEars, RenderedEars
from earmark.training.describing.real import real_ears
from earmark.training.describing.task import Describing
from earmark.training.describing.whitening import whiten
from earmark.training.export.card import RENDERED, base_weights
from earmark.training.export.graphs import export_quantised, stored_weights
from earmark.training.loop import distributed
from earmark.training.loop.fitting import fit
from earmark.training.loop.run_folder import RunFolder
from earmark.training.loop.trainer import Trainer
from earmark.training.plan import Plan, Trained
from earmark.training.recipes.describing import DescriberRecipe
from earmark.training.rendered import TRAINING, rendered


def train_describer(
    plan: Plan, recipe: DescriberRecipe, folder: RunFolder, device: torch.device, progress: Progress
) -> Trained | None:
    """Only the first process of a run exports."""
    if not plan.locator:
        raise InputError("a describer needs a locator to align its ears; leave out --no-detector")
    torch.manual_seed(recipe.seed)
    network, real, locator = _network(plan, recipe, folder), None, Locator(plan.locator)
    if plan.dataset:
        find = locator.in_crop if plan.dataset.cropped else locator
        aligned = real_ears(plan.split.training, find, folder.path, progress)
        real = RealEars(*(part.to(device) for part in aligned))
    people = recipe.rendered_people
    drawn = RenderedEars(**rendered(aligned_views, TRAINING, people, plan.cache, progress, device))
    task = Describing(network, drawn, real, recipe)
    if plan.start and not folder.checkpoint.exists():
        task.to(device).start_centres(device)
    fit(Trainer(task, recipe, device), network, None, "", folder, progress)
    if distributed.rank():
        return None

    graph = whiten(task, device, progress).cpu()
    progress.note("Exporting.")
    content, weights = export_quantised(graph, task.typical_views())
    shape, unknown = (recipe.height, recipe.width, DIMENSIONS), Calibration(0, 1)
    bundle = Bundle(content, *shape, unknown, "", {}, [], [], weights, locator=plan.locator)
    bundle, basis = calibrated(bundle, plan, recipe, progress)
    facts = [
        f"**Rendered people:** {people:,}, {RENDERED}.",
        base_weights(BASE_WEIGHTS if recipe.pretrained else None, plan.start),
        f"**Calibrated on:** {basis}",
    ]
    return Trained(bundle, "describer", facts)


def _network(plan: Plan, recipe: DescriberRecipe, folder: RunFolder) -> DescriberNetwork:
    if not plan.start:
        return DescriberNetwork(
            pretrained=recipe.pretrained, download=not folder.checkpoint.exists()
        )
    weights = stored_weights(plan.start.weights, "network.")
    if not plan.start.grid:
        raise InputError("the starting model is no describer; use a recipe of its own kind")
    network = DescriberNetwork(download=False)
    network.load_state_dict(weights)
    network.trunk.round_stem()
    return network
