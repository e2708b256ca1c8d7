"""The recipe of a `train` run, whichever its task."""

from pathlib import Path
from typing import Any

from earmark.errors import InputError
from earmark.recognition.bundle import Bundle
from earmark.training.recipes.classification import Recipe, is_own
from earmark.training.recipes.describing import DescriberRecipe
from earmark.training.recipes.schedule import read_settings


def load_recipe(
    name: str | Path | None, start: Bundle | None = None, /, **overrides: Any
) -> Recipe | DescriberRecipe:
    """With no `name`, it suits the model that the run starts from."""
    if start and not name:
        kept = ("task", "backbone", "height", "width")
        if is_own(backbone := start.config.get("backbone")) and "backbone" not in overrides:
            raise InputError(f"that model's backbone is code; to run it, add --backbone {backbone}")
        overrides = {key: start.config[key] for key in kept if key in start.config} | overrides
    if "task" in read_settings(name) | overrides:
        return DescriberRecipe.load(name, **overrides)
    return Recipe.load(name, **overrides)
