"""From split photos to a trained classifier, and the best embedding that it offers."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import torch

from earmark.errors import InputError
from earmark.evaluation.splits import Protocol
from earmark.networks import CFDCNet
from earmark.networks.templates import TemplateNetwork
from earmark.progress import Progress
from earmark.recognition.bundle import Bundle
from earmark.training.data import LabelledCrops, Reader, thin
from earmark.training.embedding.building import build_embedder
from earmark.training.embedding.classification import Classification
from earmark.training.embedding.rendered_crops import with_rendered
from earmark.training.embedding.validation import Validation
from earmark.training.embedding.whitening import whiten
from earmark.training.export.graphs import stored_weights
from earmark.training.loop.fitting import fit
from earmark.training.loop.run_folder import History, RunFolder
from earmark.training.loop.trainer import Trainer, section
from earmark.training.plan import Plan
from earmark.training.recipes.classification import Recipe


@dataclass(frozen=True)
class Learned:
    task: Classification  # as the last epoch left it
    load_validation: Callable[[], Validation]
    history: History

    @cached_property
    def validation(self) -> Validation:
        return self.load_validation()

    def best_classifier(self) -> Classification:
        self.task.load_state_dict(self.history.best_weights)
        return self.task

    def best_templates(self, progress: Progress) -> tuple[TemplateNetwork, str]:
        """The network with the lowest equal error rate on validation, and what to say of it."""
        task, errors, epochs = self.task, self.history.errors, self.task.recipe.epochs
        if not self.validation.unseen:
            return TemplateNetwork(task.embedder), (
                "No photos were kept for validation, so this is the last epoch, and its scores "
                "are calibrated on training photos."
            )
        best = deepcopy(task.embedder)
        best.load_state_dict(section(self.history.best_weights, "embedder", "."))
        choices = {
            f"whitened features after epoch {epochs}": TemplateNetwork(whiten(task, progress)),
            f"epoch {epochs - errors[::-1].index(min(errors))} of {epochs}": TemplateNetwork(best),
        }
        rates = {name: self.validation.error(network) for name, network in choices.items()}
        choice = min(rates, key=rates.__getitem__)
        for name, rate in rates.items():
            progress.note(f"Validation EER of {name}: {rate:.2%}")
        return choices[choice], (
            f"Validation chose {choice} and calibrated the scores, so its equal error rate of "
            f"{rates[choice]:.1%} is not a test result."
        )


def learn(
    plan: Plan,
    recipe: Recipe,
    folder: RunFolder,
    device: torch.device,
    read: Reader,
    progress: Progress,
    earlier: dict[str, torch.Tensor] | None = None,
) -> Learned:
    """`earlier` is the state of an embedder to go on from: for CFDCNet, a plain DenseNet's."""
    torch.backends.cudnn.benchmark = False  # a DenseNet has too many shapes to time each one
    split, resuming = plan.split, folder.checkpoint.exists()
    if plan.start:
        recipe = replace(recipe, pooling_ramp=0)
    embedder = build_embedder(recipe, download=not (plan.start or earlier or resuming))
    if earlier:
        embedder.load_state_dict(embedder.state_dict() | earlier)
        if isinstance(embedder.backbone, CFDCNet):
            embedder.backbone.neutralise_gates()
    elif plan.start:
        try:
            embedder.backbone.load_state_dict(backbone_weights(plan.start))
        except RuntimeError as error:
            raise InputError(f"the starting model's backbone is not {recipe.backbone}") from error
    validation = cache(partial(Validation.load, split, recipe, read))
    closed = recipe.protocol == Protocol.CLOSED_SET
    unseen = None if closed else validation().halved()  # first, as it may refuse the split
    # A quarter larger, so that zooming in loses no detail.
    training = read(split.training, (recipe.height * 5 // 4, recipe.width * 5 // 4))
    if recipe.rendered_people:
        training = with_rendered(training, recipe.rendered_people, plan.cache, progress)
    task = Classification(embedder, training, recipe)
    trainer = Trainer(task, recipe, device)
    if earlier and not resuming:
        task.start_centres()
    measure, validate = "validation misses" if closed else "validation EER", None
    if unseen:
        validate = partial(unseen.error, TemplateNetwork(embedder))
    elif split.validation:
        validate = partial(_misses, task, read(thin(split.validation), embedder.size))
    history = fit(trainer, task, validate, measure, folder, progress)
    return Learned(task, validation, history)


def backbone_weights(bundle: Bundle) -> dict[str, torch.Tensor]:
    """Those of a plain embedder, or of a whitened one, which holds it a level further down."""
    plain = stored_weights(bundle.weights, "embedder.backbone.")
    return plain or stored_weights(bundle.weights, "embedder.embedder.backbone.")


def _misses(task: Classification, probes: LabelledCrops) -> float:
    names = task.names[task.logits(probes.crops).argmax(1).numpy()]
    return float(np.mean(names != probes.subjects))
