"""The embedder's task: telling the training people apart."""

import re

import torch
from torch import Tensor
from torch.nn import functional as F

from earmark.errors import InputError
from earmark.networks import Embedder
from earmark.networks.templates import to_images
from earmark.training.augmentation import poses, sample, spoil
from earmark.training.data import LabelledCrops
from earmark.training.embedding import paper_augmentation
from earmark.training.heads import build_head
from earmark.training.loop.trainer import Task
from earmark.training.recipes.classification import Recipe


class Classification(Task):
    def __init__(self, embedder: Embedder, data: LabelledCrops, recipe: Recipe) -> None:
        super().__init__()
        self.embedder, self.data, self.recipe = embedder, data, recipe
        self.examples = len(data.labels)
        self.head = build_head(recipe, data.people)
        if recipe.frozen:
            weights = embedder.backbone.named_parameters()
            if not (
                frozen := [weight for name, weight in weights if re.match(recipe.frozen, name)]
            ):
                raise InputError(f"frozen matches no weight of {recipe.backbone}")
            for weight in frozen:
                weight.requires_grad_(False)

    def views(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Augmented images of the numbered photos, and their labels."""
        device, size = self.embedder.mean.device, self.embedder.size
        images = to_images(self.data.crops[rows].to(device))
        labels = self.data.labels[rows].to(device)
        if self.recipe.augmentation != "earmark":
            return paper_augmentation.augment(images, size, self.recipe.augmentation), labels
        return spoil(sample(images, poses(images, size))), labels

    def forward(self, rows: Tensor, progress: float, device: torch.device) -> Tensor:
        images, labels = self.views(rows)
        self.embedder.schedule(progress)
        logits = self.head(self.embedder(images), labels, progress)
        return F.cross_entropy(logits, labels, label_smoothing=self.recipe.label_smoothing)

    @torch.no_grad()
    def logits(self, crops: Tensor) -> Tensor:
        """(crops, training people), as a closed-set classifier gives them."""
        self.eval()
        images = (to_images(part.to(self.embedder.mean.device)) for part in torch.split(crops, 32))
        embeddings = torch.cat([self.embedder(part) for part in images])
        logits: Tensor = self.head(embeddings).cpu()
        return logits
