"""How far an experiment is shortened."""

from dataclasses import asdict, dataclass, replace
from typing import Self

from earmark.errors import InputError
from earmark.training.recipes.classification import Recipe
from earmark.training.recipes.describing import DescriberRecipe
from earmark.training.recipes.schedule import parse_settings


@dataclass(frozen=True)
class Budget:
    """What is left out stays as the experiment has it."""

    epochs: int | None = None
    size: int | None = None
    repeats: int | None = None
    batch: int | None = None
    rates: int | None = None  # learning rates to try on validation photos
    pretraining: int | None = None  # epochs on other ears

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
            raise InputError(
                "a budget looks like epochs=20,size=64,repeats=2; it also takes batch, rates and "
                "pretraining"
            ) from error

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
