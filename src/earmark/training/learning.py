"""From split photos to a trained network: first its aligner, then the rest."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from earmark.evaluation.splits import Protocol
from earmark.networks import Embedder
from earmark.networks.aligner import THUMBNAIL, Aligner
from earmark.networks.templates import to_images
from earmark.networks.whitened import Whitened
from earmark.progress import Progress
from earmark.recognition.bundle import Bundle
from earmark.training.alignment import Alignment
from earmark.training.building import build_embedder
from earmark.training.classification import Classification
from earmark.training.data import LabelledCrops, Reader, Split
from earmark.training.fitting import fit
from earmark.training.inheritance import inherit, stored_weights
from earmark.training.recipe import Recipe
from earmark.training.run_folder import History, RunFolder
from earmark.training.trainer import Trainer
from earmark.training.validation import Validation
from earmark.training.whitening import whiten


@dataclass(frozen=True)
class Learned:
    task: Classification  # as the last epoch left it
    validation: Validation
    history: History

    def best_classifier(self) -> Classification:
        self.task.load_state_dict(self.history.best_weights)
        return self.task

    def best_embedder(self, progress: Progress) -> tuple[Embedder | Whitened, str]:
        """The network with the lower equal error rate on validation, and what to say of it."""
        errors, epochs = self.history.errors, self.task.recipe.epochs
        if not self.validation.unseen:
            return self.task.embedder, (
                "No photos were kept for validation, so this is the last epoch, and its scores "
                "are calibrated on training photos."
            )
        last = {name: value.clone() for name, value in self.task.state_dict().items()}
        whitened = whiten(self.task, progress)
        network: Embedder | Whitened
        error = self.validation.error(whitened)
        if (own := self.validation.error(network := self.best_classifier().embedder)) < error:
            error, choice = own, f"epoch {epochs - errors[::-1].index(min(errors))} of {epochs}"
        else:
            self.task.load_state_dict(last)
            network, choice = whitened, f"whitened features after {epochs} epochs"
        return network, (
            f"Validation chose {choice} and calibrated the scores, so its equal error rate of "
            f"{error:.1%} is not a test result."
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
    embedder = build_embedder(recipe, download=not (start or folder.checkpoint.exists()))
    validation = Validation.load(split, recipe, read)
    size = recipe.crop_size
    if not recipe.aligner_steps:  # a quarter larger, so that zooming in loses no detail
        size = recipe.height * 5 // 4, recipe.width * 5 // 4
    training = read(split.training, size)
    if aligner := embedder.aligner:
        if start and (weights := stored_weights(start.embedder, "aligner")):
            inherit(aligner, weights, torch.rand(16, 3, *THUMBNAIL))
        else:
            _align(aligner, training, validation, recipe, folder.path / "aligner", device, progress)
    if start:
        crops = to_images(training.crops[torch.randperm(len(training.crops))[:128]])
        with torch.no_grad():
            views = torch.nn.functional.interpolate(embedder.eval().view(crops), embedder.size)
        inherit(
            embedder.backbone,
            stored_weights(start.embedder, "backbone"),
            embedder.standardised(views),
        )

    task = Classification(embedder, training, recipe)
    if recipe.protocol == Protocol.CLOSED_SET:
        measure = "validation misses" if validation.unseen else "training misses"
        validate = partial(_misses, task, validation.probes if validation.unseen else None)
    else:
        measure, validate = "validation EER", partial(validation.halved().error, embedder)
    history = fit(Trainer(task, recipe, device), task, validate, measure, folder, progress)
    return Learned(task, validation, history)


def _misses(task: Classification, probes: LabelledCrops | None) -> float:
    if probes is None:
        return 0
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
