"""An experiment from the catalogue, run on some data sets within a budget."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from earmark.evaluation.datasets import Dataset, read_dataset
from earmark.evaluation.splits import by_subject
from earmark.experiments.budget import Budget
from earmark.experiments.catalogue import EXPERIMENTS
from earmark.experiments.costs import multiply_adds, seconds_a_step
from earmark.experiments.findings import Finding, Findings
from earmark.experiments.planning import Planner, Repeat
from earmark.experiments.reports import write_report
from earmark.experiments.runs import Run
from earmark.progress import SILENT, Progress
from earmark.recognition.model import Model
from earmark.training.loop import distributed
from earmark.training.recipes.classification import Recipe


def reproduce(
    name: str,
    data: Sequence[Path],
    out: Path,
    budget: Budget,
    *,
    pretrain_on: Path | None = None,
    align: bool = False,
    estimate_only: bool = False,
    device: str | None = None,
    progress: Progress = SILENT,
) -> list[Findings]:
    """Run what `out` lacks, and write the JSON, the table and the chart for each data set."""
    experiment, datasets = EXPERIMENTS[name], [read_dataset(folder) for folder in data]
    start = Model.load().bundle if experiment.from_model else None
    ears = read_dataset(pretrain_on) if pretrain_on else None
    planner = Planner(experiment, budget, out, start, ears, align)
    parts = map(budget.part_of, datasets)
    plans = [[planner.repeats(part, row) for row in experiment.rows] for part in parts]
    repeats = [repeat for plan in plans for row in plan for repeat in row]
    with distributed.join(device) as processor:
        progress = SILENT if distributed.rank() else progress
        waiting = list({run.file: run for own in repeats for run in own.waiting()}.values())
        progress.note(_estimate(waiting, processor))
        if estimate_only:
            return []
        number = 0
        for repeat in repeats:
            while runs := repeat.waiting():
                number += 1
                progress.note(f"Run {number} of {len(waiting)}, on {runs[0].dataset.name}.")
                runs[0].train(processor, progress)
        if distributed.rank():
            return []
    found = [_findings(name, planner, *pair) for pair in zip(datasets, plans, strict=True)]
    for findings in found:
        write_report(findings, out)
    return found


def _estimate(waiting: Sequence[Run], device: torch.device) -> str:
    timed = cache(partial(seconds_a_step, device=device))
    # Whatever these settings are, a step costs the same.
    alike = (replace(run.recipe, seed=0, epochs=1, learning_rate=0) for run in waiting)
    minutes = sum(run.steps * timed(own) for run, own in zip(waiting, alike, strict=True)) / 60
    span = f"{minutes:,.0f} min" if minutes < 120 else f"{minutes / 60:,.0f} hours"
    return f"Runs to do: {len(waiting)}. Their training should take about {span} here."


def _findings(name: str, planner: Planner, dataset: Dataset, plan: list[list[Repeat]]) -> Findings:
    experiment, rows = planner.experiment, []
    for row, repeats in zip(experiment.rows, plan, strict=True):
        claim = row.claims.get(dataset.name, ())
        if repeats or claim:
            recipe = planner.recipe(dataset, row.settings or {})
            cost = (
                multiply_adds(recipe) if experiment.counted and isinstance(recipe, Recipe) else None
            )
            rows.append(Finding.of(row.label, claim, [own.final.result() for own in repeats], cost))
    unlimited = replace(planner, budget=Budget()).repeats(dataset, experiment.rows[-1])
    ran, in_full = _extent(plan[-1]), _extent(unlimited)
    ran |= {key: value for key, value in planner.budget.settings.items() if key not in ran}
    ran |= {"ears": "aligned"} if planner.aligned else {}
    return Findings(name, experiment.title, dataset.name, ran, in_full, rows)


def _extent(repeats: list[Repeat]) -> dict[str, Any]:
    """In a budget's terms."""
    run = repeats[0].run
    extent = {"epochs": run.recipe.epochs, "size": run.recipe.height, "repeats": len(repeats)}
    extent |= {"batch": run.recipe.batch_size, "rates": repeats[0].rates}
    extent["people"] = len(by_subject(run.dataset.photos))
    return extent | ({"pretraining": run.earlier.recipe.epochs} if run.earlier else {})
