"""The runs behind a row of an experiment: pretraining, trials of learning rates, the test."""

from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from typing import Any

from earmark.errors import InputError
from earmark.evaluation.datasets import Dataset
from earmark.experiments.budget import Budget
from earmark.experiments.catalogue import Experiment, Row
from earmark.experiments.runs import Run
from earmark.recognition.bundle import Bundle
from earmark.training.recipes.classification import Recipe
from earmark.training.recipes.describing import DescriberRecipe
from earmark.training.recipes.loading import load_recipe

_FACTORS = (1, 0.3, 3, 0.1, 10)  # of a recipe's learning rate, in the order tried
_TRIAL = 0.25  # of the epochs


@dataclass(frozen=True)
class Repeat:
    """Each repeat chooses its own rate, as its validation photos may be another's test photos."""

    run: Run  # at its recipe's learning rate
    rates: int

    @property
    def trials(self) -> list[Run]:
        recipe = replace(self.run.recipe, epochs=ceil(self.run.recipe.epochs * _TRIAL))
        rates = [float(f"{recipe.learning_rate * factor:.3g}") for factor in _FACTORS[: self.rates]]
        recipes = [replace(recipe, learning_rate=rate) for rate in rates if self.rates > 1]
        return [replace(self.run, recipe=own, trial=True) for own in recipes]

    @property
    def final(self) -> Run:
        """Once all rates are tried, at the one with the best Rank-1, then Rank-2 and so on."""
        trials = self.trials
        if not trials or not all(trial.done for trial in trials):
            return self.run
        rate = max(trials, key=lambda trial: trial.result()["cmc"]).recipe.learning_rate
        return replace(self.run, recipe=replace(self.run.recipe, learning_rate=rate))

    def waiting(self) -> list[Run]:
        """In the order in which they must run. Ask again after each, as trials change the last."""
        runs = [run for run in (*self.trials, self.final) if not run.done]
        while runs and (earlier := runs[0].earlier) and not earlier.weights.exists():
            runs.insert(0, earlier)
        return runs


@dataclass(frozen=True)
class Planner:
    experiment: Experiment
    budget: Budget
    out: Path
    start: Bundle | None = None
    ears: Dataset | None = None  # to pretrain on

    def __post_init__(self) -> None:
        if (self.budget.rates or 1) > len(_FACTORS):
            raise InputError(f"the budget's rates must be at most {len(_FACTORS)}")
        pretrains = any(row.pretraining for row in self.experiment.rows)
        if pretrains and not self.ears:
            raise InputError("name a large set of ears with --pretrain-on, such as EarVN1.0")
        if self.ears and not pretrains:
            raise InputError("this experiment has no pretraining; leave out --pretrain-on")

    def repeats(self, dataset: Dataset, row: Row) -> list[Repeat]:
        if row.settings is None:
            return []
        recipe, earlier = self.recipe(dataset, row.settings), None
        rates, keep = self.budget.rates or self.experiment.rates, False
        if self.ears and self.ears.sha256 == dataset.sha256:
            # Pretraining would show it the test photos, so the first stage itself is tested.
            recipe = self.budget.applied_to_stage(self.recipe(dataset, row.pretraining[0]))
            rates, keep = self.budget.rates or 1, True
        else:
            recipe, earlier = self.budget.applied(recipe), self._pretraining(row)
        run = Run(dataset, recipe, self.out, row.copies, self.start, earlier)
        return [
            Repeat(replace(run, recipe=replace(recipe, seed=seed), keep=keep and not seed), rates)
            for seed in range(self.budget.repeats or self.experiment.repeats)
        ]

    def recipe(self, dataset: Dataset, settings: dict[str, Any]) -> Recipe | DescriberRecipe:
        """Before any budget."""
        name = self.experiment.other_recipes.get(dataset.name, self.experiment.recipe)
        return load_recipe(name, **settings)

    def _pretraining(self, row: Row) -> Run | None:
        run = None
        for settings in row.pretraining[: self.budget.stages]:
            assert self.ears
            recipe = self.budget.applied_to_stage(self.recipe(self.ears, settings))
            run = Run(self.ears, recipe, self.out, earlier=run, keep=True)
        return run
