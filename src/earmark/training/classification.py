"""The embedder's task: telling the training people apart."""

import re

import torch
from torch import Tensor
from torch.nn import functional as F

from earmark.errors import InputError
from earmark.networks import Embedder
from earmark.networks.aligner import placed, sample
from earmark.networks.templates import to_images
from earmark.training import paper_augment
from earmark.training.augment import poses, spoil
from earmark.training.data import LabelledCrops
from earmark.training.heads import build_head
from earmark.training.made_up import MadeUpPeople
from earmark.training.recipe import Recipe
from earmark.training.trainer import Task


class Classification(Task):
    frames: Tensor | None

    def __init__(self, embedder: Embedder, data: LabelledCrops, recipe: Recipe) -> None:
        super().__init__()
        self.embedder, self.data, self.recipe = embedder, data, recipe
        self.examples = len(data.labels)
        each = recipe.made_up_people
        self.made_up = MadeUpPeople(data.people, each) if each else None
        self.head = build_head(recipe, data.people * (each + 1))
        frames = None
        if aligner := embedder.aligner:
            aligner.requires_grad_(False).eval()
            frames = torch.cat([aligner(to_images(part)) for part in torch.split(data.crops, 64)])
        self.register_buffer("frames", frames, persistent=False)
        if recipe.frozen:
            weights = embedder.backbone.named_parameters()
            if not (
                frozen := [weight for name, weight in weights if re.match(recipe.frozen, name)]
            ):
                raise InputError(f"frozen matches no weight of {recipe.backbone}")
            for weight in frozen:
                weight.requires_grad_(False)

    def views(self, rows: Tensor, *, real: bool = False) -> tuple[Tensor, Tensor]:
        """Augmented images of the numbered photos, and their labels."""
        device, size = self.embedder.mean.device, self.embedder.size
        images = to_images(self.data.crops[rows].to(device))
        labels = self.data.labels[rows].to(device)
        if self.recipe.augmentation != "earmark":
            return paper_augment.augment(images, size, self.recipe.augmentation), labels
        points = poses(images, size, aligned=self.frames is not None)
        if self.made_up and not real:
            points, labels = self.made_up(points, labels)
        if self.frames is not None:
            points = placed(points, self.frames[rows])
        return spoil(sample(images, points)), labels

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
        embeddings = torch.cat([self.embedder(self.embedder.view(part)) for part in images])
        logits: Tensor = self.head(embeddings)[:, : self.data.people].cpu()
        return logits
