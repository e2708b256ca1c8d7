"""An experiment from the catalogue, run on some data sets within a budget."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Self

import numpy as np
import torch

from earmark.errors import InputError
from earmark.evaluation.datasets import Dataset, read_dataset
from earmark.experiments.catalogue import EXPERIMENTS, Experiment, Row
from earmark.experiments.costs import multiply_adds, seconds_a_step
from earmark.experiments.findings import Finding, Findings, plot_cmc
from earmark.experiments.runs import Run
from earmark.files import replace_file
from earmark.progress import SILENT, Progress
from earmark.recognition.model import Model
from earmark.tables import markdown
from earmark.training.loop import distributed
from earmark.training.recipes.classification import Recipe
from earmark.training.recipes.describing import DescriberRecipe
from earmark.training.recipes.loading import load_recipe
from earmark.training.recipes.schedule import parse_settings


@dataclass(frozen=True)
class Budget:
    """What is left out stays as the paper has it."""

    epochs: int | None = None
    size: int | None = None
    repeats: int | None = None

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is not None and not (isinstance(value, int) and value > 0):
                raise InputError(f"the budget's {name} must be a whole number above 0")

    @classmethod
    def parse(cls, text: str) -> Self:
        """From, for example, "epochs=20,size=64,repeats=2"."""
        try:
            return cls(**parse_settings(text.replace(",", " ").split()))
        except TypeError as error:
            raise InputError("a budget looks like epochs=20,size=64,repeats=2") from error

    def applied(self, recipe: Recipe | DescriberRecipe) -> Recipe | DescriberRecipe:
        if isinstance(recipe, DescriberRecipe):  # whose size is fixed
            return replace(recipe, epochs=self.epochs or recipe.epochs)
        height = self.size or recipe.height
        width = recipe.width * height // recipe.height
        return replace(recipe, epochs=self.epochs or recipe.epochs, height=height, width=width)


def reproduce(
    name: str,
    data: Sequence[Path],
    out: Path,
    budget: Budget,
    *,
    estimate_only: bool = False,
    device: str | None = None,
    progress: Progress = SILENT,
) -> list[Findings]:
    """Run what `out` lacks, and write the JSON, the table and the CMC curves for each data set."""
    experiment, datasets = EXPERIMENTS[name], [read_dataset(folder) for folder in data]
    start = Model.load().bundle if experiment.from_model else None

    def runs(dataset: Dataset, row: Row) -> list[Run]:
        if row.settings is None:
            return []
        recipe = budget.applied(_recipe(experiment, dataset, row))
        seeds = range(budget.repeats or experiment.repeats)
        return [Run(dataset, replace(recipe, seed=seed), row.copies, start, out) for seed in seeds]

    plans = [[runs(dataset, row) for row in experiment.rows] for dataset in datasets]
    with distributed.join(device) as processor:
        progress = SILENT if distributed.rank() else progress
        waiting = [run for plan in plans for row in plan for run in row if not run.file.exists()]
        progress.note(_estimate(waiting, processor))
        if estimate_only:
            return []
        for number, run in enumerate(waiting, 1):
            progress.note(f"Run {number} of {len(waiting)}, on {run.dataset.name}.")
            run.result(processor, progress)
        if distributed.rank():
            return []
    found = [_findings(name, *pair) for pair in zip(datasets, plans, strict=True)]
    for findings in found:
        stem = f"{name}-{findings.dataset}"
        replace_file(out / f"{stem}.json", json.dumps(asdict(findings)).encode() + b"\n")
        page = f"{findings.summary}\n\n{markdown(findings.table())}\n"
        replace_file(out / f"{stem}.md", page.encode())
        curves = {row.label: np.array(row.cmc) for row in findings.rows if row.cmc}
        plot_cmc(curves, f"{name} on {findings.dataset}", out / f"{stem}.png")
    return found


def _recipe(experiment: Experiment, dataset: Dataset, row: Row) -> Recipe | DescriberRecipe:
    name = experiment.other_recipes.get(dataset.name, experiment.recipe)
    return load_recipe(name, **row.settings or {})


def _estimate(waiting: Sequence[Run], device: torch.device) -> str:
    timed = cache(partial(seconds_a_step, device=device))
    minutes = sum(run.steps * timed(replace(run.recipe, seed=0)) for run in waiting) / 60
    span = f"{minutes:,.0f} min" if minutes < 120 else f"{minutes / 60:,.0f} hours"
    return f"Runs to do: {len(waiting)}. Their training should take about {span} here."


def _findings(name: str, dataset: Dataset, plan: list[list[Run]]) -> Findings:
    experiment, rows = EXPERIMENTS[name], []
    for row, runs in zip(experiment.rows, plan, strict=True):
        claim = row.claims.get(dataset.name, ())
        if runs or claim:
            results = [run.result(torch.device("cpu"), SILENT) for run in runs]
            recipe = _recipe(experiment, dataset, row)
            cost = (
                multiply_adds(recipe) if experiment.counted and isinstance(recipe, Recipe) else None
            )
            rows.append(Finding.of(row.label, claim, results, cost))
    full, ran = _recipe(experiment, dataset, experiment.rows[-1]), plan[-1][0].recipe
    return Findings(
        experiment=name,
        title=experiment.title,
        dataset=dataset.name,
        ran={"epochs": ran.epochs, "size": ran.height, "repeats": len(plan[-1])},
        in_full={"epochs": full.epochs, "size": full.height, "repeats": experiment.repeats},
        rows=rows,
    )
