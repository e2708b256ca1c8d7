"""The model card that a bundle carries."""

from collections.abc import Sequence

import timm

from earmark.evaluation.datasets import Dataset
from earmark.evaluation.evaluate import Evaluation
from earmark.evaluation.splits import by_subject
from earmark.folders import LabelledPhoto
from earmark.training.data import Split
from earmark.training.recipe import Recipe


def model_card(
    recipe: Recipe,
    dataset: Dataset,
    split: Split,
    errors: Sequence[float],
    whitened_error: float,
    evaluations: Sequence[Evaluation],
) -> str:
    best = min(errors)
    epoch = len(errors) - errors[::-1].index(best)
    choice = f"the neck of epoch {epoch} of {len(errors)}"
    if whitened_error <= best:
        best, choice = whitened_error, f"whitened features after {len(errors)} epochs"
    card = f"""# Earmark model: {recipe.backbone} on {dataset.name}

Turns an ear into a template of {recipe.dimensions} numbers, to recognise people
who agreed to it. It does not tell a live ear from a picture of one.

- **Data:** {dataset.name}. {dataset.credit}
- **Trained on:** {_extent(split.training)}, under the {recipe.protocol} protocol.
- **Base weights:** {_base_weights(recipe)}
- **Terms:** {dataset.terms}

## Measured accuracy

Validation ({_extent(split.validation)}) chose {choice} and
calibrated the scores, so its equal error rate of {best:.1%} is not a test result.
"""
    for evaluation in evaluations:
        rows = [("Measure", "Value", "95% interval"), ("---",) * 3, *evaluation.table()]
        table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        card += f"\n{evaluation.summary}\n\n{table}"
    return card


def _extent(photos: Sequence[LabelledPhoto]) -> str:
    return f"{len(photos):,} photos of {len(by_subject(photos)):,} people"


def _base_weights(recipe: Recipe) -> str:
    if not recipe.pretrained:
        return "none; trained from random weights."
    licence = getattr(timm.get_pretrained_cfg(recipe.backbone), "license", None)
    return f"`{recipe.backbone}` from timm (licence: {licence or 'see its own model card'})."
