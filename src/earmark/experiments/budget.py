"""How far an experiment is shortened."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from earmark.errors import InputError
from earmark.evaluation.datasets import Dataset
from earmark.evaluation.splits import by_subject
from earmark.training.recipes.classification import Recipe
from earmark.training.recipes.describing import DescriberRecipe
from earmark.training.recipes.schedule import parse_settings

_SETTINGS = {own.name for kind in (Recipe, DescriberRecipe) for own in fields(kind)}


@dataclass(frozen=True)
class Budget:
    """What is left out stays as the experiment has it."""

    epochs: int | None = None
    size: int | None = None
    repeats: int | None = None
    batch: int | None = None
    rates: int | None = None  # learning rates to try on validation photos
    pretraining: int | None = None  # epochs on other ears
    people: int | None = None  # the first so many of each tested set
    settings: dict[str, Any] = field(default_factory=dict)  # of the recipe, in every run

    def __post_init__(self) -> None:
        if unknown := self.settings.keys() - _SETTINGS:
            raise InputError(
                f"a budget looks like epochs=20,size=64, and has no {min(unknown)}; it takes "
                f"{', '.join(_LIMITS)} and the recipe's settings"
            )
        for name in _LIMITS:
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and value > 0):
                raise InputError(f"the budget's {name} must be a whole number above 0")

    @classmethod
    def parse(cls, text: str) -> Self:
        """From, for example, "epochs=20,size=64,repeats=2"."""
        settings = parse_settings(text.replace(",", " ").split())
        limits = {name: settings.pop(name) for name in _LIMITS if name in settings}
        return cls(**limits, settings=settings)

    def part_of(self, dataset: Dataset) -> Dataset:
        if not self.people:
            return dataset
        kept = set(sorted(by_subject(dataset.photos))[: self.people])
        return replace(dataset, photos=[own for own in dataset.photos if own.subject in kept])

    def applied(self, recipe: Recipe | DescriberRecipe) -> Recipe | DescriberRecipe:
        recipe = replace(
            recipe, epochs=self.epochs or recipe.epochs, batch_size=self.batch or recipe.batch_size
        )
        if isinstance(recipe, DescriberRecipe):  # whose size is fixed
            return recipe
        height = self.size or recipe.height
        return replace(recipe, height=height, width=recipe.width * height // recipe.height)

    def applied_to_pretraining(self, recipe: Recipe | DescriberRecipe) -> Recipe | DescriberRecipe:
        return Budget(self.pretraining, self.size).applied(recipe)


_LIMITS = [own.name for own in fields(Budget) if own.name != "settings"]
