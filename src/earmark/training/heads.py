"""Classifier heads. They exist only in training: a bundle keeps the embedding."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from earmark.training.recipes.classification import Recipe


class SoftmaxHead(nn.Module):
    def __init__(self, dimensions: int, people: int) -> None:
        super().__init__()
        self.linear = nn.Linear(dimensions, people)

    def forward(
        self, embeddings: Tensor, labels: Tensor | None = None, progress: float = 1
    ) -> Tensor:
        logits: Tensor = self.linear(embeddings)
        return logits


class MarginHead(nn.Module):
    """CosFace: logit = scale · (cos θ − margin · [is the true person])."""

    def __init__(self, dimensions: int, people: int, scale: float, margin: float) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.randn(people, dimensions) * 0.05)
        self.scale = scale
        self.margin = margin

    def forward(
        self, embeddings: Tensor, labels: Tensor | None = None, progress: float = 1
    ) -> Tensor:
        cosines = F.normalize(embeddings) @ F.normalize(self.centres).T
        if labels is None:
            return self.scale * cosines
        # The margin grows over the first third of the run, once there are clusters to tighten.
        margin = self.margin * min(1.0, 3 * progress)
        return self.scale * (cosines - margin * F.one_hot(labels, len(self.centres)))


def build_head(recipe: Recipe, people: int) -> nn.Module:
    if recipe.head == "margin":
        return MarginHead(recipe.dimensions, people, recipe.scale, recipe.margin)
    return SoftmaxHead(recipe.dimensions, people)
