"""The embedder's task: telling the training people apart."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks.templates import to_images
from earmark.training.augment import augment
from earmark.training.data import LabelledCrops
from earmark.training.heads import MarginHead, SoftmaxHead
from earmark.training.recipe import Recipe
from earmark.training.trainer import Task


class Classification(Task):
    def __init__(self, embedder: nn.Module, data: LabelledCrops, recipe: Recipe) -> None:
        super().__init__()
        self.embedder, self.data, self.recipe = embedder, data, recipe
        self.examples = len(data.labels)
        self.head = (
            MarginHead(recipe.dimensions, data.people, recipe.scale, recipe.margin)
            if recipe.head == "margin"
            else SoftmaxHead(recipe.dimensions, data.people)
        )

    def loss(self, rows: Tensor, progress: float, device: torch.device) -> Tensor:
        crops, labels = self.data.crops[rows].to(device), self.data.labels[rows].to(device)
        images = augment(to_images(crops), (self.recipe.height, self.recipe.width))
        logits = self.head(self.embedder(images), labels, progress)
        return F.cross_entropy(logits, labels, label_smoothing=self.recipe.label_smoothing)
