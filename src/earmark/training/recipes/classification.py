"""The settings of a network that is trained as a classifier."""

import re
from dataclasses import dataclass

from earmark.errors import InputError
from earmark.training.recipes.schedule import one_of, within
from earmark.training.recipes.splitting import Splitting


@dataclass(frozen=True)
class Recipe(Splitting):
    backbone: str = "efficientnet_b0.ra_in1k"
    height: int = within(128, 32, 1024)
    width: int = within(96, 32, 1024)
    dimensions: int = within(256, 8, 4096)
    neck: bool = True  # without one, the backbone's features are the embedding
    local_contrast: bool = False  # the backbone sees grey, with its light and contrast evened out
    frozen: str = ""  # a regular expression for the backbone's weights that do not train
    augmentation: str = one_of("earmark", "poses", "aligned", "cfdcnet", "earnet", "none")
    head: str = one_of("margin", "softmax")
    scale: float = within(24.0, 1, 256)
    margin: float = within(0.2, 0, 1)
    label_smoothing: float = within(0.1, 0, 1)
    rendered_people: int = within(0, 0, 10**6)  # who are told apart along with the real ones
    # CFDCNet's switches
    dynamic: bool = True
    eca: bool = True
    eca_kernel: int = within(0, 0, 99)  # 0: by the number of channels
    pooling: str = one_of("max", "max+avg", "avg")
    pooling_ramp: float = within(0.5, 0, 0.9)  # from DenseNet's weights, as a share of the run
    # EARNet's switches
    simam: bool = True
    e_lambda: float = within(1e-4, 1e-12, 10)
    regulariser: str = one_of("accdrop", "dropblock", "dropout", "none")
    block_size: int = within(7, 1, 99)
    keep_prob: float = within(0.9, 0.01, 1)
    z: float = within(40.0, 0, 100)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.eca_kernel and self.eca_kernel % 2 == 0:
            raise InputError("eca_kernel must be odd, or 0")
        try:
            re.compile(self.frozen)
        except re.error as error:
            raise InputError(f"frozen must be a regular expression ({error})") from error


def is_own(backbone: object) -> bool:
    """Whether it is module:Class. That runs code, so only a user may name it, never a bundle."""
    return bool(re.fullmatch(r"[\w.]+:[\w.]+", str(backbone)))
