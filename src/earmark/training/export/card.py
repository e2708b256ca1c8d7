"""The model card that a bundle carries."""

import re
from collections.abc import Sequence

import timm

from earmark.evaluation.datasets import Dataset
from earmark.evaluation.results import Evaluation
from earmark.evaluation.splits import by_subject
from earmark.folders import LabelledPhoto
from earmark.networks.resnet import BASE_WEIGHTS
from earmark.recognition.bundle import Bundle, LocatorPart
from earmark.tables import markdown
from earmark.training.data import Split
from earmark.training.recipes.schedule import Schedule

RENDERED = "made from ICT-FaceKit (R. Li et al., 2020; MIT)"
_PURPOSE = """\
Recognises people who agreed to it, by their ears. It is not good enough to be the only check of who
someone is, to pick people out of a crowd, or to serve as evidence. It does not tell a live ear from
a picture of one."""
_OPEN_TERMS = "Apache-2.0, which allows commercial use."


def model_card(
    title: str,
    facts: Sequence[str],
    dataset: Dataset | None,
    start: Bundle | None,
    evaluations: Sequence[Evaluation],
) -> str:
    """The terms of a starting model are carried over in full."""
    terms = [dataset.terms] if dataset else []
    if start:
        facts = [*facts, *(f"**Earlier data:** {own}" for own in _stated(start.card, "[Dd]ata"))]
        terms += [own for own in _stated(start.card, "Terms") if own != _OPEN_TERMS]
    lines = [
        *dict.fromkeys(facts),
        *(f"**Terms:** {own}" for own in dict.fromkeys(terms or [_OPEN_TERMS])),
    ]
    card = f"# Earmark model: {title}\n\n{_PURPOSE}\n\n" + "".join(f"- {line}\n" for line in lines)
    for evaluation in evaluations:
        parts = [
            f"## {evaluation.dataset}",
            evaluation.summary,
            *map(markdown, evaluation.tables()),
        ]
        card += "\n" + "\n\n".join(parts) + "\n"
    return card


def data_facts(dataset: Dataset, split: Split, protocol: str) -> list[str]:
    return [
        f"**Data:** {dataset.name}. {dataset.credit}",
        f"**Trained on:** {_extent(split.training)}, under the {protocol} protocol.",
        f"**Validated on:** {_extent(split.validation)}.",
    ]


def base_weights(name: str | None, start: Bundle | None = None) -> str:
    if start:
        return f"**Base weights:** {' '.join(_stated(start.card, 'Base weights'))}"
    if not name:
        return "**Base weights:** none; trained from random weights."
    licence = getattr(timm.get_pretrained_cfg(name), "license", None) or "see its own model card"
    return f"**Base weights:** `{name}` from timm (licence: {licence})."


def locator_card(sources: Sequence[str], start: LocatorPart | None, recipe: Schedule) -> str:
    lines = [f"**Trained on:** {'; '.join(sources)}.", f"**Rendered people:** {RENDERED}."]
    if start:
        lines += [
            f"**Trained before on:** {own}" for own in _stated(start.card, "[Tt]rained[a-z ]* on")
        ]
        lines += [f"**Base weights:** {own}" for own in _stated(start.card, "Base weights")]
        lines.append("**Terms:** bound by those of all these photos.")
    else:
        lines += [
            base_weights(BASE_WEIGHTS if recipe.pretrained else None),
            f"**Terms:** {_OPEN_TERMS}",
        ]
    return "## Locator\n\n" + "".join(f"- {line}\n" for line in lines)


def _stated(card: str, label: str) -> list[str]:
    return re.findall(rf"^- \*\*(?:Earlier )?{label}:\*\* (.*)", card, re.MULTILINE)


def _extent(photos: Sequence[LabelledPhoto]) -> str:
    return f"{len(photos):,} photos of {len(by_subject(photos)):,} people"
