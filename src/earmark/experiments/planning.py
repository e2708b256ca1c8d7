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
        earlier = self.run.earlier
        return [earlier, *runs] if runs and earlier and not earlier.weights.exists() else runs


@dataclass(frozen=True)
class Planner:
    experiment: Experiment
    budget: Budget
    out: Path
    start: Bundle | None = None
    ears: Dataset | None = None  # to pretrain on
    aligned: bool = False

    def __post_init__(self) -> None:
        if (self.budget.rates or 1) > len(_FACTORS):
            raise InputError(f"the budget's rates must be at most {len(_FACTORS)}")
        if self.experiment.pretrains and not self.ears:
            raise InputError("name a large set of ears with --pretrain-on, such as EarVN1.0")
        if self.ears and not self.experiment.pretrains:
            raise InputError("this experiment has no pretraining; leave out --pretrain-on")
        if self.aligned and self.experiment.from_model:
            raise InputError("this experiment's model aligns ears itself; leave out --align")

    def repeats(self, dataset: Dataset, row: Row) -> list[Repeat]:
        if row.settings is None:
            return []
        recipe = self.budget.applied(self.recipe(dataset, row.settings))
        run = Run(dataset, recipe, self.out, row.copies, self.start, aligned=self.aligned)
        rates = self.budget.rates or self.experiment.rates
        if self.ears:
            recipe = self.budget.applied_to_pretraining(self.recipe(self.ears, {}))
            earlier = Run(self.ears, recipe, self.out, keep=True, aligned=self.aligned)
            if self.ears.sha256 == dataset.sha256:
                # Another split would test photos that it has learnt, so its own is what counts.
                if len(self.experiment.rows) > 1:
                    raise InputError(f"{dataset.name} cannot be both tested and pretrained on")
                return [Repeat(earlier, 1)]
            run = replace(run, earlier=earlier)
        return [
            Repeat(replace(run, recipe=replace(run.recipe, seed=seed)), rates)
            for seed in range(self.budget.repeats or self.experiment.repeats)
        ]

    def recipe(self, dataset: Dataset, settings: dict[str, Any]) -> Recipe | DescriberRecipe:
        """Before the budget's limits. A row's settings prevail, as they are what it tests."""
        name = self.experiment.other_recipes.get(dataset.name, self.experiment.recipe)
        gentler = {"augmentation": "aligned"} if self.aligned else {}
        return load_recipe(name, **gentler | self.budget.settings | settings)
