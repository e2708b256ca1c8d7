"""The embedder's task: telling the training people apart."""

import re
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from earmark.errors import InputError
from earmark.networks import Embedder
from earmark.networks.pooling import GradualMaxPool
from earmark.networks.templates import to_images
from earmark.training.augmentation import poses, recolour, sample, spoil
from earmark.training.data import LabelledCrops
from earmark.training.embedding import paper_augmentation
from earmark.training.heads import MarginHead, build_head
from earmark.training.loop.trainer import Task, mixed_precision
from earmark.training.recipes.classification import Recipe

_MIRRORING = "earmark", "poses"  # augmentations


class Classification(Task):
    def __init__(self, embedder: Embedder, data: LabelledCrops, recipe: Recipe) -> None:
        super().__init__()
        self.embedder, self.data, self.recipe = embedder, data, recipe
        self.examples = len(data.labels)
        self.names = np.unique(data.subjects[data.subjects != ""])  # of the real people
        self.head = build_head(recipe, data.people)
        if recipe.frozen:
            weights = embedder.backbone.named_parameters()
            if not (
                frozen := [weight for name, weight in weights if re.match(recipe.frozen, name)]
            ):
                raise InputError(f"frozen matches no weight of {recipe.backbone}")
            for weight in frozen:
                weight.requires_grad_(False)

    @cached_property
    def _held(self) -> tuple[Tensor, Tensor]:
        """The crops and labels on the network's device, as copying each batch would starve it."""
        device = self.embedder.mean.device
        return self.data.crops.to(device), self.data.labels.to(device)

    def views(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Augmented images of the numbered photos, and their labels."""
        (crops, labels), size = self._held, self.embedder.size
        rows = rows.to(crops.device, non_blocking=True)
        images, labels = to_images(crops[rows]), labels[rows]
        if self.recipe.augmentation == "aligned":
            return recolour(sample(images, poses(images, size, aligned=True))), labels
        if self.recipe.augmentation not in _MIRRORING:
            return paper_augmentation.augment(images, size, self.recipe.augmentation), labels
        posed = sample(images, poses(images, size))
        return spoil(posed) if self.recipe.augmentation == "earmark" else posed, labels

    def forward(self, rows: Tensor, progress: float, device: torch.device) -> Tensor:
        images, labels = self.views(rows)
        self.embedder.schedule(progress)
        logits = self.head(self._embed(images), labels, progress)
        return F.cross_entropy(logits, labels, label_smoothing=self.recipe.label_smoothing)

    @torch.no_grad()
    def logits(self, crops: Tensor) -> Tensor:
        """(crops, real training people), as a closed-set classifier gives them."""
        self.eval()
        logits: Tensor = self.head(self._embeddings(crops))
        return logits[:, : len(self.names)].cpu()

    @torch.no_grad()
    def start_centres(self) -> None:
        """Put a margin head's centres among their people's photos, if the network knows ears."""
        if isinstance(self.head, MarginHead):
            for module in self.eval().modules():
                if isinstance(module, GradualMaxPool):  # as the first step will pool
                    module.train().anneal(0)
            crops, labels = self._held
            embeddings = F.normalize(self._embeddings(crops))
            centres = self.head.centres.zero_().index_add_(
                0, labels, embeddings - embeddings.mean(0)
            )
            centres.copy_(F.normalize(centres))

    def _embed(self, images: Tensor) -> Tensor:
        with mixed_precision(images.device):
            embeddings: Tensor = self.embedder(images)
        return embeddings.float()

    def _embeddings(self, crops: Tensor) -> Tensor:
        """A network that trains on mirrored photos sees each one both ways."""
        parts = []
        for part in torch.split(crops, self.recipe.batch_size):
            images = to_images(part.to(self.embedder.mean.device))
            images = paper_augmentation.augment(images, self.embedder.size, "none")
            both = [images, images.flip(3)] if self.recipe.augmentation in _MIRRORING else [images]
            parts.append(torch.stack(list(map(self._embed, both))).mean(0))
        return torch.cat(parts)
