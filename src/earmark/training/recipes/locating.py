"""The settings of a locator's run."""

from dataclasses import dataclass

from earmark.training.recipes.schedule import at_export, within
from earmark.training.recipes.splitting import Splitting


@dataclass(frozen=True)
class LocatorRecipe(Splitting):
    examples: int = within(16_000, 2, 10**9)  # in an epoch
    rendered_people: int = within(2000, 2, 10**6)
    real_share: float = within(0.45, 0, 1)  # of each batch, if there are real photos
    threshold: float = at_export(0.3, 0, 1)  # the least score of an ear
    crop_threshold: float = at_export(0.1, 0, 1)  # the same, in a photo that is said to be a crop
