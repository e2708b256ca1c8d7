"""The model card that a bundle carries."""

import re
from collections.abc import Sequence

import timm

from earmark.evaluation.datasets import Dataset
from earmark.evaluation.evaluate import Evaluation
from earmark.evaluation.splits import by_subject
from earmark.folders import LabelledPhoto
from earmark.networks.cfdcnet import IMAGENET_WEIGHTS
from earmark.recognition.bundle import Bundle
from earmark.tables import markdown
from earmark.training.data import Split
from earmark.training.recipe import Recipe


def model_card(
    recipe: Recipe,
    dataset: Dataset,
    split: Split,
    start: Bundle | None,
    choice: str,
    evaluations: Sequence[Evaluation],
) -> str:
    card = f"""# Earmark model: {recipe.backbone} on {dataset.name}

Turns an ear into a template of {recipe.dimensions} numbers, to recognise people
who agreed to it. It is not good enough to be the only check of who someone is, to pick people
out of a crowd, or to serve as evidence. It does not tell a live ear from a picture of one.

- **Data:** {dataset.name}. {dataset.credit}
- **Trained on:** {_extent(split.training)}, under the {recipe.protocol} protocol.
- **Validated on:** {_extent(split.validation)}.
- **Base weights:** {_inherited(start) if start else _base_weights(recipe)}
- **Terms:** {dataset.terms}

## Measured accuracy

{choice}
"""
    for evaluation in evaluations:
        card += "\n" + "\n\n".join([evaluation.summary, *map(markdown, evaluation.tables())]) + "\n"
    return card


def _extent(photos: Sequence[LabelledPhoto]) -> str:
    return f"{len(photos):,} photos of {len(by_subject(photos)):,} people"


def _inherited(start: Bundle) -> str:
    facts = re.findall(r"^- \*\*(?:Data|Base weights|Terms):.*", start.card, re.MULTILINE)
    return "\n  ".join(["an earlier model's, whose terms apply too.", *facts])


def _base_weights(recipe: Recipe) -> str:
    if not recipe.pretrained or recipe.backbone == "earnet":
        return "none; trained from random weights."
    name = IMAGENET_WEIGHTS if recipe.backbone == "cfdcnet" else recipe.backbone
    licence = getattr(timm.get_pretrained_cfg(name), "license", None)
    return f"`{name}` from timm (licence: {licence or 'see its own model card'})."
