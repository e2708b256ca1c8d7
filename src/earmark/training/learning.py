"""From split photos to a trained network: first its aligner, then the rest."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from earmark.evaluation.splits import Protocol
from earmark.networks.aligner import THUMBNAIL, Aligner
from earmark.networks.templates import TemplateNetwork, to_images
from earmark.networks.whitened import Whitened
from earmark.progress import Progress
from earmark.recognition.bundle import Bundle
from earmark.training.alignment import Alignment
from earmark.training.blending import blend
from earmark.training.building import build_embedder
from earmark.training.classification import Classification
from earmark.training.data import LabelledCrops, Reader, Split
from earmark.training.fitting import fit
from earmark.training.inheritance import inherit, stored_weights
from earmark.training.recipe import Recipe
from earmark.training.reloading import partner_in
from earmark.training.run_folder import History, RunFolder
from earmark.training.trainer import Trainer, section
from earmark.training.validation import Validation
from earmark.training.whitening import whiten


@dataclass(frozen=True)
class Learned:
    task: Classification  # as the last epoch left it
    validation: Validation
    history: History
    partner: Whitened | None

    def best_classifier(self) -> Classification:
        self.task.load_state_dict(self.history.best_weights)
        return self.task

    def best_templates(self, progress: Progress) -> tuple[nn.Module, str]:
        """The network with the lowest equal error rate on validation, and what to say of it."""
        task, errors, epochs = self.task, self.history.errors, self.task.recipe.epochs
        if not self.validation.unseen:
            return TemplateNetwork(task.embedder), (
                "No photos were kept for validation, so this is the last epoch, and its scores "
                "are calibrated on training photos."
            )
        whitened, last = whiten(task, progress), f"whitened features after {epochs} epochs"
        choices: dict[str, nn.Module] = {last: TemplateNetwork(whitened)}
        if self.partner:
            blended = blend(task, whitened, self.partner)
            choices[f"{last}, blended with the earlier model's,"] = blended
        best = deepcopy(task.embedder)
        best.load_state_dict(section(self.history.best_weights, "embedder", "."))
        choices[f"epoch {epochs - errors[::-1].index(min(errors))} of {epochs}"] = TemplateNetwork(
            best
        )
        rates = {name: self.validation.error(network) for name, network in choices.items()}
        choice = min(rates, key=rates.__getitem__)
        for name, rate in rates.items():
            progress.note(f"Validation EER of {name.rstrip(',')}: {rate:.2%}")
        return choices[choice], (
            f"Validation chose {choice} and calibrated the scores, so its equal error rate of "
            f"{rates[choice]:.1%} is not a test result."
        )


def learn(
    split: Split,
    recipe: Recipe,
    folder: RunFolder,
    device: torch.device,
    start: Bundle | None,
    read: Reader,
    progress: Progress,
) -> Learned:
    partner = partner_in(start) if start and recipe.partner else None
    embedder = build_embedder(recipe, download=not (start or folder.checkpoint.exists()))
    validation = Validation.load(split, recipe, read)
    size = recipe.crop_size
    if not recipe.aligner_steps:  # a quarter larger, so that zooming in loses no detail
        size = recipe.height * 5 // 4, recipe.width * 5 // 4
    training = read(split.training, size)
    if aligner := embedder.aligner:
        if start and (weights := stored_weights(start.embedder, "embedder", "aligner")):
            inherit(aligner, weights, torch.rand(16, 3, *THUMBNAIL))
        else:
            _align(aligner, training, validation, recipe, folder.path / "aligner", device, progress)
    if start:
        crops = to_images(training.crops[torch.randperm(len(training.crops))[:128]])
        with torch.no_grad():
            views = nn.functional.interpolate(embedder.eval().view(crops), embedder.size)
        inherit(
            embedder.backbone,
            stored_weights(start.embedder, "embedder", "backbone"),
            embedder.standardised(views),
        )

    task = Classification(embedder, training, recipe)
    if recipe.protocol == Protocol.CLOSED_SET:
        measure, validate = "validation misses", partial(_misses, task, validation.probes)
    else:
        measure, validate = (
            "validation EER",
            partial(validation.halved().error, TemplateNetwork(embedder)),
        )
    history = fit(
        Trainer(task, recipe, device),
        task,
        validate if validation.unseen else None,
        measure,
        folder,
        progress,
    )
    return Learned(task, validation, history, partner)


def _misses(task: Classification, probes: LabelledCrops) -> float:
    names = np.unique(task.data.subjects)[task.logits(probes.crops).argmax(1)]
    return float(np.mean(names != probes.subjects))


def _align(
    aligner: Aligner,
    training: LabelledCrops,
    validation: Validation,
    recipe: Recipe,
    path: Path,
    device: torch.device,
    progress: Progress,
) -> None:
    own = Recipe(epochs=1, learning_rate=3e-3, seed=recipe.seed)
    task = Alignment(aligner, training.crops, recipe.aligner_steps * own.batch_size)
    with RunFolder.claim(path, {"steps": recipe.aligner_steps, "seed": own.seed}) as folder:
        error = partial(task.error, validation.probes.crops[::4])
        fit(Trainer(task, own, device), aligner, error, "aligner's unsteadiness", folder, progress)
    aligner.cpu()
    torch.manual_seed(recipe.seed)  # so that what follows is the same in a resumed run
